/* A batch of all the rows, on one thread or on a pool of two. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "bench.h"

typedef struct pool {
    tokpick_row first_row;
    tokpick_batch batch;
    tokpick_outputs outputs;
    size_t split; /* the worker takes the rows from here on */
    tokpick_workspace *ws;
    pthread_t worker;
    atomic_bool has_work, is_closing;
} pool;

static bool supports(const task *what) {
    return what->call >= CALL_BATCH && what->call < CALL_STOP;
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

static tokpick_outputs make_outputs(size_t row_count, task_call call) {
    size_t top_n = call == CALL_BATCH_LOGPROBS ? TOP_LOGPROBS : 0;
    tokpick_outputs outputs = TOKPICK_OUTPUTS_INIT;
    outputs.tokens = bench_allocate(row_count * sizeof(int32_t));
    if (call == CALL_BATCH)
        return outputs;
    outputs.logprobs = bench_allocate(row_count * sizeof(float));
    outputs.ranks = bench_allocate(row_count * sizeof(int32_t));
    outputs.top_n = top_n;
    outputs.top_ids = bench_allocate(row_count * top_n * sizeof(int32_t));
    outputs.top_logprobs = bench_allocate(row_count * top_n * sizeof(float));
    return outputs;
}

static void open_pool(job *work) {
    row_set *rows = work->rows;
    pool *self = work->state = bench_allocate(sizeof *self);
    self->first_row = tokpick_row_f32(rows_at(rows, 0), rows->length);
    self->batch = (tokpick_batch){.size = sizeof(tokpick_batch),
                                  .row_count = rows->count,
                                  .first_row = &self->first_row,
                                  .logits_stride = rows->stride * sizeof(float),
                                  .params = &work->params};
    self->outputs = make_outputs(rows->count, work->what->call);
    if (work->what->call == CALL_BATCH_SCORE) /* token 0 of every row */
        self->batch.given = bench_allocate(rows->count * sizeof(int32_t));
    self->split = rows->count / work->what->threads;
    work->rows_per_call = rows->count;
    if (work->what->threads > 1) {
        work->may_wait = true;
        bench_require(tokpick_workspace_create(rows->length, work->isa, &self->ws));
        if (pthread_create(&self->worker, NULL, serve, self))
            abort();
    }
}

static void run_pool(job *work) {
    pool *self = work->state;
    work->params.seed = work->position;
    self->has_work = work->what->threads > 1;
    bench_require(tokpick_step_batch(work->ws, &self->batch, 0, self->split, &self->outputs));
    while (self->has_work)
        sched_yield();
}

static void close_pool(job *work) {
    pool *self = work->state;
    self->is_closing = true;
    if (work->what->threads > 1)
        pthread_join(self->worker, NULL);
    tokpick_workspace_destroy(self->ws);
    free((void *)self->batch.given);
    free(self->outputs.tokens);
    free(self->outputs.logprobs);
    free(self->outputs.ranks);
    free(self->outputs.top_ids);
    free(self->outputs.top_logprobs);
    free(self);
}

const engine tokpick_batch_engine = {NULL, supports, open_pool, NULL, run_pool, close_pool};
