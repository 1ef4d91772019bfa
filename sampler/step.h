/* One step: what it depends on, and the pipeline from a row to its candidates. */
#ifndef TOKPICK_SAMPLER_STEP_H
#define TOKPICK_SAMPLER_STEP_H

#include "sampler/candidates.h"
#include "sampler/history.h"
#include "sampler/noise.h"
#include "sampler/trie.h"

typedef struct tp_step {
    const tokpick_params *params; /* from tp_read_params */
    uint64_t position;
    /* A sampler's state; NULL and 0 without one. */
    tp_history *history;
    const tp_trie *dry_breakers;
    double mirostat_drift; /* how far mu has moved from 2 tau */
} tp_step;

/* Scans, edits and filters a row. */
TP_INTERNAL tokpick_status tp_run_step(tp_candidates *set, tokpick_workspace *ws,
                                       const tokpick_row *row, const tp_step *step);

TP_INLINE tp_noise tp_step_noise(const tp_step *step, tp_purpose purpose) {
    return tp_noise_for(step->params->seed, step->position, purpose);
}

#endif
