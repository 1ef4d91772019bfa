/* What the readers share. logits.c tells the format, and hands the bytes to npy.c or to text.c.
 * Text goes through three steps: plain_text.c makes its characters plain, text.c reads them into a
 * grid of numbers, and labels.c takes the ids out of that grid. */
#ifndef TOKPICK_TOOLS_READER_H
#define TOKPICK_TOOLS_READER_H

#include "logits.h"
#include "tokpick.h"

enum { MAX_FILE_MIB = 1024, MAX_FILE_BYTES = MAX_FILE_MIB << 20 };

/* The numbers of a text, in rows of `length`. */
typedef struct logits_grid {
    double *values;
    size_t count, length;
    size_t depth; /* of brackets; inside them, even a single number is a row */
    bool has_fractions;
    double largest;      /* in size, of the finite numbers */
    size_t header_lines; /* they are not in the grid */
    size_t header_cells; /* of the last of them: 2 for "token,logit", and 4 for ",0,1,2" */
    size_t header_ids;   /* those of its cells that number columns: 3 for ",0,1,2" or "V1 V2 V3" */
} logits_grid;

static inline bool logits_count_from(double start, const double *values, size_t count,
                                     size_t stride) {
    size_t i = 0;
    while (i < count && values[i * stride] == start + (double)i)
        i++;
    return i == count;
}

bool logits_parse_npy(const char *bytes, size_t size, logits_table *table, logits_error *error);
bool logits_parse_text(const char *bytes, size_t size, logits_labels labels, logits_table *table,
                       logits_error *error);

/* UTF-8 or UTF-16 as a string in *text, which the caller frees even after a failure. Lines end in
 * \n, comments are gone, typographic signs and spaces are ASCII, and each comma or tab that is left
 * separates two cells. Every character keeps its line and column. */
bool logits_plain_text(const char *bytes, size_t size, char **text, logits_error *error);

/* On success the table owns the grid's values. */
bool logits_drop_labels(const logits_grid *grid, logits_labels labels, logits_table *table,
                        logits_error *error);

/* Part of a file, made short and safe to print. */
typedef struct logits_excerpt {
    char text[48];
} logits_excerpt;

logits_excerpt logits_quote(const char *bytes, size_t length);

/* Unless `text` is NULL, the message begins with the line and column of `at` in it. */
__attribute__((format(printf, 4, 5))) void logits_report(logits_error *error, const char *text,
                                                         const char *at, const char *format, ...);

#define FAIL(error, ...) (logits_report(error, NULL, NULL, __VA_ARGS__), false)

/* The end of a message about a format that is not read here. */
#define CONVERT_WITH(modules, array)                                                               \
    "; convert it with: python -c \"import sys, numpy as np" modules                               \
    "; np.save('rows.npy', " array ")\" FILE"

#endif
