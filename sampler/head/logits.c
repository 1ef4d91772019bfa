/* A head's exact logits, each checked against its bounds. */
#include "dispatch/guard.h"
#include "sampler/head/head.h"
#include "sampler/numerics.h"

#if defined(TOKPICK_HEAD)

/* Fewer tokens than this are not worth waking the host's threads for. */
#define TP_LEAST_SHARED 256

#define TP_IDS_AHEAD 16

/* With the same bits on every CPU, which libm's tanh has not. */
static float capped(float logit, double cap) {
    if (tp_is_nan(logit))
        return logit;
    const double fall = tp_exp(-2 * fmin(fabsf(logit) / cap, 40));
    return (float)copysign(cap * (1 - fall) / (1 + fall), logit);
}

typedef struct logits_job {
    const tokpick_head *head;
    size_t count;
} logits_job;

/* The logits of the queue go to the scratch, in its order. */
static void compute_part(void *queued, size_t thread, size_t thread_count) {
    const logits_job *job = (const logits_job *)queued;
    const tokpick_head *head = job->head;
    const tokpick_head_params *params = &head->sketch->params;
    size_t first = tp_part_start(job->count, thread, thread_count);
    size_t count = tp_part_start(job->count, thread + 1, thread_count) - first;
    const int32_t *ids = head->queue + first;
    float *logits = head->scratch + first;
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
    for (size_t i = 0; params->soft_cap > 0 && i < count; i++)
        logits[i] = capped(logits[i], params->soft_cap);
    tp_leave_strict_mode(host_mode);
}

/* Whether an exact logit is further from its estimate than chance would put any of the row's. */
static bool shows_stale(const tokpick_head *head, int32_t id, float logit, double widest) {
    const double upper = head->logits[id];
    if (head->sketch->raised_bias && !tp_is_finite(head->logits[id]))
        return logit > upper;
    const double estimate = upper - tp_margin_of(head, id, head->widening);
    return tp_is_nan(logit) || fabs(logit - estimate) > tp_margin_of(head, id, widest);
}

/* Returns whether every logit was stored. */
static bool compute_and_store(tokpick_head *head, size_t count, bool keeps_bounds) {
    logits_job job = {head, count};
    if (count >= TP_LEAST_SHARED && !head->sketch->params.has_threaded_logits)
        tp_run_task(&head->sketch->params, head->context, compute_part, &job);
    else
        compute_part(&job, 0, 1);

    const double widest = fmax(head->widening, tp_widening_for(head->sketch->params.vocab));
    size_t stored = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t later = tp_min_size(i + TP_IDS_AHEAD, count - 1);
        TP_PREFETCH(tp_scale_and_error(head->sketch, head->queue[later]), 0);
        const int32_t id = head->queue[i];
        const float logit = head->scratch[i];
        const bool is_stale = head->covered > 0 && shows_stale(head, id, logit, widest);
        if (is_stale)
            tp_store(&head->sketch->is_stale, 1);
        if (keeps_bounds && (is_stale || logit > head->logits[id]))
            continue;
        head->logits[id] = logit;
        tp_set_bit(head->exact, (size_t)id);
        stored++;
    }
    head->exact_count += stored;
    return stored == count;
}

bool tp_compute_queued(tokpick_head *head, size_t count) {
    return compute_and_store(head, count, true);
}

size_t tp_queue_missing(tokpick_head *head, const uint32_t *mask, size_t length, size_t most) {
    size_t count = 0;
    for (size_t first = 0; first < length && count <= most; first += 32) {
        uint32_t missing = ~head->exact[first / 32] & (mask ? mask[first / 32] : ~0u);
        if (length - first < 32)
            missing &= (1u << (length - first)) - 1;
        for (; missing; missing &= missing - 1)
            head->queue[count++] = (int32_t)(first + tp_lowest_bit(missing));
    }
    return count;
}

void tp_compute_allowed(tokpick_head *head, const uint32_t *mask, size_t length) {
    tp_count_step(head, TOKPICK_HEAD_NEEDS_ALL);
    compute_and_store(head, tp_queue_missing(head, mask, length, SIZE_MAX), false);
}

#endif
