/* A batch of all the rows, on one thread or on a pool of two. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "bench.h"

typedef struct pool {
    tokpick_row first_row;
    tokpick_batch batch;
    int32_t *tokens;
    size_t split; /* the worker takes the rows from here on */
    tokpick_workspace *ws;
    pthread_t worker;
    atomic_bool has_work, is_closing;
} pool;

static bool supports(const task *what) { return what->call == CALL_BATCH; }

/* It spins between batches, as engines' pools do. */
static void *serve(void *argument) {
    pool *self = argument;
    while (!self->is_closing) {
        if (!self->has_work) {
            sched_yield();
            continue;
        }
        bench_require(tokpick_sample_batch(self->ws, &self->batch, self->split,
                                           self->batch.row_count, self->tokens, NULL));
        self->has_work = false;
    }
    return NULL;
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
    self->tokens = bench_allocate(rows->count * sizeof(int32_t));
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
    work->params.seed = work->position * self->batch.row_count;
    self->has_work = work->what->threads > 1;
    bench_require(tokpick_sample_batch(work->ws, &self->batch, 0, self->split, self->tokens, NULL));
    while (self->has_work)
        sched_yield();
}

static void close_pool(job *work) {
    pool *self = work->state;
    self->is_closing = true;
    if (work->what->threads > 1)
        pthread_join(self->worker, NULL);
    tokpick_workspace_destroy(self->ws);
    free(self->tokens);
    free(self);
}

const engine tokpick_batch_engine = {NULL, supports, open_pool, NULL, run_pool, close_pool};
