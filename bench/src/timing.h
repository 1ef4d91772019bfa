/* Timing the cases. Google Benchmark plans the repetitions, and measure.c times their calls. */
#ifndef TOKPICK_BENCH_TIMING_H
#define TOKPICK_BENCH_TIMING_H

#include "cases.h"

/* Takes the --benchmark_ flags, which override the suite's repetitions and time. False after a
 * message on standard error. */
bool timing_start(const suite *defaults, char **flags, size_t count);

/* Adds a fact to a saved run. */
void timing_describe(const char *key, const char *value);

/* Times the cases that the filter chooses, and returns their number. With `silent`, it leaves
 * standard output to the caller, and fills in each case's result. */
size_t timing_run(case_list *list, bool silent);

/* One repetition. Each call times a read of the next row, then the task on it, and returns the
 * task's seconds for a row. */
void measure_begin(bench_case *c);
double measure_call(void);
timing measure_end(void);

#endif
