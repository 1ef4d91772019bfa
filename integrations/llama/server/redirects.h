/* hooks.cmake puts this before every source of llama.cpp's common library, and of the programs
 * that get a head. */
#ifndef TOKPICK_LLAMA_REDIRECTS_H
#define TOKPICK_LLAMA_REDIRECTS_H

#include "llama.h"

namespace tokpick_hooks {

/* Computes the logits first, if the output projection was skipped. */
float *get_logits(llama_context *context, int32_t index);

/* Lets the head run on the model's own threads. */
void attach_threads(llama_context *context, ggml_threadpool_t pool, ggml_threadpool_t batch_pool);

} // namespace tokpick_hooks

#define llama_get_logits_ith tokpick_hooks::get_logits
#define llama_attach_threadpool tokpick_hooks::attach_threads

/* These would read rows that were skipped, so a llama.cpp that uses them does not compile. */
#define llama_sampler_sample tokpick_does_not_fit_this_llama_cpp
#define llama_get_logits tokpick_does_not_fit_this_llama_cpp

#endif
