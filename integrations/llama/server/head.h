/* Skipping the output projection of the server's model, and sampling from its hidden states. */
#ifndef TOKPICK_LLAMA_HEAD_H
#define TOKPICK_LLAMA_HEAD_H

#include "llama.h"
#include "tokpick.h"

namespace tokpick_hooks {

/* An output of `context`, as a head's row if its projection was skipped, unless `needs_all`. Its
 * logits are null if a sampler on the backend has left a shortened array in their place. */
tokpick_row output_row(llama_context *context, int32_t index, size_t vocab, bool needs_all);

} // namespace tokpick_hooks

#endif
