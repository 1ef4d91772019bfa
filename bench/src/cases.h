/* Suites, and their cases. A case is a task, on a set of rows, done by a contender: tokpick on one
 * instruction set, or a peer. */
#ifndef TOKPICK_BENCH_CASES_H
#define TOKPICK_BENCH_CASES_H

#include "peers/peers.h"

/* Means over a repetition's calls, unless the name says otherwise. */
typedef struct timing {
    double mean_us, median_us, p99_us, read_us, reads, gigabytes_per_second;
    double megabytes; /* the job's */
} timing;

typedef struct bench_case {
    char name[192]; /* task/contender/rows/length */
    const char *contender;
    const task *what;
    const peer *who; /* NULL for tokpick */
    tokpick_isa isa;
    row_set *rows;
    size_t fixed_calls; /* as in a task */
    uint64_t calls;     /* so far, in all repetitions */

    bool is_timed; /* a filter may leave it out */
    timing result; /* each field's median over the repetitions */
    double spread; /* of `reads` between repetitions: their deviation over their mean */
} bench_case;

/* Ordered by rows, then task, then contender: tokpick from its widest vectors down, then peers. */
typedef struct case_list {
    bench_case *cases;
    size_t count;
} case_list;

#define FOR_TIMED(c, list)                                                                         \
    for (const bench_case *c = (list)->cases; c < (list)->cases + (list)->count; c++)              \
        if (c->is_timed)

struct case_choice;
typedef void layout(const case_list *list, const struct case_choice *choice);

typedef struct suite {
    const char *name, *help;
    unsigned uses;
    bool only_quick;
    peer_choice peers; /* scalar code is timed where peers are */
    layout *print;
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
    tokpick_isa isa;    /* tokpick's best, and the peers' limit */
    bool only_that_isa; /* or also those below it */
    const peer *users;  /* the user's sampler, or NULL */
} case_choice;

case_list cases_list(const case_choice *choice);

/* The timed case of that task and set, by that contender; or NULL. */
const bench_case *cases_find(const case_list *list, const task *what, const row_set *rows,
                             const char *contender);

#endif
