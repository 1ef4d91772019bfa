/* The draw is Gumbel-max: the candidate with the highest ln(weight) - ln(E) wins, where each token
 * has an exponential variate E of its own. */
#ifndef TOKPICK_SAMPLER_DRAW_GUMBEL_H
#define TOKPICK_SAMPLER_DRAW_GUMBEL_H

#include "sampler/candidates.h"
#include "sampler/noise.h"

/* A residual weight: each token takes part with only a share of its weight, from 0 to 1. */
typedef struct tp_residual {
    double (*share)(void *context, tp_rank_key token);
    void *context;
} tp_residual;

/* gumbel.c: the winner among the candidates. `residual` may be NULL; if it
 * leaves no token a share, the id is -1. */
TP_INTERNAL tp_rank_key tp_gumbel_max(tp_candidates *set, tp_noise noise,
                                      const tp_residual *residual);

/* nucleus.c: finds the winner among those candidates that top-p would have kept of `before`, an
 * earlier cut of the set. False if only the exact nucleus can tell. Narrows the set. */
TP_INTERNAL bool tp_draw_in_nucleus(tp_candidates *set, tp_cut before, double top_p, tp_noise noise,
                                    tp_rank_key *token);

#endif
