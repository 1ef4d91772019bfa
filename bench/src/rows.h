/* The sets of rows that tasks are timed on. */
#ifndef TOKPICK_BENCH_ROWS_H
#define TOKPICK_BENCH_ROWS_H

#include "logits.h"
#include "shapes.h"
#include "support.h"

/* A task runs on the sets that share one of these with it. */
enum {
    ON_GRID = 1 << 0,     /* every everyday shape and length */
    ON_LARGE = 1 << 1,    /* long enough to be timed from memory */
    ON_FEATURES = 1 << 2, /* two shapes at one length, for the many options */
    ON_HARD = 1 << 3,
    ON_HUGE = 1 << 4,
    ON_REAL = 1 << 5,     /* from a model */
    ON_SWEEP = 1 << 6,    /* the report's range of vocabularies */
    ON_HEADLINE = 1 << 7, /* the one real set that gets the report's other tasks */
    ON_STATE = 1 << 8     /* a short and a long vocabulary, for what a sequence costs */
};

/* How a row is stored. */
typedef enum row_form { AS_F32, AS_F16, AS_BF16, AS_UNALIGNED, FORM_COUNT } row_form;

typedef struct row_set {
    char name[64];
    unsigned uses;
    row_shape shape; /* of rows that are invented on first use */
    size_t length, count;
    size_t stride;            /* in floats, so that every row starts a cache line */
    char *stored[FORM_COUNT]; /* each made on first use */
} row_set;

/* The rows in `paths` or, with none, the embedded and invented ones. Real rows come first. */
size_t rows_list(const char *const *paths, size_t path_count, logits_labels labels, row_set **sets);

row_set rows_invent(row_shape shape, unsigned uses, size_t length);

/* Indices wrap around. */
const float *rows_at(row_set *set, size_t index);
tokpick_row rows_in_form(row_set *set, size_t index, row_form form);

/* The index for a turn. A few turns sample the whole set, and `count` of them take every row. */
size_t rows_turn(const row_set *set, uint64_t turn);

#endif
