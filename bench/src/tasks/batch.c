/* A batch of all the rows, on one thread or on a pool of two. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "tasks.h"

typedef struct pool {
    tokpick_row first_row;
    tokpick_batch batch;
    tokpick_outputs outputs;
    size_t split; /* the worker, if there is one, takes the rows from here on */
    tokpick_workspace *ws;
    pthread_t worker;
    atomic_bool has_work, is_closing;
} pool;

static void open_batch(job *work) {
    row_set *rows = work->rows;
    pool *self = work->state = job_allocate(sizeof *self);
    self->first_row = tokpick_row_f32(rows_at(rows, 0), rows->length);
    self->batch = (tokpick_batch){.size = sizeof(tokpick_batch),
                                  .row_count = rows->count,
                                  .first_row = &self->first_row,
                                  .logits_stride = rows->stride * sizeof(float),
                                  .params = &work->params};
    self->outputs = (tokpick_outputs)TOKPICK_OUTPUTS_INIT;
    self->outputs.tokens = job_allocate(rows->count * sizeof(int32_t));
    self->split = work->rows_per_call = rows->count;
}

static pool *open_with_ranks(job *work) {
    open_batch(work);
    pool *self = work->state;
    self->outputs.logprobs = job_allocate(work->rows->count * sizeof(float));
    self->outputs.ranks = job_allocate(work->rows->count * sizeof(int32_t));
    return self;
}

static void open_logprobs(job *work) {
    tokpick_outputs *outputs = &open_with_ranks(work)->outputs;
    outputs->top_n = TOP_LOGPROBS;
    outputs->top_ids = job_allocate(work->rows->count * TOP_LOGPROBS * sizeof(int32_t));
    outputs->top_logprobs = job_allocate(work->rows->count * TOP_LOGPROBS * sizeof(float));
}

/* It scores token 0 of every row. */
static void open_score(job *work) {
    open_with_ranks(work)->batch.given = job_allocate(work->rows->count * sizeof(int32_t));
}

/* It spins between batches, as engines' pools do. */
static void *serve(void *argument) {
    pool *self = argument;
    while (!self->is_closing) {
        if (!self->has_work) {
            sched_yield();
            continue;
        }
        bench_require(tokpick_step_batch(self->ws, &self->batch, self->split, self->batch.row_count,
                                         &self->outputs));
        self->has_work = false;
    }
    return NULL;
}

static void open_pool(job *work) {
    open_batch(work);
    pool *self = work->state;
    self->split /= 2;
    work->may_wait = true;
    bench_require(tokpick_workspace_create(work->rows->length, work->isa, &self->ws));
    if (pthread_create(&self->worker, NULL, serve, self))
        bench_fail("no thread can be started");
}

static void close_pool(job *work) {
    pool *self = work->state;
    self->is_closing = true;
    pthread_join(self->worker, NULL);
    tokpick_workspace_destroy(self->ws);
}

static void run(job *work) {
    pool *self = work->state;
    work->params.seed = work->position;
    self->has_work = self->split < self->batch.row_count;
    bench_require(tokpick_step_batch(work->ws, &self->batch, 0, self->split, &self->outputs));
    while (self->has_work)
        sched_yield();
}

static void add(const char *name, job_step *open, job_step *close) {
    with_chain(task_add(name, ON_FEATURES, (procedure){open, NULL, run, close}));
}

void add_batch_tasks(void) {
    add("batch-1-thread", open_batch, NULL);
    add("batch-2-threads", open_pool, close_pool);
    add("batch-logprobs", open_logprobs, NULL);
    add("batch-score", open_score, NULL);
}
