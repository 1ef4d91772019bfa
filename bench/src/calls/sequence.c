/* tokpick's sampler: a step of a sequence, and what it costs to make, copy and store one. */
#include <stdlib.h>
#ifdef BENCH_MALLINFO
#include <malloc.h>
#endif

#include "bench.h"

enum { STEPS_BEFORE_REWIND = 256, BIASES = 100000, CROWD = 1000 };

typedef struct sequence {
    tokpick_sampler *sampler; /* with the task's history */
    tokpick_sampler *other;   /* what a call makes or changes */
    int32_t *tokens;
    size_t token_count, steps;
    void *saved;
    size_t saved_length;
} sequence;

static bool supports(const task *what) { return what->call >= CALL_STEP; }

/* The sampler copies the biases. Past the row's length, ids come again. */
static tokpick_sampler *create_with_biases(const job *work) {
    int32_t *ids = bench_allocate(BIASES * sizeof *ids);
    double *values = bench_allocate(BIASES * sizeof *values);
    for (size_t i = 0; i < BIASES; i++) {
        ids[i] = (int32_t)(i * 104729 % work->rows->length);
        values[i] = (double)(i % 21) / 10 - 1;
    }
    tokpick_params params = work->params;
    params.bias_ids = ids;
    params.bias_values = values;
    params.bias_count = BIASES;
    tokpick_sampler *sampler = task_sampler(work->what, &params, work->rows->length);
    free(ids);
    free(values);
    return sampler;
}

static tokpick_sampler *create_and_prompt(const job *work, const sequence *self) {
    tokpick_sampler *made;
    size_t room = task_room(work->what, self->token_count);
    bench_require(tokpick_sampler_create(&work->params, work->rows->length, room, &made));
    bench_require(tokpick_sampler_prompt(made, self->tokens, self->token_count));
    return made;
}

/* What the allocator has handed out, touched or not. Only glibc says. */
static double megabytes_in_use(void) {
#ifdef BENCH_MALLINFO
    struct mallinfo2 heap = mallinfo2();
    return 1e-6 * (double)(heap.uordblks + heap.hblkhd);
#else
    return 0;
#endif
}

static void weigh_crowd(job *work, const sequence *self) {
    tokpick_sampler *crowd[CROWD];
    double before = megabytes_in_use();
    for (size_t i = 0; i < CROWD; i++)
        crowd[i] = create_and_prompt(work, self);
    work->megabytes = megabytes_in_use() - before;
    for (size_t i = 0; i < CROWD; i++)
        tokpick_sampler_destroy(crowd[i]);
}

static void save(sequence *self) {
    bench_require(
        tokpick_sampler_save(self->sampler, self->saved, self->saved_length, &self->saved_length));
}

static void open_sequence(job *work) {
    const task *what = work->what;
    sequence *self = work->state = bench_allocate(sizeof *self);
    self->tokens = task_tokens(what, work->rows->length, &self->token_count);
    self->sampler = what->call == CALL_BIASED_STEP
                        ? create_with_biases(work)
                        : task_sampler(what, &work->params, work->rows->length);
    if (what->call == CALL_CREATE)
        weigh_crowd(work, self);
    if (what->call == CALL_SAVE || what->call == CALL_RESTORE) {
        save(self); /* for the length */
        self->saved = bench_allocate(self->saved_length);
        save(self);
    }
}

/* The cheapest grammar that there could be, so that the time is tokpick's: it looks in a mask. */
static void ask_mask(void *mask, const int32_t *ids, size_t count, uint8_t *legal) {
    for (size_t i = 0; i < count; i++)
        legal[i] = ((const uint32_t *)mask)[ids[i] / 32] >> ids[i] % 32 & 1;
}

static void prepare_step(job *work, sequence *self) {
    if (!work->params.endless && self->steps == STEPS_BEFORE_REWIND) {
        bench_require(tokpick_sampler_rewind(self->sampler, self->steps));
        self->steps = 0;
    }
    self->steps++;
    tokpick_sampler_reseed(self->sampler, work->position, 0);
    if (work->row.mask) {
        work->row.grammar = ask_mask;
        work->row.grammar_context = (void *)work->row.mask;
        work->row.mask = NULL;
        work->row.mask_words = 0;
    }
}

static void prepare_sequence(job *work) {
    sequence *self = work->state;
    task_call call = work->what->call;
    if (call == CALL_STEP || call == CALL_BIASED_STEP)
        prepare_step(work, self);
    tokpick_sampler_destroy(self->other);
    self->other = NULL;
    if (call == CALL_COPY || call == CALL_RESET || call == CALL_NEW_TURN)
        bench_require(tokpick_sampler_clone(self->sampler, &self->other));
}

static void run_sequence(job *work) {
    sequence *self = work->state;
    switch (work->what->call) {
    case CALL_CREATE:
        self->other = create_and_prompt(work, self);
        break;
    case CALL_CLONE:
        bench_require(tokpick_sampler_clone(self->sampler, &self->other));
        break;
    case CALL_COPY:
        bench_require(tokpick_sampler_copy(self->other, self->sampler));
        break;
    case CALL_RESET:
        tokpick_sampler_reset(self->other);
        break;
    case CALL_NEW_TURN:
        tokpick_sampler_new_turn(self->other);
        break;
    case CALL_RESEED:
        tokpick_sampler_reseed(self->sampler, tokpick_stream_seed(1, work->position), 0);
        break;
    case CALL_SAVE:
        save(self);
        break;
    case CALL_RESTORE:
        bench_require(tokpick_sampler_restore(self->saved, self->saved_length, &self->other));
        break;
    default:
        bench_require(tokpick_sampler_sample(self->sampler, work->ws, &work->row, &work->token));
        bench_require(tokpick_sampler_accept(self->sampler, work->token));
    }
}

static void close_sequence(job *work) {
    sequence *self = work->state;
    tokpick_sampler_destroy(self->sampler);
    tokpick_sampler_destroy(self->other);
    free(self->tokens);
    free(self->saved);
    free(self);
}

const engine tokpick_sequence_engine = {
    NULL, supports, open_sequence, prepare_sequence, run_sequence, close_sequence};
