/* tokpick as a sampler for llama.cpp, from release b9222 on. MIT licence.
 *
 * Copy this folder's C files and headers beside tokpick.c and tokpick.h. They compile as C11 and
 * as C++.
 */
#ifndef TOKPICK_LLAMA_H
#define TOKPICK_LLAMA_H

#include "llama.h"
#include "tokpick.h"
#include "tokpick_llama_head.h"

#ifdef __cplusplus
extern "C" {
#endif

/* llama.cpp's defaults: its order, temperature 0.8, top-k 40, top-p 0.95, min-p 0.05 and a penalty
 * window of 64. DRY has no breakers yet. The seed is LLAMA_DEFAULT_SEED, which stands for a fresh
 * one now and at every reset. */
tokpick_params tokpick_llama_default_params(void);

/* A sampler that edits, filters and draws. Use it alone or last in a chain, and accept, reset,
 * clone and free it like any other. The parameters and their arrays are copied.
 *
 * Applying it leaves the kept candidates with their probabilities, and sets `selected`. Their
 * logits stay as they came. Tokens accepted before the first sample are the prompt. With a fixed
 * seed, accept it: different prompts then get independent noise.
 *
 * Give the context's length as `max_history`. A sequence may outlive it: DRY, and penalties that
 * have a window, then see that many tokens at most. Only no_repeat_ngram cannot forget, and fails
 * at twice that length. */
tokpick_status tokpick_llama_create(const tokpick_params *params, const struct llama_vocab *vocab,
                                    size_t max_history, struct llama_sampler **out);

/* llama_sampler_sample without its array of candidates: samples the logits of output `index` where
 * they lie, and accepts the token. Any other sampler or chain goes to llama_sampler_sample. */
llama_token tokpick_llama_sample(struct llama_sampler *sampler, struct llama_context *context,
                                 int32_t index);

/* The same with constraints and logprobs: tokpick_sampler_step with the adapter's sequence.
 *
 * `mask` is a tokpick_row's, or NULL. `grammar` is NULL or a sampler that sets the logits of
 * illegal tokens to -inf, such as llama_sampler_init_grammar's. It is asked about a few tokens, and
 * the result is that of applying it first. With outputs->accept, both samplers accept the token. A
 * failure here changes nothing, and its cause is in outputs->causes. */
tokpick_status tokpick_llama_step(struct llama_sampler *sampler, struct llama_context *context,
                                  int32_t index, const uint32_t *mask, size_t mask_words,
                                  struct llama_sampler *grammar, const tokpick_outputs *outputs);

/* Makes those two calls take their rows from the context's head, or with NULL no longer. Clones do
 * so too. The head must outlive their use. False if the sampler is not tokpick's. */
bool tokpick_llama_use_head(struct llama_sampler *sampler, tokpick_llama_head *head);

/* That grammar as a tokpick_grammar, for a row of your own; its context is the llama_sampler. */
void tokpick_llama_ask_grammar(void *grammar, const int32_t *ids, size_t count, uint8_t *legal);

/* llama.cpp gives a sampler no way to fail, and aborts when it selects nothing, or an end token
 * that a grammar forbids. So after a failure (a NaN logit, every token banned) this one writes to
 * llama.cpp's log and, until it is reset, selects the end-of-sequence token where the candidates
 * allow it, and otherwise the best of them. Returns the cause, or NULL if all is well or the
 * sampler is not tokpick's. */
const char *tokpick_llama_error(const struct llama_sampler *sampler);

/* The sequence's state, for any tokpick_sampler_ call but _destroy; these mix freely with
 * llama_sampler_accept. It belongs to `sampler`, and llama_sampler_copy into that replaces it.
 * NULL if the sampler is not tokpick's. */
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
