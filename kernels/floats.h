/* Floats by their bits, so that no answer depends on the host's flush-to-zero mode.
 * A logit is "flushed" once -0 and the subnormals have become 0. */
#ifndef TOKPICK_KERNELS_FLOATS_H
#define TOKPICK_KERNELS_FLOATS_H

#include "kernels/base.h"

#define TP_SIGN 0x80000000u
#define TP_EXPONENT 0x7f800000u
#define TP_FRACTION 0x007fffffu

#define TP_LN2 0.6931471805599453
#define TP_LOG2E 1.4426950408889634

TP_INLINE uint32_t tp_bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

TP_INLINE float tp_float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

TP_INLINE bool tp_is_nan(float value) { return (tp_bits_of(value) & ~TP_SIGN) > TP_EXPONENT; }

TP_INLINE bool tp_is_finite(float value) { return (~tp_bits_of(value) & TP_EXPONENT) != 0; }

TP_INLINE float tp_flush(float value) { return tp_bits_of(value) & TP_EXPONENT ? value : 0.0f; }

/* What to compare logits that are not flushed with, to find those of at least `threshold`. */
TP_INLINE float tp_unflushed_threshold(float threshold) {
    return tp_bits_of(threshold) & TP_EXPONENT ? threshold : tp_float_of(TP_SIGN | TP_FRACTION);
}

/* Numbers the flushed floats in ascending order, without gaps; 0 is 0. */
TP_INLINE int32_t tp_ordinal_of(float value) {
    uint32_t bits = tp_bits_of(value);
    int32_t magnitude = bits & TP_EXPONENT ? (int32_t)((bits & ~TP_SIGN) - TP_FRACTION) : 0;
    return bits & TP_SIGN ? -magnitude : magnitude;
}

TP_INLINE float tp_float_at(int32_t ordinal) {
    if (ordinal < 0)
        return tp_float_of(TP_SIGN | ((uint32_t)-ordinal + TP_FRACTION));
    return ordinal ? tp_float_of((uint32_t)ordinal + TP_FRACTION) : 0.0f;
}

/* The next flushed float above one that is below +inf. */
TP_INLINE float tp_float_above(float value) { return tp_float_at(tp_ordinal_of(value) + 1); }

TP_INLINE float tp_max_float(float a, float b) { return a > b ? a : b; }

TP_INLINE double tp_clamp(double value, double lowest, double highest) {
    value = value > lowest ? value : lowest;
    return value < highest ? value : highest;
}

TP_INLINE float tp_widen_f16(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7fffu;
    if (magnitude - 0x0400 < 0x7800) /* normal: move the exponent's bias from 15 to 127 */
        return tp_float_of(sign | ((magnitude << 13) + (112u << 23)));
    if (magnitude >= 0x7c00)
        return tp_float_of(sign | TP_EXPONENT | magnitude << 13);
    return tp_float_of(sign | tp_bits_of((float)magnitude * 0x1p-24f));
}

#endif
