/* Each call is paired with a read of the same row just before it, so that their ratio holds while
 * the machine's speed drifts. */
#include "random.h"
#include "read.h"
#include "timing.h"

enum { KEPT_TIMES = 1 << 16, CHECKED_ROWS = 3, TRIES = 3 };

static struct {
    bench_case *c;
    const procedure *steps;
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

/* Each row's best token is allowed too, so that no row is left empty. */
static uint32_t *make_mask(row_set *rows, double share) {
    rng random = {rows->length};
    uint32_t *mask = job_allocate((rows->length + 31) / 32 * sizeof *mask);
    for (size_t id = 0; id < rows->length; id++)
        mask[id / 32] |= (uint32_t)(rng_uniform(&random, 0, 1) < share) << id % 32;
    for (size_t r = 0; r < rows->count; r++) {
        tokpick_row row = rows_in_form(rows, r, AS_F32);
        int32_t best;
        bench_require(tokpick_argmax(now.work.ws, &row, &best));
        mask[best / 32] |= 1u << best % 32;
    }
    return mask;
}

static void take(job_step *step) {
    if (step)
        step(&now.work);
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

/* An untimed call takes the page faults, and lets a peer's result be checked. */
static void warm_up(void) {
    do {
        next_row();
        take(now.steps->prepare);
        take(now.steps->run);
        if (now.c->who)
            peer_check(now.c->who, &now.work);
    } while (now.c->calls < CHECKED_ROWS);
}

void measure_begin(bench_case *c) {
    size_t length = c->rows->length;
    bench_subject(c->name);
    now.c = c;
    now.steps = c->who ? &c->who->steps : &c->what->with_tokpick;
    now.calls = 0;
    now.seconds = now.read_seconds = 0;
    now.work = (job){.what = c->what,
                     .isa = c->isa,
                     .params = c->what->params,
                     .rows = c->rows,
                     .rows_per_call = 1,
                     .ids = job_allocate((length + TOP_LOGPROBS) * sizeof(int32_t)),
                     .values = job_allocate((length + TOP_LOGPROBS) * sizeof(float))};
    if (c->what->half_k)
        now.work.params.top_k = (int64_t)length / 2;
    bench_require(tokpick_workspace_create(length, c->isa, &now.work.ws));
    now.mask = c->what->allowed_share > 0 ? make_mask(c->rows, c->what->allowed_share) : NULL;
    take(now.steps->open);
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
    take(now.steps->prepare);
    job_step *run = now.steps->run;
    start = wall_seconds();
    run(work);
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
    take(now.steps->close);
    tokpick_sampler_destroy(work->sampler);
    tokpick_workspace_destroy(work->ws);
    job_free_all();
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
