/* Timing one case, call by call. Each call is paired with a read of the same row just before it, so
 * that their ratio holds while the machine's speed drifts. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "bench.h"
#include "shapes.h"

enum { KEPT_TIMES = 1 << 16, CHECKED_ROWS = 3 };

static struct {
    bench_case *c;
    job work;
    char *stored; /* the rows in another type or alignment, or NULL */
    uint32_t *mask;
    double clock_cost, seconds, read_seconds, times[KEPT_TIMES];
    size_t calls;
} now;

void bench_require(tokpick_status status) {
    if (status == TOKPICK_OK)
        return;
    fprintf(stderr, "\ntokpick-bench: %s: %s\n", now.c ? now.c->name : "set-up",
            tokpick_last_error());
    exit(EXIT_FAILURE);
}

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double cost_of_the_clock(void) {
    double start = seconds();
    for (int i = 0; i < 99; i++)
        seconds();
    return (seconds() - start) / 100;
}

static size_t stored_offset(const row_set *rows, const task *what, size_t index) {
    return index % rows->count * rows->stride * sizeof(float) + (what->unaligned ? 16 : 0);
}

static void store_rows(row_set *rows, const task *what) {
    now.stored = bench_allocate(rows->count * rows->stride * sizeof(float) + 16);
    for (size_t r = 0; r < rows->count; r++) {
        const float *logits = rows_at(rows, r);
        for (size_t id = 0; id < rows->length; id++)
            now.work.values[id] = logits[id];
        shape_store(what->dtype, now.work.values, rows->length,
                    now.stored + stored_offset(rows, what, r));
    }
}

/* Also allows each row's best token, so that no row is left empty. */
static void make_mask(row_set *rows, double share) {
    rng random = {rows->length};
    now.mask = bench_allocate((rows->length + 31) / 32 * sizeof(uint32_t));
    for (size_t id = 0; id < rows->length; id++)
        now.mask[id / 32] |= (uint32_t)(rng_uniform(&random, 0, 1) < share) << id % 32;
    for (size_t r = 0; r < rows->count; r++) {
        tokpick_row row = tokpick_row_f32(rows_at(rows, r), rows->length);
        int32_t best;
        bench_require(tokpick_argmax(now.work.ws, &row, &best));
        now.mask[best / 32] |= 1u << best % 32;
    }
}

static void next_row(void) {
    job *work = &now.work;
    size_t index = work->position = now.c->calls++;
    const void *logits = rows_at(work->rows, index);
    if (now.stored)
        logits = now.stored + stored_offset(work->rows, work->what, index);
    work->row = tokpick_row_of(work->what->dtype, logits, work->rows->length);
    work->row.mask = now.mask;
    work->row.mask_words = now.mask ? (work->rows->length + 31) / 32 : 0;
}

/* An untimed call takes the page faults, and lets a peer's answer be checked. */
static void warm_up(void) {
    const engine *who = now.c->who;
    do {
        next_row();
        if (who->prepare)
            who->prepare(&now.work);
        who->run(&now.work);
        if (who->name)
            check_peer(&now.work, now.c->name);
    } while (now.c->calls < CHECKED_ROWS);
}

void measure_begin(bench_case *c) {
    size_t length = c->rows->length;
    now.c = c;
    now.stored = NULL;
    now.mask = NULL;
    now.calls = 0;
    now.seconds = now.read_seconds = 0;
    now.work = (job){.what = c->what,
                     .isa = c->isa,
                     .params = c->what->params,
                     .rows = c->rows,
                     .rows_per_call = 1,
                     .ids = bench_allocate(length * sizeof(int32_t)),
                     .values = bench_allocate(length * sizeof(float))};
    if (c->what->half_k)
        now.work.params.top_k = (int64_t)length / 2;
    bench_require(tokpick_workspace_create(length, c->isa, &now.work.ws));
    if (c->what->dtype != TOKPICK_F32 || c->what->unaligned)
        store_rows(c->rows, c->what);
    if (c->what->allowed_share > 0)
        make_mask(c->rows, c->what->allowed_share);
    if (c->who->open)
        c->who->open(&now.work);
    warm_up();
    now.clock_cost = fmin(cost_of_the_clock(), cost_of_the_clock());
}

static void place_in_cache(const void *logits, size_t bytes) {
    if (now.work.what->cold) {
        evict_bytes(logits, bytes);
        return;
    }
    read_bytes(now.work.isa, logits, bytes);
    read_bytes(now.work.isa, logits, bytes);
}

double measure_call(void) {
    job *work = &now.work;
    next_row();
    /* The read is always of the f32 row, so that a multiple of it means one thing. */
    const float *plain = rows_at(work->rows, work->position);
    size_t bytes = work->row.length * sizeof(float);
    place_in_cache(plain, bytes);
    double start = seconds();
    read_bytes(work->isa, plain, bytes);
    now.read_seconds += seconds() - start - now.clock_cost;

    if (now.stored || work->what->cold)
        place_in_cache(work->row.logits, work->row.dtype == TOKPICK_F32 ? bytes : bytes / 2);
    if (now.c->who->prepare)
        now.c->who->prepare(work);
    start = seconds();
    now.c->who->run(work);
    double taken = fmax(1e-9, seconds() - start - now.clock_cost) / (double)work->rows_per_call;
    now.seconds += taken;
    return now.times[now.calls++ % KEPT_TIMES] = taken;
}

timing measure_end(void) {
    job *work = &now.work;
    if (now.c->who->close)
        now.c->who->close(work);
    tokpick_workspace_destroy(work->ws);
    free(work->ids);
    free(work->values);
    free(now.stored);
    free(now.mask);

    size_t kept = now.calls < KEPT_TIMES ? now.calls : KEPT_TIMES;
    qsort(now.times, kept, sizeof(double), ascending);
    double mean = now.seconds / (double)now.calls;
    double bytes = (double)work->row.length * (work->row.dtype == TOKPICK_F32 ? 4 : 2);
    return (timing){1e6 * mean, 1e6 * now.times[kept / 2], 1e6 * now.times[kept * 99 / 100],
                    1e6 * fmax(1e-9, now.read_seconds / (double)now.calls), bytes / mean * 1e-9};
}
