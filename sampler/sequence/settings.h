/* A sampler's parameters, with their arrays and what is prepared from them, in one allocation. */
#ifndef TOKPICK_SAMPLER_SEQUENCE_SETTINGS_H
#define TOKPICK_SAMPLER_SEQUENCE_SETTINGS_H

#include "sampler/inputs.h"

typedef struct tp_settings {
    tokpick_params params;
    tp_biases biases;
    tp_trie dry_breakers;
    size_t block_count;
    size_t lookback; /* the latest tokens that a rule reads; SIZE_MAX for all. Counts aside. */
    void *memory;
    size_t bytes; /* of it in use */
} tp_settings;

/* Checks a caller's parameters. On success, `memory` is the caller's to free. */
TP_INTERNAL tokpick_status tp_settings_create(tp_settings *settings, const tokpick_params *params,
                                              size_t vocab);

/* A copy in `memory`, which has room for from->bytes. */
TP_INTERNAL tp_settings tp_settings_copy(const tp_settings *from, void *memory);

#endif
