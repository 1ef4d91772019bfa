/* The noise of the draw, as docs/sampling.md defines it. A seed's tokens depend on every bit. */
#ifndef TOKPICK_SAMPLER_NOISE_H
#define TOKPICK_SAMPLER_NOISE_H

#include "sampler/numerics.h"

typedef enum tp_purpose { TP_FOR_DRAW, TP_FOR_ACCEPTANCE, TP_FOR_RECOVERY, TP_FOR_XTC } tp_purpose;

/* A text's position in the noise: 0 for the empty one, and then a hash of each token in turn. It
 * need only tell texts apart, since the cipher mixes it. A step can be undone, so a rewind needs
 * only the tokens that it takes back. */
TP_INLINE uint64_t tp_position_after(uint64_t position, int32_t token) {
    uint64_t spread = position * 0x9e3779b97f4a7c15u;
    return (spread << 32 | spread >> 32) ^ ((uint64_t)1 << 32 | (uint32_t)token);
}

TP_INLINE uint64_t tp_position_before(uint64_t position, int32_t token) {
    uint64_t swapped = position ^ ((uint64_t)1 << 32 | (uint32_t)token);
    return (swapped << 32 | swapped >> 32) * 0xf1de83e19937733du; /* the multiplier's inverse */
}

TP_INLINE tp_noise tp_noise_for(uint64_t seed, uint64_t position, tp_purpose purpose) {
    tp_noise noise = {tp_threefry(seed, (uint32_t)position, (uint32_t)(position >> 32)),
                      2 * (uint32_t)purpose};
    return noise;
}

/* One of 2^52 values strictly between 0 and 1. Every operation is exact, and so is 1 - u. */
TP_INLINE double tp_uniform(uint64_t bits) {
    return ((double)(int64_t)(bits >> 12) + 0.5) * 0x1p-52;
}

TP_INLINE double tp_coin(tp_noise noise) {
    return tp_uniform(tp_threefry(noise.key, 0, noise.level));
}

/* A token's exponential variate. The least of a block's TP_BLOCK variates is drawn first, with the
 * token that has it; by memorylessness each other token's exceeds it by a variate of its own. So a
 * whole block's scores can be bounded without looking inside. */
TP_INLINE double tp_exponential(tp_noise noise, int32_t id) {
    uint64_t block = tp_threefry(noise.key, (uint32_t)id / TP_BLOCK, noise.level);
    uint64_t own = tp_threefry(noise.key, (uint32_t)id, noise.level + 1);
    double least = tp_log(1 - tp_uniform(block)) * (-1.0 / TP_BLOCK);
    return block % TP_BLOCK == (uint32_t)id % TP_BLOCK ? least
                                                       : least - tp_log(1 - tp_uniform(own));
}

#endif
