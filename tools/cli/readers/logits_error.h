/* Why a file of logits was refused. */
#ifndef TOKPICK_TOOLS_LOGITS_ERROR_H
#define TOKPICK_TOOLS_LOGITS_ERROR_H

#include <stdbool.h>
#include <stddef.h>

/* One line that names the cause and its place in the file, but not the file. */
typedef struct logits_error {
    char message[256];
} logits_error;

/* Part of a file, made short and safe to print. */
typedef struct logits_excerpt {
    char text[48];
} logits_excerpt;

logits_excerpt logits_quote(const char *bytes, size_t length);

/* Unless `text` is NULL, the message begins with the line and column of `at` in it. */
__attribute__((format(printf, 4, 5))) void logits_report(logits_error *error, const char *text,
                                                         const char *at, const char *format, ...);

#define LOGITS_FAIL_AT(...) (logits_report(__VA_ARGS__), false)
#define LOGITS_FAIL(error, ...) LOGITS_FAIL_AT(error, NULL, NULL, __VA_ARGS__)

/* The end of a message about a format that is not read here. */
#define LOGITS_CONVERT_WITH(modules, array)                                                        \
    "; convert it with: python -c \"import sys, numpy as np" modules                               \
    "; np.save('rows.npy', " array ")\" FILE"

#endif
