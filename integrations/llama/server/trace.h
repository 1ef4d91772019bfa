/* What the hooks write to the log. TOKPICK_TRACE=1 adds lines for each token. */
#ifndef TOKPICK_LLAMA_TRACE_H
#define TOKPICK_LLAMA_TRACE_H

#include "log.h"
#include "tokpick_llama_head.h"

/* llama-cli shows only what has an error's verbosity. */
#define ANNOUNCE(...) LOG_TMPL(GGML_LOG_LEVEL_INFO, LOG_LEVEL_ERROR, __VA_ARGS__)

namespace tokpick_hooks {

/* Whether TOKPICK is other than 0, which the first call announces. */
bool is_enabled();

void trace_head(const tokpick_llama_head *head);
void trace_questions(size_t count); /* that a grammar is asked */

} // namespace tokpick_hooks

#endif
