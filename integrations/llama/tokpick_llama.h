/* tokpick as a sampler for llama.cpp, written against release b9222. MIT licence.
 *
 * Copy this folder's sources beside tokpick.c and tokpick.h. They compile as C11 and as C++.
 */
#ifndef TOKPICK_LLAMA_H
#define TOKPICK_LLAMA_H

#include "llama.h"
#include "tokpick.h"

#ifdef __cplusplus
extern "C" {
#endif

/* llama.cpp's defaults: its order, temperature 0.8, top-k 40, top-p 0.95, min-p 0.05 and a penalty
 * window of 64. The seed is 0, and DRY has no breakers yet. */
tokpick_params tokpick_llama_default_params(void);

/* A sampler that edits, filters and draws. Use it alone or last in a chain, and accept, reset,
 * clone and free it like any other.
 *
 * Applying it sets `selected` and leaves the candidates as they are, in whatever order and number
 * they came. Tokens accepted before the first sample are the prompt. Prompt and answer may hold
 * `max_history` tokens between resets. The parameters and their arrays are copied. */
tokpick_status tokpick_llama_create(const tokpick_params *params, const struct llama_vocab *vocab,
                                    size_t max_history, struct llama_sampler **out);

/* llama_sampler_sample without its array of candidates: samples the logits of output `index` where
 * they lie, and accepts the token. Any other sampler or chain goes to llama_sampler_sample. */
llama_token tokpick_llama_sample(struct llama_sampler *sampler, struct llama_context *context,
                                 int32_t index);

/* llama.cpp aborts when a sampler selects nothing. So after a failure (a NaN logit, every token
 * banned, a full history) this one writes to llama.cpp's log and selects the end-of-sequence token
 * until it is reset. Returns the cause, or NULL if all is well or the sampler is not tokpick's. */
const char *tokpick_llama_error(const struct llama_sampler *sampler);

/* The sequence's state, for tokpick_sampler_set_params, _rewind, _logprobs and _verify. It belongs
 * to `sampler`. NULL if that is not tokpick's. */
tokpick_sampler *tokpick_llama_sequence(struct llama_sampler *sampler);

/* Turns DRY's breakers from strings into the token sequences that llama.cpp derives from them, for
 * params.dry_breakers and dry_breakers_length. Release *sequences with free(). This reads the whole
 * vocabulary, so keep the result. The one failure is TOKPICK_OUT_OF_MEMORY. */
tokpick_status tokpick_llama_dry_breakers(const struct llama_vocab *vocab,
                                          const char *const *strings, size_t count,
                                          int32_t **sequences, size_t *length);

#ifdef __cplusplus
}
#endif

#endif /* TOKPICK_LLAMA_H */
