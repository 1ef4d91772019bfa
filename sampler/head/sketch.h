/* A head's weights at two bits each, with all that it takes to bound a logit by them. Heads that
 * share a sketch only read it, but for `stale`. */
#ifndef TOKPICK_SAMPLER_HEAD_SKETCH_H
#define TOKPICK_SAMPLER_HEAD_SKETCH_H

#include "sampler/head/basis.h"

#if defined(TOKPICK_HEAD)

/* Over the tokens of one block, in the basis's scale. */
typedef struct tp_block_limits {
    float length;          /* of a row, with the mean or without; the roundings grow with it */
    float coded_per_error; /* a coded row's length, as a multiple of its error */
} tp_block_limits;

typedef struct tp_sketch {
    tokpick_head_params params; /* with its stride and instruction set, and without its examples */
    const tp_head_kernels *kernels;
    tp_basis basis;
    size_t block_count;
    void *memory; /* of the next three */
    char *tiles;
    tp_block_limits *limits;
    float *raised_bias; /* the bias with room for its rounding, in whole blocks; or NULL */
    size_t bytes;
    double longest;  /* of all the blocks' lengths; NaN or infinite if a weight is */
    double rounding; /* all float roundings of a logit and its bound, per length of row and state */
    int stale;       /* an exact logit has been found outside its bounds */
} tp_sketch;

/* For a zeroed sketch with its parameters and kernels. It must be freed, even after a failure. */
TP_INTERNAL tokpick_status tp_build_sketch(tp_sketch *sketch);
TP_INTERNAL void tp_free_sketch(tp_sketch *sketch);

TP_INLINE char *tp_tile_of(const tp_sketch *sketch, size_t token) {
    return sketch->tiles + token / TP_TILE * tp_tile_bytes(sketch->basis.columns);
}

/* Runs a task on the host's threads, if it has offered them. */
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
