/* Reads logits: a .npy file, raw floats, or numbers as people type, paste or export them. */
#ifndef TOKPICK_TOOLS_LOGITS_H
#define TOKPICK_TOOLS_LOGITS_H

#include "logits_error.h"
#include "logits_table.h"

#define LOGITS_MAX_FILE_MIB 1024

/* The content tells the format, and "-" is standard input. A failure leaves *table untouched. */
bool logits_read(const char *path, logits_labels labels, logits_table *table, logits_error *error);
bool logits_parse(const void *bytes, size_t size, logits_labels labels, logits_table *table,
                  logits_error *error);

/* Bare values in this machine's byte order, in rows of `length`, or in one row if that is 0. */
bool logits_read_raw(const char *path, logits_type type, size_t length, logits_table *table,
                     logits_error *error);

/* Reads the value of --labels into a logits_labels, or returns what it should have been. */
const char *logits_labels_flag(const char *text, void *field);
#define LOGITS_LABELS_HELP "what whole numbers at a text's edge are: ids, skip or logits"

#endif
