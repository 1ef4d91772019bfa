/* Reads logits: a .npy file, raw floats, or numbers as people type, paste or export them. */
#ifndef TOKPICK_TOOLS_LOGITS_H
#define TOKPICK_TOOLS_LOGITS_H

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

/* What a file cannot say of itself. */
typedef struct logits_hints {
    logits_labels labels;
    logits_type raw; /* of bare values in this machine's byte order; at 0 the content tells */
    size_t length;   /* of each raw row; at 0 they are one row */
} logits_hints;

/* One line that names the cause and its place in the file, but not the file. */
typedef struct logits_error {
    char message[256];
} logits_error;

/* "-" is standard input. A failure leaves *table untouched. */
bool logits_read(const char *path, logits_hints hints, logits_table *table, logits_error *error);
bool logits_parse(const void *bytes, size_t size, logits_labels labels, logits_table *table,
                  logits_error *error);

void logits_free(logits_table *table);

double logits_value(const logits_table *table, size_t row, size_t id);

/* Rounds the row to table->length floats. Finite values stay finite. */
void logits_narrow(const logits_table *table, size_t row, float *out);

#endif
