/* A lazy row's logits can only fall. Each is an upper bound until its sources have settled it: a
 * head by computing the logit, and a grammar by ruling the token in or out. Settling is slow, so
 * bracket.c settles as few tokens as will do, and knows the sources only by this. */
#ifndef TOKPICK_SAMPLER_LAZY_SOURCE_H
#define TOKPICK_SAMPLER_LAZY_SOURCE_H

#include "kernels/source.h"

typedef struct tp_lazy_source tp_lazy_source;

struct tp_lazy_source {
    /* Tokens are settled together: the first `count` of the queue, which are 1 or more. */
    void (*settle)(tp_lazy_source *self, size_t count);
    int32_t *queue;
    size_t capacity, queued;

    const uint32_t *settled; /* a bit for each token, in whole blocks */
    size_t settled_count;
    size_t stride; /* how many more tokens are worth settling in its next round */
    /* Its unsettled values lie well above the logits, so that their mass tells nothing. Otherwise
     * they are the logits, and it only bans tokens, in the row's mask. */
    bool gives_bounds;
    bool gave_up; /* the step has to start again without it */

    tp_lazy_source *next; /* a slower one, which sees only tokens that this has settled; or NULL */
};

TP_INLINE bool tp_is_settled_by(const tp_lazy_source *source, int32_t id) {
    return tp_bit(source->settled, (size_t)id);
}

TP_INLINE void tp_settle_queued(tp_lazy_source *source) {
    if (source->queued > 0)
        source->settle(source, source->queued);
    source->queued = 0;
}

/* For a token that is neither settled nor queued. */
TP_INLINE void tp_queue(tp_lazy_source *source, int32_t id) {
    source->queue[source->queued++] = id;
    if (source->queued == source->capacity)
        tp_settle_queued(source);
}

#endif
