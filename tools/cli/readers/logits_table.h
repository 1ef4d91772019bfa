/* Rows of logits as a file holds them, and the same rows as float32. */
#ifndef TOKPICK_TOOLS_LOGITS_TABLE_H
#define TOKPICK_TOOLS_LOGITS_TABLE_H

#include <stdbool.h>
#include <stddef.h>

/* Each is its size in bytes. Text is read as float64. */
typedef enum logits_type { LOGITS_F16 = 2, LOGITS_F32 = 4, LOGITS_F64 = 8 } logits_type;

/* At least one row, each of 1 to TOKPICK_MAX_VOCAB values. */
typedef struct logits_table {
    logits_type type;
    size_t row_count;
    size_t length;
    void *values; /* row after row, in this machine's byte order */
} logits_table;

/* What the user says of a text's first line, or its first or last column. */
typedef enum logits_labels {
    LOGITS_LABELS_UNSAID,
    LOGITS_LABELS_IDS,
    LOGITS_LABELS_SKIP,
    LOGITS_LABELS_LOGITS
} logits_labels;

void logits_free(logits_table *table);

double logits_value(const logits_table *table, size_t row, size_t id);

/* Rounds the row to table->length floats. Finite values stay finite. */
void logits_narrow(const logits_table *table, size_t row, float *out);

#endif
