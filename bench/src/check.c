#include "check.h"

#include <math.h>
#include <stdlib.h>

/* The token must be one that tokpick keeps, allowing for a peer's rounding at top-p's line. */
static bool token_agrees(const job *work, float *probs) {
    tokpick_params params = work->params;
    params.top_p = fmin(1, params.top_p + TOP_P_LEEWAY);
    if (params.mirostat_tau > 0) /* mu has moved since the first call */
        params.mirostat_tau = 0;
    tokpick_sampler *sampler = task_sampler(work->what, &params, work->row.length);
    bench_require(tokpick_sampler_filter(sampler, work->ws, &work->row, probs));
    tokpick_sampler_destroy(sampler);

    /* Peers break ties their own way. */
    const float *logits = work->row.logits;
    for (size_t id = 0; (size_t)work->token < work->row.length && id < work->row.length; id++)
        if (probs[id] > 0 && logits[id] == logits[work->token])
            return true;
    return false;
}

static bool softmax_agrees(const job *work, float *probs) {
    bench_require(tokpick_softmax(work->ws, &work->row, 1, probs));
    for (size_t id = 0; id < work->row.length; id++)
        if (!(fabsf(work->values[id] - probs[id]) <= 2e-3f * probs[id] + 1e-30f))
            return false;
    return true;
}

static bool top_k_agrees(const job *work, float *best) {
    const float *logits = work->row.logits;
    size_t count;
    bench_require(
        tokpick_top_k(work->ws, &work->row, (size_t)work->params.top_k, NULL, best, &count));
    for (size_t rank = 0; rank < count; rank++)
        if (logits[work->ids[rank]] != best[rank])
            return false;
    return true;
}

void check_peer(const job *work) {
    float *expected = bench_allocate(work->row.length * sizeof(float));
    bool agrees = work->what->call == CALL_SOFTMAX ? softmax_agrees(work, expected)
                  : work->what->call == CALL_TOP_K ? top_k_agrees(work, expected)
                                                   : token_agrees(work, expected);
    free(expected);
    if (!agrees)
        bench_fail("it disagrees with tokpick");
}
