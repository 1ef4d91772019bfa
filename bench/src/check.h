/* A peer's time counts only if its answer is right. */
#ifndef TOKPICK_BENCH_CHECK_H
#define TOKPICK_BENCH_CHECK_H

#include "bench.h"

/* How far sums in float32 may move top-p's line, as a probability. */
#define TOP_P_LEEWAY 0.002

/* Fails unless the peer's results for work->row agree with tokpick's. */
void check_peer(const job *work);

#endif
