/* Suites, and the cases that they hold. */
#ifndef TOKPICK_BENCH_CASES_H
#define TOKPICK_BENCH_CASES_H

#include "bench.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Means over a repetition's calls, unless the name says otherwise. */
typedef struct timing {
    double mean_us, median_us, p99_us, read_us, reads, gigabytes_per_second;
    double megabytes; /* the job's */
} timing;

typedef struct bench_case {
    char name[192]; /* task/engine/rows/length */
    const char *engine_name;
    const task *what;
    const engine *who;
    tokpick_isa isa;
    row_set *rows;
    size_t fixed_calls; /* as in a task */
    uint64_t calls;     /* so far, in all repetitions */

    bool is_timed; /* a filter may leave it out */
    timing result; /* each field's median over the repetitions */
    double spread; /* of `reads` between repetitions: their deviation over their mean */
} bench_case;

/* Ordered by rows, then task, then engine: tokpick from its widest vectors down, then the rest. */
typedef struct case_list {
    bench_case *cases;
    size_t count;
} case_list;

#define FOR_TIMED(c, list)                                                                         \
    for (const bench_case *c = (list)->cases; c < (list)->cases + (list)->count; c++)              \
        if (c->is_timed)

typedef enum suite_layout { AS_REPORT, AS_LIST, AS_READS, AS_MICROSECONDS } suite_layout;
typedef enum suite_peers { NO_PEERS, SORT_ONLY, WHOLE_PEERS, ALL_PEERS } suite_peers;

typedef struct suite {
    const char *name, *help;
    unsigned uses;
    bool only_quick;
    suite_peers peers; /* scalar code is timed where peers are */
    suite_layout layout;
    int repetitions;
    double seconds; /* the least that a repetition's calls add up to */
} suite;

extern const suite suites[]; /* ended by a NULL name */

/* NULL if there is none of that name. */
const suite *suite_named(const char *name);

typedef struct case_choice {
    const suite *suite;
    row_set *sets;
    size_t set_count;
    tokpick_isa isa;     /* tokpick's best, and the peers' limit */
    bool only_that_isa;  /* or also those below it */
    const engine *guest; /* the user's, or NULL */
} case_choice;

case_list cases_list(const case_choice *choice);

/* The timed case of that task and set, by that engine; or NULL. */
const bench_case *cases_find(const case_list *list, const task *what, const row_set *rows,
                             const char *engine_name);

#ifdef __cplusplus
}
#endif

#endif
