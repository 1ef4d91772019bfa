/* A head's row: the logits of one hidden state, each either exact or still an upper bound. The
 * sampler reads it as plain floats, and has those made exact that could change its result.
 *
 * Without TOKPICK_HEAD no row is a head's, and the few calls that the rest of the library makes are
 * never reached. */
#ifndef TOKPICK_SAMPLER_HEAD_HEAD_H
#define TOKPICK_SAMPLER_HEAD_HEAD_H

#include "sampler/head/sketch.h"

#if defined(TOKPICK_HEAD)
#define TP_HEAD_IS_BUILT true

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

TP_INLINE tokpick_head *tp_head_of(const tokpick_row *row) {
    return row->dtype == TOKPICK_FROM_HEAD ? (tokpick_head *)(uintptr_t)row->logits : NULL;
}

TP_INLINE bool tp_is_exact(const tokpick_head *head, int32_t id) {
    return tp_bit(head->exact, (size_t)id);
}

/* The token is neither exact nor queued. */
TP_INLINE void tp_queue_logit(tokpick_head *head, int32_t id) {
    head->queued[head->queued_count++] = id;
}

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

TP_INTERNAL tokpick_status tp_check_head_row(const tokpick_row *row);

/* Makes `row`, a head's, a plain one in which each token is exact or bounded. False if it is better
 * to compute all that its mask allows. */
TP_INTERNAL bool tp_open_bounds(tokpick_row *row);

/* The logits of such a row, with all that its mask allows exact. */
TP_INTERNAL const float *tp_exact_logits(const tokpick_row *row);

/* Makes the queued tokens exact. False if the bounds have no more use, because one was wrong or so
 * many tokens are wanted that the whole row is as quick. */
TP_INTERNAL bool tp_compute_queued(tokpick_head *head);

/* Makes one token exact. If its bounds were wrong, tp_is_stale tells. */
TP_INTERNAL void tp_compute_logit(tokpick_head *head, int32_t id);

TP_INTERNAL bool tp_is_stale(const tokpick_head *head);

#else
#define TP_HEAD_IS_BUILT false
#define tp_head_of(row) ((void)(row), (tokpick_head *)NULL)
#define tp_is_exact(head, id) true
#define tp_queue_logit(head, id) (void)0
#define tp_check_head_row(row) TOKPICK_OK
#define tp_open_bounds(row) false
#define tp_compute_queued(head) false
#define tp_compute_logit(head, id) (void)0
#define tp_is_stale(head) true
TP_INLINE const float *tp_exact_logits(const tokpick_row *row) {
    return (const float *)row->logits;
}
#endif

#endif
