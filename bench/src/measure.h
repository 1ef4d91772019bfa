/* One repetition of a case, call by call. */
#ifndef TOKPICK_BENCH_MEASURE_H
#define TOKPICK_BENCH_MEASURE_H

#include "cases.h"

#ifdef __cplusplus
extern "C" {
#endif

void measure_begin(bench_case *c);
/* Times a read of the next row, then the task on it. Returns the task's seconds for a row. */
double measure_call(void);
timing measure_end(void);

#ifdef __cplusplus
}
#endif

#endif
