/* With TOKPICK_TRACE=1, a line in the log for each token: its time, and the grammar's work. */
#ifndef TOKPICK_LLAMA_TRACE_H
#define TOKPICK_LLAMA_TRACE_H

#include "llama.h"

namespace tokpick_hooks {

/* `grammar` or, when tracing, a stand-in that counts its questions, valid until the next call. */
llama_sampler *traced(llama_sampler *grammar);

} // namespace tokpick_hooks

#endif
