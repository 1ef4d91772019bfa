/* Arithmetic in double that gives the same bits on every CPU, which libm's does not. */
#ifndef TOKPICK_SAMPLER_NUMERICS_H
#define TOKPICK_SAMPLER_NUMERICS_H

#include "kernels/kernels.h"

/* A total or a probability within one part in 2^22 of its threshold has reached it. */
#define TP_BOUNDARY_TOLERANCE 0x1p-22

/* By their bits, which no compiler flag or flush-to-zero mode can hide. */
TP_INLINE uint64_t tp_magnitude_bits(const double *value) {
    uint64_t bits;
    memcpy(&bits, value, sizeof bits);
    return bits << 1 >> 1;
}

TP_INLINE bool tp_is_number(const double *value) {
    return tp_magnitude_bits(value) <= (uint64_t)0x7ff << 52;
}

TP_INLINE bool tp_is_finite_double(const double *value) {
    return tp_magnitude_bits(value) < (uint64_t)0x7ff << 52;
}

/* The cipher of kernels/threefry.h on one counter. */
TP_INTERNAL uint64_t tp_threefry(uint64_t key, uint32_t low, uint32_t high);

/* For a normal x above 0. Within 2 ULP. */
TP_INTERNAL double tp_log(double x);

/* For x of 0 or less; 0 below -700. Within 2 ULP. */
TP_INTERNAL double tp_exp(double x);

/* The lowest flushed float that is at least `lowest`, and at least -FLT_MAX. */
TP_INTERNAL float tp_threshold_from(double lowest);

/* Weights at a temperature from tp_usable_temperature. */
TP_INTERNAL tp_weighting tp_weighting_at(float top, double temperature);

/* Logits differ by 1e-45 to 1e39, so no temperature beyond these acts differently from them. */
TP_INLINE double tp_usable_temperature(double temperature) {
    return tp_clamp(temperature, 1e-100, 1e100);
}

/* Outside this range a weighting rescales the logits, and its exponents serve only as weights. */
TP_INLINE bool tp_is_ordinary_temperature(double temperature) {
    return temperature >= 0x1p-40 && temperature <= 0x1p40;
}

#endif
