/* A head: the logits of one hidden state, each either exact or still an upper bound. */
#ifndef TOKPICK_SAMPLER_HEAD_HEAD_H
#define TOKPICK_SAMPLER_HEAD_HEAD_H

#include "sampler/head/sketch.h"

#if defined(TOKPICK_HEAD)

struct tokpick_head {
    const char *cause;
    tp_sketch *sketch;
    bool owns_sketch;
    void *context;

    float *hidden;   /* padded to the basis's columns; it starts the one allocation */
    float *logits;   /* in whole blocks */
    float *margins;  /* half of the way from each lower bound to the upper */
    uint32_t *exact; /* a bit for each token */
    size_t exact_count;
    bool has_state, has_bounds;
    double mean_computed; /* for tokpick_head_pays */

    /* The state as the scan takes it, and what its margins are made from. */
    tp_query query;
    float *turned; /* two states' worth of scratch */
    double length, coded_length, clipped_length;

    /* Tokens whose exact logits are wanted next, and room for those. */
    int32_t *queued;
    float *queued_logits;
    size_t queued_count;
};

/* ---- bounds.c ---- */

/* Gives every token its upper bound, once for each state, and forgets any logits computed before.
 * False if the state or the weights are too large to bound, or are not numbers. */
TP_INTERNAL bool tp_bound_logits(tokpick_head *head);

/* Whether an exact logit lies within the bounds of a token that is not yet marked exact. */
TP_INLINE bool tp_is_within_bounds(const tokpick_head *head, int32_t id, float logit) {
    const tp_sketch *sketch = head->sketch;
    double upper = head->logits[id], margin = head->margins[id];
    if (sketch->raised_bias && !tp_is_finite(head->logits[id]))
        return !(logit > upper);
    if (sketch->raised_bias)
        margin += sketch->rounding * fabsf(sketch->raised_bias[id]);
    return !tp_is_nan(logit) && logit <= upper && logit >= upper - 2 * margin;
}

/* ---- logits.c ---- */

/* Makes the queued tokens exact. False if one lay outside its bounds, and was left as it was. */
TP_INTERNAL bool tp_compute_queued(tokpick_head *head);

/* Of the first `length` tokens that `mask` allows, unless it is NULL: whether more than `count` are
 * not exact; and making them all so. */
TP_INTERNAL bool tp_lacks_more_than(tokpick_head *head, const uint32_t *mask, size_t length,
                                    size_t count);
TP_INTERNAL void tp_compute_allowed(tokpick_head *head, const uint32_t *mask, size_t length);

TP_INTERNAL bool tp_is_stale(const tokpick_head *head);

#endif
#endif
