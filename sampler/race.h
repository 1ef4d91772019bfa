/* The draw is a race: the candidate with the highest ln(weight / finishing time) wins. */
#ifndef TOKPICK_SAMPLER_RACE_H
#define TOKPICK_SAMPLER_RACE_H

#include "sampler/candidates.h"
#include "sampler/noise.h"

/* Lets each token run with only a share of its weight, from 0 to 1. */
typedef struct tp_handicap {
    double (*share)(const void *context, tp_place token);
    const void *context;
} tp_handicap;

/* race.c: the winner inside the window, whatever top-p is deferred. `handicap` may be NULL; if it
 * leaves no token a share, the id is -1. */
TP_INTERNAL tp_place tp_race(tp_candidates *set, tp_noise noise, const tp_handicap *handicap);

/* draw.c: the winner among the candidates. */
TP_INTERNAL tp_place tp_draw(tp_candidates *set, tp_noise noise);

#endif
