/* All that a step depends on, apart from its row. */
#ifndef TOKPICK_SAMPLER_INPUTS_H
#define TOKPICK_SAMPLER_INPUTS_H

#include "sampler/history/history.h"
#include "sampler/noise.h"

/* The most that biases add to any logit of a block, if that is above 0. */
typedef struct tp_raise {
    double amount;
    size_t block;
} tp_raise;

/* A sampler's biases, prepared once, so that a step pays only for the blocks that it reads. */
typedef struct tp_biases {
    tp_bias *tokens; /* by ascending id */
    tp_raise *raises;
    uint32_t *first_token; /* by block, and one more */
    size_t count, raise_count;
} tp_biases;

typedef struct tp_step {
    const tokpick_params *params; /* from tp_read_params */
    uint64_t position;            /* of the noise */
    uint64_t output_length;
    /* A sampler's state; NULL and 0 without one. */
    tp_history *history;
    const tp_biases *biases;
    const tp_trie *dry_breakers;
    double drift; /* how far Mirostat's mu, or adaptive-p's mean, has moved from its start */
} tp_step;

TP_INLINE tp_step tp_bare_step(const tokpick_params *params, uint64_t position) {
    tp_step step = {params, position, position, NULL, NULL, NULL, 0};
    return step;
}

TP_INLINE bool tp_is_too_short(const tp_step *step) {
    return step->params->min_tokens > 0 && step->output_length < (uint64_t)step->params->min_tokens;
}

TP_INLINE tp_noise tp_step_noise(const tp_step *step, tp_purpose purpose) {
    return tp_noise_for(step->params->seed, step->position, purpose);
}

#endif
