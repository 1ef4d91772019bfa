/* The benchmark's vocabulary. A case is a task, done by an engine, on a set of rows. */
#ifndef TOKPICK_BENCH_H
#define TOKPICK_BENCH_H

#include <stdbool.h>

#include "tokpick.h"

#ifdef __cplusplus
extern "C" {
#endif

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* ---- rows.c ---- */

/* Which tasks a set of rows is for. */
enum { ON_GRID = 1, ON_LARGE = 2, ON_FEATURES = 4, ON_HARD = 8, ON_HUGE = 16 };

typedef struct row_set {
    char name[64];
    unsigned uses;
    int shape; /* of rows that are invented on first use */
    size_t length, count, stride;
    float *logits; /* every row starts a cache line */
} row_set;

/* The rows in `paths` or, with none, the invented and embedded ones. Exits on a bad file. */
size_t rows_list(const char *const *paths, size_t path_count, row_set **sets);
const float *rows_at(row_set *set, size_t index);

/* Zeroed and aligned to a cache line. Exits if there is none. */
void *bench_allocate(size_t bytes);

/* ---- tasks.c ---- */

typedef enum task_call {
    CALL_SAMPLE,
    CALL_FILTER,
    CALL_ARGMAX,
    CALL_SOFTMAX,
    CALL_SOFTMAX_PRECISE,
    CALL_LOG_SOFTMAX,
    CALL_LOGSUMEXP,
    CALL_TOP_K,
    CALL_MIN_P,
    CALL_SHORTLIST,
    CALL_LOGPROBS,
    CALL_BATCH,
    CALL_STOP,
    CALL_CHOICE,
    CALL_BEAMS,
    CALL_MATCH,
    CALL_RATIO
} task_call;

typedef enum task_history { NO_HISTORY, DISTINCT_TOKENS, REPEATING_TEXT, ONE_TOKEN } task_history;

typedef struct task {
    char name[48];
    task_call call;
    unsigned uses;
    bool is_quick; /* part of the default run */
    tokpick_params params;
    bool half_k; /* top_k is half the row */
    task_history history;
    size_t threads;

    /* How the row arrives. */
    tokpick_dtype dtype;
    double allowed_share; /* of a mask; none at 0 */
    bool unaligned, cold;
} task;

size_t tasks_list(const task **tasks);

/* The task's history for rows of this length, to be freed. */
int32_t *task_tokens(const task *what, size_t length, size_t *count);

/* ---- Engines ---- */

/* A case while it is being timed. */
typedef struct job {
    const task *what;
    tokpick_isa isa; /* the best one, for a peer */
    tokpick_workspace *ws;
    tokpick_params params;
    row_set *rows;
    tokpick_row row; /* changes with every call, as does the position */
    uint64_t position;
    size_t rows_per_call;
    void *state; /* the engine's own */

    int32_t token, *ids;
    float *values;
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

extern const engine tokpick_step_engine, tokpick_batch_engine, tokpick_decode_engine, sort_engine;
extern const engine nth_element_engine, partial_sort_engine, heap_engine, sleef_engine;
extern const engine llama_engines[4], onednn_engine, highway_engine;

/* Each keeps a peer to an instruction set, and returns its version. */
const char *onednn_start(tokpick_isa isa);
const char *highway_start(tokpick_isa isa);

/* Exits with the library's message unless the status is TOKPICK_OK. */
void bench_require(tokpick_status status);

/* Whether the task is a call on a plain f32 row in cache. */
bool is_plain(const task *what, task_call call);

/* check.c: exits unless the peer's results for work->row agree with tokpick's. */
void check_peer(const job *work, const char *name);

/* ---- read.c ---- */

/* The fastest read that the instruction set allows; the best one's for scalar. */
void read_bytes(tokpick_isa isa, const void *bytes, size_t count);
void evict_bytes(const void *bytes, size_t count);

/* ---- measure.c ---- */

typedef struct timing {
    double mean_us, median_us, p99_us, read_us, gigabytes_per_second;
} timing;

typedef struct bench_case {
    char name[160]; /* task/engine/rows/length */
    const char *engine_name;
    const task *what;
    const engine *who;
    tokpick_isa isa;
    row_set *rows;
    uint64_t calls;
    timing runs[16]; /* the first repetitions, for the table */
    size_t run_count;
} bench_case;

void measure_begin(bench_case *c);
/* Times a read of the next row, then the task on it. Returns the task's seconds for a row. */
double measure_call(void);
timing measure_end(void);

/* ---- table.c ---- */

void table_print(const bench_case *cases, size_t count);

/* ---- shim.cpp: Google Benchmark ---- */

/* Takes Google Benchmark's flags out of argv. */
void shim_start(int *argc, char **argv);
void shim_describe(const char *key, const char *value);
/* With `silent`, leaves standard output to the table. `repetitions` is for the progress line, and 0
 * if unknown. Returns how many cases the filter chose. */
size_t shim_run(bench_case *cases, size_t count, size_t repetitions, bool silent);

#ifdef __cplusplus
}
#endif

#endif
