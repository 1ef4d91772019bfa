/* What the user's sampler is held to: a full sort in float64, which shares nothing with the
 * library. */
#ifndef TOKPICK_BENCH_REFERENCE_H
#define TOKPICK_BENCH_REFERENCE_H

#include "tokpick_engine.h"

typedef struct ranked_token {
    float logit;
    int32_t id;
} ranked_token;

/* Ranks count from 0. */
typedef struct ranked_row {
    const float *logits;
    size_t length;
    ranked_token *by_rank;
    uint32_t *rank_of; /* each id */
} ranked_row;

ranked_row reference_rank(const float *logits, size_t length);
void reference_free(ranked_row *row);

/* A right sampler may break ties its own way and sum in float32, so its kept set is the best
 * `needed` tokens or more, where ranks from `surely` to `at_most` - 1 are interchangeable. */
typedef struct kept_ranks {
    size_t surely, needed, exactly, at_most;
    const char *filter; /* the one that drops rank `at_most` */
} kept_ranks;

/* Also writes each rank's weight: its probability over the top one's, at the temperature. */
kept_ranks reference_keep(const ranked_row *row, const tokpick_engine_recipe *recipe,
                          double *weights);

#endif
