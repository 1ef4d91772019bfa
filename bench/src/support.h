/* What every part of the benchmark may use. A failure ends the program. */
#ifndef TOKPICK_BENCH_SUPPORT_H
#define TOKPICK_BENCH_SUPPORT_H

#include <stdbool.h>

#include "tokpick.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Names the case or file that later failures are about. */
void bench_subject(const char *name);
__attribute__((noreturn, format(printf, 1, 2))) void bench_fail(const char *format, ...);

/* Inline, since it is timed with the call. */
static inline void bench_require(tokpick_status status) {
    if (status != TOKPICK_OK)
        bench_fail("%s", tokpick_last_error());
}

/* Zeroed, in whole cache lines. */
void *bench_allocate(size_t bytes);

/* The same, but freed when the repetition that is being timed ends, by `job_free_all`. */
void *job_allocate(size_t bytes);
void job_free_all(void);

/* The value that this share of them lie below. It sorts them, and needs at least one. */
double quantile(double *values, size_t count, double share);

double wall_seconds(void);
/* Stands still while the thread is off its core. */
double thread_seconds(void);

#endif
