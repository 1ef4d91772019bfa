/* Seeded random numbers (SplitMix64). Start one with `rng random = {seed};`. */
#ifndef TOKPICK_TOOLS_RANDOM_H
#define TOKPICK_TOOLS_RANDOM_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct rng {
    uint64_t state;
} rng;

static inline uint64_t rng_next(rng *random) {
    uint64_t bits = random->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

/* From 0 to bound - 1, or 0. */
static inline size_t rng_below(rng *random, size_t bound) {
    return bound ? rng_next(random) % bound : 0;
}

static inline bool rng_one_in(rng *random, size_t odds) { return rng_below(random, odds) == 0; }

/* Strictly between low and high. */
static inline double rng_uniform(rng *random, double low, double high) {
    return low + (high - low) * (((double)(rng_next(random) >> 12) + 0.5) * 0x1p-52);
}

static inline double rng_normal(rng *random, double mean, double deviation) {
    double radius = sqrt(-2 * log(rng_uniform(random, 0, 1)));
    return mean + deviation * radius * cos(rng_uniform(random, 0, 6.283185307179586));
}

#endif
