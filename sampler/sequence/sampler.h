/* One sequence's parameters and state. */
#ifndef TOKPICK_SAMPLER_SEQUENCE_SAMPLER_H
#define TOKPICK_SAMPLER_SEQUENCE_SAMPLER_H

#include "sampler/step.h"

/* Parameters that own their arrays. */
typedef struct tp_settings {
    tokpick_params params;
    void *arrays;
    tp_trie dry_breakers;
} tp_settings;

struct tokpick_sampler {
    tp_settings settings;
    tp_history history;
    double *drifts; /* Mirostat's, by position, so that a rewind restores it */

    /* The token last sampled at this position, or -1, and the drift if it is accepted. */
    int32_t sampled;
    double drift_if_accepted;
};

TP_INTERNAL tp_step tp_sampler_step(tokpick_sampler *sampler);

/* Remembers that `token` came from `set`. */
TP_INTERNAL void tp_sampler_note(tokpick_sampler *sampler, tp_candidates *set, int32_t token);

/* Fails unless the history can take `count` more tokens. */
TP_INTERNAL tokpick_status tp_sampler_check_room(const tokpick_sampler *sampler, size_t count);

#endif
