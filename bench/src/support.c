#define _POSIX_C_SOURCE 200809L
#include "support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { CACHE_LINE = 64 };

static const char *subject;

void bench_subject(const char *name) { subject = name; }

void bench_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("tokpick-bench: ", stderr);
    if (subject)
        fprintf(stderr, "%s: ", subject);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void *bench_allocate(size_t bytes) {
    bytes = (bytes / CACHE_LINE + 1) * CACHE_LINE;
    void *memory = aligned_alloc(CACHE_LINE, bytes);
    if (!memory)
        bench_fail("out of memory");
    return memset(memory, 0, bytes);
}

static void *job_memory[16];
static size_t job_memory_count;

void *job_allocate(size_t bytes) {
    if (job_memory_count == COUNT(job_memory))
        bench_fail("it makes too many allocations");
    return job_memory[job_memory_count++] = bench_allocate(bytes);
}

void job_free_all(void) {
    while (job_memory_count > 0)
        free(job_memory[--job_memory_count]);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double quantile(double *values, size_t count, double share) {
    qsort(values, count, sizeof *values, ascending);
    return values[(size_t)(share * (double)count)];
}

static double seconds_of(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

double wall_seconds(void) { return seconds_of(CLOCK_MONOTONIC); }

double thread_seconds(void) { return seconds_of(CLOCK_THREAD_CPUTIME_ID); }
