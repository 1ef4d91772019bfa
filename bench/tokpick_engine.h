/* Export these functions from a shared library, and `tokpick-bench --engine LIBRARY` checks your
 * sampler and times it beside tokpick. The library needs nothing else from tokpick.
 * examples/engine/sampler.c is one. All calls come from one thread. */
#ifndef TOKPICK_ENGINE_H
#define TOKPICK_ENGINE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The filters act in this order, and each sees the probabilities of what the last one left. */
typedef struct tokpick_engine_recipe {
    size_t vocab;       /* logits in each row; any of them but the best may be -inf */
    size_t top_k;       /* keep the k best; off at 0 */
    double temperature; /* 0 keeps only the best */
    double top_p;       /* keep a token while the total ranked above it is below this; off at 1 */
    double min_p;       /* keep what is at least this share of the top probability; off at 0 */
} tokpick_engine_recipe;

/* Makes a sampler with its scratch memory and random generator. It is not timed, and the recipe
 * lasts only for the call. NULL declines a recipe or a vocabulary. */
void *tokpick_engine_open(const tokpick_engine_recipe *recipe);

/* Draws a token, with new randomness at every call. This is what is timed. */
int32_t tokpick_engine_sample(void *sampler, const float *logits);

/* Optional. Sets kept[id] to 1 for each token that can be drawn; the array arrives zeroed.
 * Without it, a wrong kept set shows only where it moves enough of the draws. */
void tokpick_engine_keep(void *sampler, const float *logits, uint8_t *kept);

void tokpick_engine_close(void *sampler);

#ifdef __cplusplus
}
#endif

#endif
