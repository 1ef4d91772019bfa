/* Google Benchmark, from C. */
#ifndef TOKPICK_BENCH_SHIM_H
#define TOKPICK_BENCH_SHIM_H

#include "cases.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Takes the --benchmark_ flags, which override the suite's repetitions and time. False after a
 * message on standard error. */
bool shim_start(const suite *defaults, char **flags, size_t count);

/* Adds a fact to a saved run. */
void shim_describe(const char *key, const char *value);

/* Times the cases that the filter chooses, and returns their number. With `silent`, it leaves
 * standard output to the caller, and fills in each case's result. */
size_t shim_run(case_list *list, bool silent);

#ifdef __cplusplus
}
#endif

#endif
