/* Each call is paired with a read of the same row just before it, so that their ratio holds while
 * the machine's speed drifts. */
#include "measure.h"

#include <stdlib.h>

#include "check.h"
#include "random.h"
#include "read.h"

enum { KEPT_TIMES = 1 << 16, CHECKED_ROWS = 3, TRIES = 3 };

static struct {
    bench_case *c;
    job work;
    const float *plain; /* work.row as f32 */
    uint32_t *mask;
    double clock_cost, seconds, read_seconds, times[KEPT_TIMES];
    size_t calls;
} now;

static double cost_of_the_clock(void) {
    double start = wall_seconds();
    for (int i = 0; i < 99; i++)
        wall_seconds();
    return (wall_seconds() - start) / 100;
}

static void make_mask(size_t length, double share) {
    rng random = {length};
    now.mask = bench_allocate((length + 31) / 32 * sizeof(uint32_t));
    for (size_t id = 0; id < length; id++)
        now.mask[id / 32] |= (uint32_t)(rng_uniform(&random, 0, 1) < share) << id % 32;
}

/* So that no row is left empty. */
static void allow_best_tokens(row_set *rows) {
    for (size_t r = 0; r < rows->count; r++) {
        tokpick_row row = rows_in_form(rows, r, AS_F32);
        int32_t best;
        bench_require(tokpick_argmax(now.work.ws, &row, &best));
        now.mask[best / 32] |= 1u << best % 32;
    }
}

static void next_row(void) {
    job *work = &now.work;
    work->position = now.c->calls++;
    size_t index = rows_turn(work->rows, work->position);
    now.plain = rows_at(work->rows, index);
    work->row = rows_in_form(work->rows, index, work->what->form);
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
            check_peer(&now.work);
    } while (now.c->calls < CHECKED_ROWS);
}

void measure_begin(bench_case *c) {
    size_t length = c->rows->length;
    bench_subject(c->name);
    now.c = c;
    now.mask = NULL;
    now.calls = 0;
    now.seconds = now.read_seconds = 0;
    now.work = (job){.what = c->what,
                     .isa = c->isa,
                     .params = c->what->params,
                     .rows = c->rows,
                     .rows_per_call = 1,
                     .ids = bench_allocate((length + TOP_LOGPROBS) * sizeof(int32_t)),
                     .values = bench_allocate((length + TOP_LOGPROBS) * sizeof(float))};
    if (c->what->half_k)
        now.work.params.top_k = (int64_t)length / 2;
    bench_require(tokpick_workspace_create(length, c->isa, &now.work.ws));
    if (c->what->allowed_share > 0) {
        make_mask(length, c->what->allowed_share);
        allow_best_tokens(c->rows);
    }
    if (c->who->open)
        c->who->open(&now.work);
    warm_up();
    now.clock_cost = fmin(cost_of_the_clock(), cost_of_the_clock());
}

static void place_in_cache(const void *logits, size_t bytes) {
    if (now.work.what->caches == ROW_COLD) {
        evict_bytes(logits, bytes);
        return;
    }
    read_bytes(now.work.isa, logits, bytes);
    read_bytes(now.work.isa, logits, bytes);
}

typedef struct attempt {
    double read_seconds, seconds;
    double lost_seconds; /* while another process had the core */
} attempt;

static attempt time_next_row(void) {
    job *work = &now.work;
    const engine *who = now.c->who;
    attempt made;
    if (work->what->caches == AFTER_MODEL)
        read_weights(work->isa);
    next_row();
    double thread_start = thread_seconds(), wall_start = wall_seconds();

    /* The read is always of the f32 row, so that a multiple of it means one thing. */
    size_t bytes = work->row.length * sizeof(float);
    place_in_cache(now.plain, bytes);
    double start = wall_seconds();
    read_bytes(work->isa, now.plain, bytes);
    made.read_seconds = wall_seconds() - start - now.clock_cost;

    if (work->row.logits != now.plain || work->what->caches == ROW_COLD)
        place_in_cache(work->row.logits, work->row.dtype == TOKPICK_F32 ? bytes : bytes / 2);
    if (who->prepare)
        who->prepare(work);
    start = wall_seconds();
    who->run(work);
    double end = wall_seconds();
    made.seconds = end - start - now.clock_cost;
    made.lost_seconds = (end - wall_start) - (thread_seconds() - thread_start);
    return made;
}

/* One time slice given to another process outweighs a thousand calls, so a call that lost its core
 * is made again. One that always does is long, and the time that it lost is taken off. */
double measure_call(void) {
    attempt made = time_next_row();
    for (int tries = 1; tries < TRIES && made.lost_seconds > 1e-6; tries++)
        made = time_next_row();
    if (made.lost_seconds > 0 && made.lost_seconds < made.seconds && !now.work.may_wait)
        made.seconds -= made.lost_seconds;
    double taken = fmax(1e-9, made.seconds) / (double)now.work.rows_per_call;
    now.read_seconds += made.read_seconds;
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
    free(now.mask);
    bench_subject(NULL);

    size_t kept = now.calls < KEPT_TIMES ? now.calls : KEPT_TIMES;
    double mean = now.seconds / (double)now.calls;
    double read = fmax(1e-9, now.read_seconds / (double)now.calls);
    double bytes = (double)work->row.length * (work->row.dtype == TOKPICK_F32 ? 4 : 2);
    return (timing){.mean_us = 1e6 * mean,
                    .median_us = 1e6 * quantile(now.times, kept, 0.5),
                    .p99_us = 1e6 * quantile(now.times, kept, 0.99),
                    .read_us = 1e6 * read,
                    .reads = mean / read,
                    .gigabytes_per_second = bytes / mean * 1e-9,
                    .megabytes = work->megabytes};
}
