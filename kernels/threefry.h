/* Threefry-2x32 with 13 rounds (Salmon, Moraes, Dror and Shaw, 2011), the source of all noise.
 * It needs no multiplication, so it is quick on every instruction set. */
#ifndef TOKPICK_KERNELS_THREEFRY_H
#define TOKPICK_KERNELS_THREEFRY_H

#include "kernels/base.h"

#define TP_THREEFRY_ROUND(ops, low, high, turn)                                                    \
    low = ops##add(low, high);                                                                     \
    high = ops## xor (ops##rotate(high, turn), low)

#define TP_THREEFRY_STAGE(ops, low, high, a, b, c, d, low_key, high_key)                           \
    TP_THREEFRY_ROUND(ops, low, high, a);                                                          \
    TP_THREEFRY_ROUND(ops, low, high, b);                                                          \
    TP_THREEFRY_ROUND(ops, low, high, c);                                                          \
    TP_THREEFRY_ROUND(ops, low, high, d);                                                          \
    low = ops##add(low, ops##set(low_key));                                                        \
    high = ops##add(high, ops##set(high_key))

/* Encrypts the counter (low, high) in place under a 64-bit key. `ops` is the prefix of the
 * functions set, add, xor and rotate, which work on words or on vectors of them. */
#define TP_THREEFRY(ops, low, high, key)                                                           \
    do {                                                                                           \
        uint32_t k0 = (uint32_t)(key), k1 = (uint32_t)((key) >> 32), k2 = 0x1bd11bdau ^ k0 ^ k1;   \
        low = ops##add(low, ops##set(k0));                                                         \
        high = ops##add(high, ops##set(k1));                                                       \
        TP_THREEFRY_STAGE(ops, low, high, 13, 15, 26, 6, k1, k2 + 1);                              \
        TP_THREEFRY_STAGE(ops, low, high, 17, 29, 16, 24, k2, k0 + 2);                             \
        TP_THREEFRY_STAGE(ops, low, high, 13, 15, 26, 6, k0, k1 + 3);                              \
        TP_THREEFRY_ROUND(ops, low, high, 17);                                                     \
    } while (0)

/* One purpose's noise at one position. The counter of block b is (b, level), and that of token t
 * is (t, level + 1). */
typedef struct tp_noise {
    uint64_t key;
    uint32_t level;
} tp_noise;

#endif
