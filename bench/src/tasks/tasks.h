/* What is timed. A task is a line in one of this folder's files, beside the function that does it
 * with tokpick. docs/benchmarks.md describes each. */
#ifndef TOKPICK_BENCH_TASKS_H
#define TOKPICK_BENCH_TASKS_H

#include "rows.h"

enum { TOP_LOGPROBS = 5 };

/* One repetition of a case, while it is being timed. */
typedef struct job {
    const struct task *what;
    tokpick_isa isa; /* for a peer, the one that it is held to */
    tokpick_workspace *ws;
    tokpick_params params;
    row_set *rows;
    tokpick_row row; /* changes with every call, as does the position */
    uint64_t position;
    size_t rows_per_call;
    bool may_wait;            /* for other threads, so that time off the core counts */
    tokpick_sampler *sampler; /* if `open` makes one; it is destroyed with the job */
    void *state;              /* whatever else `open` makes */

    int32_t token, *ids;
    float *values;
    double megabytes; /* for a task that measures memory too */
} job;

typedef void job_step(job *work);

/* How a contender does a task. Only `run` is timed, and the others may be NULL. */
typedef struct procedure {
    job_step *open, *prepare /* before each run */, *run, *close;
} procedure;

/* The results that peers compute too. */
typedef enum task_result { FOR_NO_PEER, A_TOKEN, THE_ARGMAX, THE_SOFTMAX, THE_TOP_K } task_result;

typedef enum task_history {
    NO_HISTORY,
    /* Generated tokens. */
    DISTINCT_TOKENS,
    REPEATING_TEXT,
    ONE_TOKEN,
    /* Prompts, each with a short output. */
    SHORT_PROMPT,
    LONG_PROMPT
} task_history;

/* What the caches hold when the call begins. */
typedef enum task_caches {
    ALL_WARM,
    ROW_COLD,   /* the row comes from memory */
    AFTER_MODEL /* the row is warm, but code, tables and scratch memory come from memory */
} task_caches;

typedef struct task {
    char name[48];
    procedure with_tokpick;
    task_result result;
    unsigned uses;
    bool is_quick; /* part of --detail */
    /* Which of the five everyday ways to sample it is, on a plain row; or NULL. */
    const struct task *recipe;
    tokpick_params params;
    bool half_k; /* top_k is half the row */
    task_history history;
    /* In a repetition. 0 fills the minimum time, which would take too long where the call is a
     * small part of what is done for it. */
    size_t fixed_calls;

    row_form form;
    double allowed_share; /* of a mask; none at 0 */
    task_caches caches;
    struct task *next;
} task;

/* The first of them. */
const task *tasks_list(void);

/* A new task has temperature 1 and no filter. It is quick unless it is only for hard rows. */
task *task_add(const char *name, unsigned uses, procedure with_tokpick);
/* A copy of `base` named base+suffix, for the caller to change. */
task *task_add_variant(const task *base, const char *suffix, unsigned uses);
/* Gives it the parameters of the recipe top-k-chain. */
task *with_chain(task *what);
task *with_penalties(task *what);

void add_row_tasks(void);
void add_batch_tasks(void);
void add_decoding_tasks(void);
void add_sequence_tasks(void);

/* history.c: the history of the job's task. */
int32_t *job_tokens(const job *work, size_t *count);

/* history.c: a sampler's max_history for that many tokens. */
size_t task_room(const task *what, size_t count);

/* history.c: a sampler with these parameters that holds that history. */
tokpick_sampler *job_sampler(const job *work, const tokpick_params *params);

#endif
