/* What is timed. docs/benchmarks.md describes each task. */
#ifndef TOKPICK_BENCH_TASKS_H
#define TOKPICK_BENCH_TASKS_H

#include "rows.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { TOP_LOGPROBS = 5 };

/* In groups, each of which one file of engines/ does. */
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
    CALL_SAMPLE_THEN_LOGPROBS,
    CALL_SAMPLE_WITH_LOGPROBS,

    CALL_BATCH,
    CALL_BATCH_LOGPROBS,
    CALL_BATCH_SCORE,

    CALL_STOP,
    CALL_CHOICE,
    CALL_BEAMS,
    CALL_MATCH,
    CALL_RATIO,

    CALL_STEP, /* samples and accepts; a mask is asked as a grammar */
    CALL_BIASED_STEP,
    CALL_CREATE,
    CALL_CLONE,
    CALL_COPY,
    CALL_RESET,
    CALL_NEW_TURN,
    CALL_RESEED,
    CALL_SAVE,
    CALL_RESTORE
} task_call;

typedef enum task_history {
    NO_HISTORY,
    /* Answers. */
    DISTINCT_TOKENS,
    REPEATING_TEXT,
    ONE_TOKEN,
    /* Prompts, each with a short answer. */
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
    task_call call;
    unsigned uses;
    bool is_quick; /* part of --detail */
    /* Which of the five everyday ways to sample it is, on a plain row; or NULL. */
    const struct task *recipe;
    tokpick_params params;
    bool half_k; /* top_k is half the row */
    task_history history;
    size_t threads;
    /* In a repetition. 0 fills the minimum time, which would take too long where the call is a
     * small part of what is done for it. */
    size_t fixed_calls;

    row_form form;
    double allowed_share; /* of a mask; none at 0 */
    task_caches caches;
} task;

size_t tasks_list(const task **tasks);

/* Whether the task is this call on a plain f32 row in cache, which is all that peers take. */
bool is_plain(const task *what, task_call call);

/* history.c: the task's history for rows of this length, to be freed. */
int32_t *task_tokens(const task *what, size_t length, size_t *count);

/* history.c: a sampler's max_history for that many tokens. */
size_t task_room(const task *what, size_t count);

/* history.c: a sampler with these parameters that holds the task's history. */
tokpick_sampler *task_sampler(const task *what, const tokpick_params *params, size_t length);

#ifdef __cplusplus
}
#endif

#endif
