/* Tells a table's ids from its logits. Where that would be a guess, the user must say. */
#ifndef TOKPICK_TOOLS_LABELS_H
#define TOKPICK_TOOLS_LABELS_H

#include "logits_error.h"
#include "logits_table.h"

/* The numbers of a text, in rows of `length`. */
typedef struct logits_grid {
    double *values;
    bool *is_bare; /* for each: written as an id would be, in digits alone */
    size_t count, length;
    size_t depth;        /* of brackets; inside them, even a single number is a row */
    bool has_fractions;  /* or decimal points, which its first number lacks */
    size_t header_lines; /* with words or an empty corner; they are left out */
    size_t header_cells; /* of the last, up to its last word */
    size_t header_ids;   /* that stood after its corner */
} logits_grid;

bool logits_count_up(const double *values, size_t count, size_t stride);

/* On success the table owns the grid's values. */
bool logits_drop_labels(logits_grid grid, logits_labels labels, logits_table *table,
                        logits_error *error);

#endif
