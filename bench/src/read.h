/* The floor that everything is measured against, and what puts the caches in a known state. */
#ifndef TOKPICK_BENCH_READ_H
#define TOKPICK_BENCH_READ_H

#include "tokpick.h"

enum { MODEL_MEGABYTES = 96 };

/* The fastest read that the instruction set allows; the best one's for scalar. */
void read_bytes(tokpick_isa isa, const void *bytes, size_t count);
void evict_bytes(const void *bytes, size_t count);

/* Reads MODEL_MEGABYTES of other data, as a small model reads its weights for every token. */
void read_weights(tokpick_isa isa);

#endif
