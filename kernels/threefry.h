/* Threefry-2x32 with 13 rounds (Salmon, Moraes, Dror and Shaw, 2011), the source of all noise.
 * It needs no multiplication, so it is quick on every instruction set. */
#ifndef TOKPICK_KERNELS_THREEFRY_H
#define TOKPICK_KERNELS_THREEFRY_H

#include "kernels/base.h"

#define TP_THREEFRY_ROUND(ops, low, high, count, turn)                                             \
    TP_UNROLL for (size_t each = 0; each < (count); each++) {                                      \
        (low)[each] = ops##add((low)[each], (high)[each]);                                         \
        (high)[each] = ops## xor (ops##rotate((high)[each], turn), (low)[each]);                   \
        ops##in_order((high)[each]);                                                               \
    }

#define TP_THREEFRY_KEY(ops, low, high, count, low_key, high_key)                                  \
    TP_UNROLL for (size_t each = 0; each < (count); each++) {                                      \
        (low)[each] = ops##add((low)[each], ops##set(low_key));                                    \
        (high)[each] = ops##add((high)[each], ops##set(high_key));                                 \
    }

/* clang-format off */
#define TP_THREEFRY_ROUNDS(ops, low, high, count, a, b, c, d)                                      \
    TP_THREEFRY_ROUND(ops, low, high, count, a)                                                    \
    TP_THREEFRY_ROUND(ops, low, high, count, b)                                                    \
    TP_THREEFRY_ROUND(ops, low, high, count, c)                                                    \
    TP_THREEFRY_ROUND(ops, low, high, count, d)

/* Encrypts `count` counters (low[i], high[i]) in step, in place, under a 64-bit key. `ops` is the
 * prefix of set, add, xor, rotate and in_order, which work on words or on vectors of them. */
#define TP_THREEFRY(ops, low, high, count, key)                                                    \
    do {                                                                                           \
        uint32_t k0 = (uint32_t)(key), k1 = (uint32_t)((key) >> 32), k2 = 0x1bd11bdau ^ k0 ^ k1;   \
        TP_THREEFRY_KEY(ops, low, high, count, k0, k1)                                             \
        TP_THREEFRY_ROUNDS(ops, low, high, count, 13, 15, 26, 6)                                   \
        TP_THREEFRY_KEY(ops, low, high, count, k1, k2 + 1)                                         \
        TP_THREEFRY_ROUNDS(ops, low, high, count, 17, 29, 16, 24)                                  \
        TP_THREEFRY_KEY(ops, low, high, count, k2, k0 + 2)                                         \
        TP_THREEFRY_ROUNDS(ops, low, high, count, 13, 15, 26, 6)                                   \
        TP_THREEFRY_KEY(ops, low, high, count, k0, k1 + 3)                                         \
        TP_THREEFRY_ROUND(ops, low, high, count, 17)                                               \
    } while (0)
/* clang-format on */

/* One purpose's noise at one position. The counter of block b is (b, level), and that of token t
 * is (t, level + 1). */
typedef struct tp_noise {
    uint64_t key;
    uint32_t level;
} tp_noise;

#endif
