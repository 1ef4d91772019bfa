/* What the readers of each format share. */
#ifndef TOKPICK_TOOLS_FORMATS_H
#define TOKPICK_TOOLS_FORMATS_H

#include "logits.h"

#define NPY_MAGIC "\x93NUMPY"

bool logits_parse_npy(const char *bytes, size_t size, logits_table *table, logits_error *error);
bool logits_parse_text(const char *bytes, size_t size, logits_table *table, logits_error *error);

/* UTF-8 or UTF-16 as a string for the caller to free: lines end in \n, comments are gone, and
 * typographic signs and spaces are ASCII. Every character keeps its line and column. */
char *logits_plain_text(const char *bytes, size_t size, logits_error *error);

/* The first number in `text` that may have a decimal comma, such as "1,5", or NULL. */
const char *logits_doubtful_comma(const char *text, size_t *length);

/* Part of a file, made short and safe to print. */
typedef struct logits_excerpt {
    char text[48];
} logits_excerpt;

logits_excerpt logits_quote(const char *bytes, size_t length);

__attribute__((format(printf, 2, 3))) void logits_report(logits_error *error, const char *format,
                                                         ...);
#define LOGITS_FAIL(...) (logits_report(__VA_ARGS__), false)

#endif
