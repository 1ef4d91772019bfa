#include "sampler/numerics.h"

/* ln 2 in two parts. The first has 32 bits, so its product with an exponent is exact. */
#define TP_LN2_HIGH 0x1.62e42feep-1
#define TP_LN2_LOW 0x1.a39ef35793c76p-33

#define TP_DOUBLE_ONE ((uint64_t)1023 << 52)

#define TP_ADD_KEY(a, b) low += (a), high += (b);
#define TP_ROUND(turn) low += high, high = (high << (turn) | high >> (32 - (turn))) ^ low;

TP_HOT_DRAW uint64_t tp_threefry(uint64_t key, uint32_t low, uint32_t high) {
    TP_THREEFRY(TP_ADD_KEY, TP_ROUND, key);
    return (uint64_t)high << 32 | low;
}

static double double_of(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* a + b * x, never fused. */
TP_INLINE double line_at(double a, double b, double x) { return a + tp_product(b, x); }

/* x = m 2^e with m within a factor of sqrt(2) of 1, and ln m = 2 atanh(s) by its series. */
TP_HOT_DRAW double tp_log(double x) {
    TP_ASSERT(x >= DBL_MIN);
    const uint64_t root_half = 0x3fe6a09e667f3bcdu;
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits += TP_DOUBLE_ONE - root_half;
    double e = (double)((int)(bits >> 52) - 1023);
    double m = double_of((bits & (((uint64_t)1 << 52) - 1)) + root_half);

    double s = (m - 1) / (m + 1), z = s * s, z2 = z * z, z4 = z2 * z2;
    double low = line_at(line_at(2.0 / 3, 2.0 / 5, z), line_at(2.0 / 7, 2.0 / 9, z), z2);
    double high = line_at(line_at(2.0 / 11, 2.0 / 13, z), line_at(2.0 / 15, 2.0 / 17, z), z2);
    double series = line_at(low, line_at(high, line_at(2.0 / 19, 2.0 / 21, z), z4), z4);
    double log_m = line_at(s + s, s * z, series);
    return line_at(line_at(log_m, e, TP_LN2_LOW), e, TP_LN2_HIGH);
}

/* x = n ln 2 + r with |r| below 0.35, and e^r by its series. */
double tp_exp(double x) {
    static const double factorials[] = {
        6227020800, 479001600, 39916800, 3628800, 362880, 40320, 5040, 720, 120, 24, 6, 2, 1, 1};
    if (x < -700)
        return 0;
    int n = (int)line_at(-0.5, x, TP_LOG2E);
    double r = line_at(line_at(x, -n, TP_LN2_HIGH), -n, TP_LN2_LOW), sum = 0;
    TP_UNROLL
    for (size_t i = 0; i < TP_COUNT(factorials); i++)
        sum = line_at(1 / factorials[i], sum, r);
    return tp_product(sum, double_of((uint64_t)(n + 1023) << 52));
}

TP_HOT_DRAW float tp_threshold_from(double lowest) {
    if (lowest > -FLT_MIN && lowest < FLT_MIN)
        return lowest > 0 ? FLT_MIN : 0.0f;
    float nearest = tp_narrowed(tp_clamp(lowest, -FLT_MAX, FLT_MAX));
    return tp_float_at(tp_ordinal_of(nearest) + (nearest < lowest));
}

/* Halving the logits keeps their gaps finite. At extreme temperatures another power of two keeps
 * the gaps that matter, and the scale, among the normal floats. */
TP_HOT_DRAW tp_weighting tp_weighting_at(float top, double temperature) {
    double prescale = 0.5;
    if (!tp_is_ordinary_temperature(temperature))
        prescale = temperature > 1 ? 0x1p-64 : fabsf(top) < 0x1p-20f ? 0x1p64 : 0.5;
    tp_weighting weighting = {
        (float)prescale, (float)(top * -prescale),
        (float)tp_clamp(TP_LOG2E / (temperature * prescale), 0x1p-120, 0x1p100),
        tp_threshold_from(line_at(top, temperature, -70))}; /* e^-70 is just above 2^-101 */
    return weighting;
}
