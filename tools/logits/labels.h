/* Tells a table's ids from its logits, by one rule: numbers that count 0, 1, 2, ... are ids. */
#ifndef TOKPICK_TOOLS_LABELS_H
#define TOKPICK_TOOLS_LABELS_H

#include "logits_error.h"
#include "logits_table.h"

/* The numbers of a text, in rows of `length`. */
typedef struct logits_grid {
    double *values;
    size_t count, length;
    size_t depth;        /* of brackets; inside them, even a single number is a row */
    bool has_fractions;  /* or decimal points, which its first number lacks */
    size_t header_lines; /* with words or an empty corner; they are left out */
    size_t header_ids;   /* that stood after the corner of the last */
} logits_grid;

bool logits_count_up(const double *values, size_t count, size_t stride);

/* On success the table owns the grid's values. */
bool logits_drop_labels(logits_grid grid, logits_table *table, logits_error *error);

#endif
