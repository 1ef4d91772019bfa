#include "peers.h"

#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static peer *first, **end = &first;

peer *peer_add(const char *name, bool (*supports)(const task *what), procedure steps) {
    peer *added = *end = bench_allocate(sizeof *added);
    *added = (peer){.name = name, .supports = supports, .steps = steps, .from = WHOLE_PEERS};
    end = &added->next;
    return added;
}

peer *peers_list(void) { return first; }

bool peer_is_installed(const char *path) { return access(path, F_OK) == 0; }

void *peer_library(const char *path) {
    void *library = dlopen(path, RTLD_LAZY);
    if (!library)
        bench_fail("%s; run tools/install-peers.sh", dlerror());
    return library;
}

bool is_plain(const task *what, task_result result) {
    return what->result == result && what->form == AS_F32 && what->allowed_share == 0 &&
           what->caches != ROW_COLD;
}

/* The token must be one that tokpick keeps, allowing for a peer's rounding at top-p's line. */
static bool token_agrees(const peer *who, const job *work, float *probs) {
    tokpick_params params = work->params;
    params.top_p = fmin(1, params.top_p + TOP_P_LEEWAY);
    if (who->widen)
        who->widen(work, &params);
    params.mirostat_tau = 0; /* mu has moved since the first call */
    tokpick_sampler *sampler = job_sampler(work, &params);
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

void peer_check(const peer *who, const job *work) {
    float *expected = bench_allocate(work->row.length * sizeof(float));
    bool agrees = work->what->result == THE_SOFTMAX ? softmax_agrees(work, expected)
                  : work->what->result == THE_TOP_K ? top_k_agrees(work, expected)
                                                    : token_agrees(who, work, expected);
    free(expected);
    if (!agrees)
        bench_fail("it disagrees with tokpick");
}
