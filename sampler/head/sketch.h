/* A head's weights at two bits each, with all that it takes to bound a logit by them. Heads on any
 * threads share a sketch, so whatever changes once it is built is an atomic. */
#ifndef TOKPICK_SAMPLER_HEAD_SKETCH_H
#define TOKPICK_SAMPLER_HEAD_SKETCH_H

#include "dispatch/status.h"
#include "sampler/head/columns.h"

#if defined(TOKPICK_HEAD)

/* The chance that any of the tokens that decide a step is above its bound. */
#define TP_MISS_CHANCE 1e-8

/* The square of the deviations that it takes for `count` such tokens. A sketch's errors are for 1.
 */
TP_INLINE double tp_z_squared(size_t count) { return 2 * log((double)count / TP_MISS_CHANCE); }

/* An entry of a state's tables counts in this part of the state's root mean square. */
#define TP_TABLE_UNIT 0.17

/* Over the tokens of one block, in the basis's scale. */
typedef struct tp_block_limits {
    float length;          /* of a row, with the mean or without; the roundings grow with it */
    float coded_per_error; /* a coded row's length, as a multiple of its error */
} tp_block_limits;

typedef enum tp_build_phase {
    TP_LEARNING,
    TP_BUSY, /* one thread is adding a state, or fitting the basis */
    TP_CODING,
    TP_BUILT
} tp_build_phase;

typedef struct tp_sketch {
    tokpick_head_params params; /* with its stride and instruction set, and without its examples */
    const tp_head_kernels *kernels;
    tp_basis basis;
    tp_column_cache cache;
    tp_arena arena; /* of all the arrays, those of the basis and the cache too */
    size_t block_count;
    char *codes;
    tp_block_header *headers;
    float *raised_bias; /* the bias with room for its rounding, in whole blocks; or NULL */
    tp_block_limits *limits;
    double longest;  /* of all the blocks' lengths; NaN or infinite if a weight is */
    double rounding; /* all float roundings of a logit and its bound, per length of row and state */

    tp_atomic phase, states_met, next_block, coded_blocks;

    tp_atomic is_stale;
    tp_atomic deciding,
        deciding_age; /* the most tokens that a recent step's margins had to cover */
    tp_atomic steps[TOKPICK_HEAD_VERDICTS];
} tp_sketch;

TP_INLINE bool tp_is_built(const tp_sketch *sketch) { return tp_load(&sketch->phase) == TP_BUILT; }

/* TOKPICK_HEAD_SERVES, or why no bounds can be had from it. */
TP_INLINE tokpick_head_verdict tp_verdict_of(const tp_sketch *sketch) {
    if (!tp_is_built(sketch))
        return TOKPICK_HEAD_UNBUILT;
    return tp_load(&sketch->is_stale) ? TOKPICK_HEAD_STALE : TOKPICK_HEAD_SERVES;
}

TP_INLINE const uint32_t *tp_scale_and_error(const tp_sketch *sketch, int32_t id) {
    return &sketch->headers[id / TP_BLOCK].scale_and_error[id % TP_BLOCK];
}

/* The bias's share of a margin. */
TP_INLINE float tp_bias_margin(const tp_sketch *sketch, float bias) {
    return (float)(sketch->rounding + sketch->params.tolerance) * fabsf(bias);
}

/* NaN wins, so that it is never lost. */
TP_INLINE float tp_higher_of(float known, double value) {
    return tp_is_nan(known) || value <= known ? known : (float)value;
}

/* ---- sketch.c ---- */

/* For a zeroed sketch with its parameters and kernels. It must be freed, even after a failure. */
TP_INTERNAL tokpick_status tp_allocate_sketch(tp_sketch *sketch);
TP_INTERNAL void tp_free_sketch(tp_sketch *sketch);

/* Shows packed states to a sketch that has not begun its build. */
TP_INTERNAL void tp_learn_states(tp_sketch *sketch, const float *states, size_t count);

/* Fits the basis if that is next, and otherwise codes up to `block_count` blocks. It does nothing
 * while another thread has all the work. */
TP_INTERNAL void tp_build_piece(tp_sketch *sketch, size_t block_count, void *context,
                                float *scratch);

/* ---- coding.c ---- */

TP_INTERNAL size_t tp_coding_scratch_floats(const tp_sketch *sketch);
TP_INTERNAL void tp_code_block(const tp_sketch *sketch, size_t block, void *context,
                               float *scratch);

/* ---- The host's threads ---- */

/* Runs a task on them, if it has offered them. */
TP_INLINE void tp_run_task(const tokpick_head_params *params, void *context, tokpick_task *task,
                           void *job) {
    if (params->run)
        params->run(context, task, job);
    else
        task(job, 0, 1);
}

/* Where a thread's part of `count` items starts, and so where the part before it ends. */
TP_INLINE size_t tp_part_start(size_t count, size_t thread, size_t thread_count) {
    return (size_t)((uint64_t)count * thread / thread_count);
}

#endif
#endif
