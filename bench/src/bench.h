/* Engines. A case of the benchmark is a task, done by an engine, on a set of rows. */
#ifndef TOKPICK_BENCH_H
#define TOKPICK_BENCH_H

#include "tasks.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A case while it is being timed. */
typedef struct job {
    const task *what;
    tokpick_isa isa; /* for a peer, the one that it is held to */
    tokpick_workspace *ws;
    tokpick_params params;
    row_set *rows;
    tokpick_row row; /* changes with every call, as does the position */
    uint64_t position;
    size_t rows_per_call;
    bool may_wait; /* for other threads, so that time off the core counts */
    void *state;   /* the engine's own */

    int32_t token, *ids;
    float *values;
    double megabytes; /* for a task that measures memory too */
} job;

/* Only `run` is timed. `open`, `prepare` (before each run) and `close` may be NULL. */
typedef struct engine {
    const char *name; /* NULL for tokpick, which takes the name of its instruction set */
    bool (*supports)(const task *what);
    void (*open)(job *work);
    void (*prepare)(job *work);
    void (*run)(job *work);
    void (*close)(job *work);
} engine;

extern const engine tokpick_step_engine, tokpick_batch_engine, tokpick_decode_engine,
    tokpick_sequence_engine;
extern const engine sort_engine, plain_engine;
extern const engine nth_element_engine, partial_sort_engine, heap_engine, sleef_engine;
extern const engine llama_engines[4], onednn_engine, highway_engine, numpy_engine;

/* Each holds a peer to an instruction set, once for the process, and returns its version. */
const char *onednn_start(tokpick_isa isa);
const char *highway_start(tokpick_isa isa);
const char *numpy_start(tokpick_isa isa);

#ifdef __cplusplus
}
#endif

#endif
