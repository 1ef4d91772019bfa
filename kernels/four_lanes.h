/* For instruction sets that compress a vector of four lanes by shuffling its bytes. */
#ifndef TOKPICK_KERNELS_FOUR_LANES_H
#define TOKPICK_KERNELS_FOUR_LANES_H

#include "kernels/base.h"

#define TP_LANE(n) (0x03020100u + 0x04040404u * (n))
#define TP_LANES(p, q, r, s)                                                                       \
    { TP_LANE(p), TP_LANE(q), TP_LANE(r), TP_LANE(s) }

/* The 16 byte numbers that move the lanes whose bits are set to the front. */
TP_INLINE const uint32_t *tp_compress_order(uint32_t lane_bits) {
    static const uint32_t orders[16][4] = {
        TP_LANES(0, 0, 0, 0), TP_LANES(0, 0, 0, 0), TP_LANES(1, 0, 0, 0), TP_LANES(0, 1, 0, 0),
        TP_LANES(2, 0, 0, 0), TP_LANES(0, 2, 0, 0), TP_LANES(1, 2, 0, 0), TP_LANES(0, 1, 2, 0),
        TP_LANES(3, 0, 0, 0), TP_LANES(0, 3, 0, 0), TP_LANES(1, 3, 0, 0), TP_LANES(0, 1, 3, 0),
        TP_LANES(2, 3, 0, 0), TP_LANES(0, 2, 3, 0), TP_LANES(1, 2, 3, 0), TP_LANES(0, 1, 2, 3)};
    return orders[lane_bits];
}

#endif
