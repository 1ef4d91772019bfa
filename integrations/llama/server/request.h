/* A request's sampling fields, as tokpick's parameters. */
#ifndef TOKPICK_LLAMA_REQUEST_H
#define TOKPICK_LLAMA_REQUEST_H

#include "llama.h"

struct common_params_sampling;

namespace tokpick_hooks {

/* An adapter with the meaning of the chain that llama.cpp would build. Throws std::domain_error,
 * with the reason, if tokpick cannot express that. */
llama_sampler *sampler_for(const llama_vocab *vocab, const common_params_sampling &request);

} // namespace tokpick_hooks

#endif
