/* A head: the logits of one hidden state, each either exact or still an upper bound. */
#ifndef TOKPICK_SAMPLER_HEAD_HEAD_H
#define TOKPICK_SAMPLER_HEAD_HEAD_H

#include "sampler/head/policy.h"
#include "sampler/head/sketch.h"

#if defined(TOKPICK_HEAD)

/* A hidden state in the sketch's basis: what the scan takes, and what its margins are made from. */
typedef struct tp_coded_state {
    bool is_usable; /* it and the weights are numbers, and not so large that a sum could overflow */
    tp_query query;
    tp_taken_columns taken;
    double mean_logit;                   /* of the mean row */
    double coded_length, clipped_length; /* of the rest, and of what its tables leave out */
    double rounding;                     /* of a logit and its bound, per length of a row */
} tp_coded_state;

struct tokpick_head {
    const char *cause;
    tp_sketch *sketch;
    bool owns_sketch;
    void *context;
    tp_arena arena; /* of the arrays below */

    float *hidden;   /* padded to the basis's columns */
    float *logits;   /* bounds, each overwritten by its exact logit; in whole blocks */
    uint32_t *exact; /* a bit for each token */
    size_t exact_count;
    bool has_state, is_counted, is_marked;

    tp_coded_state coded;
    size_t covered;     /* the deciding tokens that the bounds' margins allow for; 0: no bounds */
    tp_margin *margins; /* by block, for one such token */
    double widening;    /* of their per_error, for `covered` tokens */

    int32_t *queue; /* tokens whose exact logits are wanted next */
    float *scratch; /* for those logits, or for coding a state or a block; aligned for doubles */

    tp_policy policy;
};

/* Counts the head's row as a step, unless an earlier call has. `verdict` is for a sound sketch. */
TP_INLINE void tp_count_step(tokpick_head *head, tokpick_head_verdict verdict) {
    const tokpick_head_verdict own = tp_verdict_of(head->sketch);
    if (!head->is_counted)
        tp_add(&head->sketch->steps[own == TOKPICK_HEAD_SERVES ? verdict : own], 1);
    head->is_counted = true;
}

TP_INLINE void tp_forget_logits(tokpick_head *head) {
    if (head->exact_count > 0)
        memset(head->exact, 0, head->sketch->block_count * TP_BLOCK / 8);
    head->exact_count = 0;
}

/* ---- policy.c ---- */

/* For a host that follows no plan: an unbuilt head learns its state, or builds a piece. */
TP_INTERNAL void tp_build_unplanned(tokpick_head *head);

/* ---- state.c ---- */

/* Makes head->coded, for a built sketch. With `has_cache`, the caller is one of its readers. */
TP_INTERNAL void tp_code_state(tokpick_head *head, bool has_cache);

/* ---- bounds.c ---- */

/* Gives every token of each head an upper bound, in one scan, with margins for as many deciding
 * tokens as recent steps have had. It forgets any logits that were computed before. A head is left
 * with none if the sketch is unbuilt or stale, or its state is not usable. */
TP_INTERNAL void tp_bound_rows(tokpick_head *const *heads, size_t count);

/* The same for one head, unless its margins already allow for `deciding` tokens. False if it is
 * left with no bounds. */
TP_INTERNAL bool tp_bound_row(tokpick_head *head, size_t deciding);

/* A token's margin, for one deciding token times `widening`. */
TP_INTERNAL double tp_margin_of(const tokpick_head *head, int32_t id, double widening);

/* How many times one token's margin it takes to cover `count` of them. */
TP_INLINE double tp_widening_for(size_t count) {
    return sqrt(tp_z_squared(count) / tp_z_squared(1));
}

/* ---- logits.c ---- */

/* Makes the first `count` of the queue exact. False if one was above its bound, or showed the
 * sketch to be stale. That one is left as it was, since the step in progress relies on the bounds.
 */
TP_INTERNAL bool tp_compute_queued(tokpick_head *head, size_t count);

/* These take the first `length` tokens that `mask` allows, unless it is NULL. One queues those that
 * are not exact, until they pass `most`, and counts them. The other makes them all exact. */
TP_INTERNAL size_t tp_queue_missing(tokpick_head *head, const uint32_t *mask, size_t length,
                                    size_t most);
TP_INTERNAL void tp_compute_allowed(tokpick_head *head, const uint32_t *mask, size_t length);

#endif
#endif
