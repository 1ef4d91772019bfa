/* The baseline: a sampler in plain C, which sorts the row whenever a filter needs its ranking. */
#include <stdlib.h>

#include "peers.h"
#include "random.h"

typedef struct candidate {
    float value;
    int32_t id;
} candidate;

static bool supports(const task *what) { return what->recipe != NULL; }

static void open_sort(job *work) {
    work->state = job_allocate(work->rows->length * sizeof(candidate));
}

static int descending(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    return a->value != b->value ? (a->value > b->value ? -1 : 1) : a->id - b->id;
}

static int32_t draw(const candidate *tokens, size_t count, double total, uint64_t seed) {
    rng random = {seed};
    double left = rng_uniform(&random, 0, total);
    int32_t drawn = tokens[0].id;
    for (size_t i = 0; i < count && left > 0; i++) {
        drawn = tokens[i].value > 0 ? tokens[i].id : drawn;
        left -= tokens[i].value;
    }
    return drawn;
}

static void run_sort(job *work) {
    const tokpick_params *params = &work->params;
    const float *logits = work->row.logits;
    candidate *tokens = work->state;
    size_t count = work->row.length;
    float top = -INFINITY;
    for (size_t id = 0; id < count; id++) {
        if (logits[id] > top) {
            top = logits[id];
            work->token = (int32_t)id;
        }
    }
    if (params->temperature == 0 || top == INFINITY)
        return;

    for (size_t id = 0; id < count; id++)
        tokens[id] = (candidate){logits[id], (int32_t)id};
    if (params->top_k > 0 || params->top_p < 1)
        qsort(tokens, count, sizeof *tokens, descending);
    if (params->top_k > 0 && (size_t)params->top_k < count)
        count = (size_t)params->top_k;
    double total = 0, above = 0, kept = 0;
    for (size_t i = 0; i < count; i++)
        total += tokens[i].value = expf((tokens[i].value - top) / (float)params->temperature);
    size_t end = 0;
    for (; end < count && above < params->top_p * total; end++) {
        above += tokens[end].value;
        kept += tokens[end].value = tokens[end].value >= params->min_p ? tokens[end].value : 0;
    }
    work->token = draw(tokens, end, kept, work->position);
}

AT_START static void add(void) {
    peer_add("sort", supports, (procedure){.open = open_sort, .run = run_sort})->from = SORT_ONLY;
}
