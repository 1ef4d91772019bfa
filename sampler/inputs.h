/* All that a step depends on, apart from its row. */
#ifndef TOKPICK_SAMPLER_INPUTS_H
#define TOKPICK_SAMPLER_INPUTS_H

#include "sampler/history/history.h"
#include "sampler/noise.h"

typedef struct tp_step {
    const tokpick_params *params; /* from tp_read_params */
    uint64_t position;
    /* A sampler's state; NULL and 0 without one. */
    tp_history *history;
    const tp_trie *dry_breakers;
    double mirostat_drift; /* how far mu has moved from 2 tau */
} tp_step;

TP_INLINE tp_noise tp_step_noise(const tp_step *step, tp_purpose purpose) {
    return tp_noise_for(step->params->seed, step->position, purpose);
}

#endif
