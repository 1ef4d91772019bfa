// The threads that share a batch's rows. The C library starts none.
#ifndef TOKPICK_PYTHON_POOL_H
#define TOKPICK_PYTHON_POOL_H

#include <cstddef>

// Has the signature of GOMP_parallel, which every OpenMP runtime exports.
using RunInParallel = void(void (*work)(void *), void *data, unsigned threads, unsigned flags);

// Runs work(data) on the calling thread and on up to threads - 1 of a pool, and returns when all
// have finished. A thread that is late does not run it, so `work` must go on until nothing is left.
RunInParallel run_in_pool;

#endif
