/* A head's exact logits, each checked against its bounds. */
#include "dispatch/guard.h"
#include "sampler/head/head.h"

#if defined(TOKPICK_HEAD)

/* Fewer tokens than this are not worth waking the host's threads for. */
#define TP_LEAST_SHARED 256

/* Heads on other threads may share the sketch. They need only see the flag soon. */
#if defined(TP_GNU_C)
#define TP_READ_FLAG(flag) __atomic_load_n(&(flag), __ATOMIC_RELAXED)
#define TP_RAISE_FLAG(flag) __atomic_store_n(&(flag), 1, __ATOMIC_RELAXED)
#else
#define TP_READ_FLAG(flag) (*(volatile int *)&(flag))
#define TP_RAISE_FLAG(flag) (*(volatile int *)&(flag) = 1)
#endif

bool tp_is_stale(const tokpick_head *head) { return TP_READ_FLAG(head->sketch->stale); }

/* ---- Computing what is queued ---- */

static void compute_part(void *job, size_t thread, size_t thread_count) {
    const tokpick_head *head = (const tokpick_head *)job;
    const tokpick_head_params *params = &head->sketch->params;
    size_t first = tp_part_start(head->queued_count, thread, thread_count);
    size_t count = tp_part_start(head->queued_count, thread + 1, thread_count) - first;
    const int32_t *ids = head->queued + first;
    float *logits = head->queued_logits + first;
    if (count == 0)
        return;
    if (params->compute_logits) {
        params->compute_logits(head->context, head->hidden, ids, count, logits);
        return;
    }

    tp_float_mode host_mode = tp_enter_strict_mode();
    tp_matrix weights = {(const char *)params->weights, params->width, params->stride,
                         params->dtype};
    head->sketch->kernels->multiply_rows(&weights, head->hidden, ids, count, logits);
    for (size_t i = 0; params->bias && i < count; i++)
        logits[i] += params->bias[ids[i]];
    tp_leave_strict_mode(host_mode);
}

/* Empties the queue, and returns how many logits it has left in queued_logits. */
static size_t compute_logits(tokpick_head *head) {
    size_t count = head->queued_count;
    if (count >= TP_LEAST_SHARED)
        tp_run_task(&head->sketch->params, head->context, compute_part, head);
    else
        compute_part(head, 0, 1);
    head->queued_count = 0;
    return count;
}

/* A step in progress relies on the bounds, so `while_bounded` a logit outside them is not stored.
 * Its token stays inexact, and the step starts again with the whole row. */
static void store_logits(tokpick_head *head, size_t count, bool while_bounded) {
    for (size_t i = 0; i < count; i++) {
        int32_t id = head->queued[i];
        float logit = head->queued_logits[i];
        if (head->has_bounds && !tp_is_within_bounds(head, id, logit)) {
            TP_RAISE_FLAG(head->sketch->stale);
            if (while_bounded)
                continue;
        }
        head->logits[id] = logit;
        tp_set_bit(head->exact, (size_t)id);
        head->exact_count++;
    }
}

bool tp_compute_queued(tokpick_head *head) {
    store_logits(head, compute_logits(head), true);
    return !tp_is_stale(head);
}

/* ---- All that a mask allows ---- */

/* Queues those that are not exact, but stops once they pass `most`. */
static void queue_missing(tokpick_head *head, const uint32_t *mask, size_t length, size_t most) {
    size_t count = 0;
    for (size_t first = 0; first < length && count <= most; first += 32) {
        uint32_t missing = ~head->exact[first / 32] & (mask ? mask[first / 32] : ~0u);
        if (length - first < 32)
            missing &= (1u << (length - first)) - 1;
        for (; missing; missing &= missing - 1)
            head->queued[count++] = (int32_t)(first + tp_lowest_bit(missing));
    }
    head->queued_count = count;
}

bool tp_lacks_more_than(tokpick_head *head, const uint32_t *mask, size_t length, size_t count) {
    queue_missing(head, mask, length, count);
    bool are_more = head->queued_count > count;
    head->queued_count = 0;
    return are_more;
}

void tp_compute_allowed(tokpick_head *head, const uint32_t *mask, size_t length) {
    queue_missing(head, mask, length, SIZE_MAX);
    store_logits(head, compute_logits(head), false);
}

#endif
