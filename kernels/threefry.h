/* Threefry-2x32 with 13 rounds (Salmon, Moraes, Dror and Shaw, 2011), the source of all noise.
 * It needs no multiplication, so it is quick on every instruction set. */
#ifndef TOKPICK_KERNELS_THREEFRY_H
#define TOKPICK_KERNELS_THREEFRY_H

#include "kernels/base.h"

/* The cipher's schedule under a 64-bit key. The caller keeps the counter (low, high), as words or
 * as vectors of them, and names two statement macros that change it:
 *
 *   ADD_KEY(a, b)   low += a, high += b
 *   ROUND(turn)     low += high, high = (high rotated left by turn) ^ low */
/* clang-format off */
#define TP_THREEFRY(ADD_KEY, ROUND, key)                                                           \
    do {                                                                                           \
        uint32_t k0 = (uint32_t)(key), k1 = (uint32_t)((key) >> 32), k2 = 0x1bd11bdau ^ k0 ^ k1;   \
        ADD_KEY(k0, k1)      ROUND(13) ROUND(15) ROUND(26) ROUND(6)                                \
        ADD_KEY(k1, k2 + 1)  ROUND(17) ROUND(29) ROUND(16) ROUND(24)                               \
        ADD_KEY(k2, k0 + 2)  ROUND(13) ROUND(15) ROUND(26) ROUND(6)                                \
        ADD_KEY(k0, k1 + 3)  ROUND(17)                                                             \
    } while (0)
/* clang-format on */

/* One purpose's noise at one position. The counter of block b is (b, level), and that of token t
 * is (t, level + 1). */
typedef struct tp_noise {
    uint64_t key;
    uint32_t level;
} tp_noise;

#endif
