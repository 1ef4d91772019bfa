/* Reads rows of logits from a .npy file, or from numbers as people type or paste them. */
#ifndef TOKPICK_TOOLS_LOGITS_H
#define TOKPICK_TOOLS_LOGITS_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LOGITS_MAX_FILE_MIB 1024

/* Each is its size in bytes. Text is read as float64. */
typedef enum logits_type { LOGITS_F16 = 2, LOGITS_F32 = 4, LOGITS_F64 = 8 } logits_type;

/* At least one row, each of 1 to TOKPICK_MAX_VOCAB values. */
typedef struct logits_table {
    logits_type type;
    size_t row_count;
    size_t length;
    void *values; /* row after row, in this machine's byte order */
} logits_table;

/* One line that names the cause and its place in the file, but not the file. */
typedef struct logits_error {
    char message[256];
} logits_error;

/* The content tells the format, and "-" is standard input. A failure leaves *table untouched. */
bool logits_read(const char *path, logits_table *table, logits_error *error);
bool logits_parse(const void *bytes, size_t size, logits_table *table, logits_error *error);
void logits_free(logits_table *table);

double logits_value(const logits_table *table, size_t row, size_t id);

/* What to subtract from a row so that float32 keeps the gaps between its best values: its largest
 * finite value, or 0 if float32 already holds the whole row exactly. */
double logits_shift(const logits_table *table, size_t row);

/* Writes the row less `shift` into table->length floats. Finite values stay finite. */
void logits_narrow(const logits_table *table, size_t row, double shift, float *out);

#ifdef __cplusplus
}
#endif

#endif
