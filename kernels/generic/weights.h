/* From logits to weights, and sums of weights that depend on no order. */

/* Adding this rounds a small float to a whole number, which lands in the low bits. */
#define SIMD_ROUNDER 0x1.8p23f

/* The product with prescale is exact, so it does not matter whether it is fused. */
SIMD_INLINE floats exponents_of(floats logits, tp_weighting weighting) {
    floats gaps = f_mul_add(logits, f_set(weighting.prescale), f_set(weighting.offset));
    return f_product(gaps, f_set(weighting.scale));
}

SIMD_INLINE lane_set lanes_with_weight(floats logits, tp_weighting weighting) {
    return f_at_least(logits, f_set(tp_unflushed_floor(weighting.floor)));
}

/* value * 2^n, where `rounded` is n + SIMD_ROUNDER. */
SIMD_INLINE floats scale_by_power(floats value, floats rounded) {
    return f_from_bits(w_add(w_bits_of(value), w_shift_left(w_bits_of(rounded), 23)));
}

/* 2^exponent from -126 to 0, within 2e-7. Every operation rounds once, so these are the same bits
 * on every CPU: they define the kept sets, and must never change. */
SIMD_INLINE floats exact_exp2(floats exponents) {
    floats rounded = f_add(exponents, f_set(SIMD_ROUNDER));
    floats x = f_sub(exponents, f_sub(rounded, f_set(SIMD_ROUNDER))); /* -0.5 to 0.5 */
    floats sum = f_add(f_product(f_set(1.532647293e-4f), x), f_set(1.339080743e-3f));
    sum = f_add(f_product(sum, x), f_set(9.618505836e-3f));
    sum = f_add(f_product(sum, x), f_set(5.550359935e-2f));
    sum = f_add(f_product(sum, x), f_set(0.2402264774f));
    sum = f_add(f_product(sum, x), f_set(0.6931471825f));
    return scale_by_power(f_add(f_product(sum, x), f_set(1)), rounded);
}

/* The same in half the operations, within 3e-7, for results that may differ between CPUs. */
SIMD_INLINE floats quick_exp2(floats exponents) {
    floats rounded = f_add(exponents, f_set(SIMD_ROUNDER));
    floats x = f_sub(exponents, f_sub(rounded, f_set(SIMD_ROUNDER)));
    floats sum = f_mul_add(f_set(1.326940604e-3f), x, f_set(9.671294130e-3f));
    sum = f_mul_add(sum, x, f_set(5.550711229e-2f));
    sum = f_mul_add(sum, x, f_set(0.2402224690f));
    sum = f_mul_add(sum, x, f_set(0.6931470037f));
    return scale_by_power(f_mul_add(sum, x, f_set(1)), rounded);
}

SIMD_INLINE floats exact_weights(floats logits, tp_weighting weighting) {
    floats weights = exact_exp2(exponents_of(logits, weighting));
    return f_only(lanes_with_weight(logits, weighting), weights);
}

/* A sum in integers: whole units of 2^-23, and the remainders in units of 2^-46. */
typedef struct fixed_point {
    int64_t coarse, fine;
} fixed_point;

SIMD_INLINE fixed_point fixed_add(fixed_point a, fixed_point b) {
    fixed_point sum = {a.coarse + b.coarse, a.fine + b.fine};
    return sum;
}

/* Both products are exact. */
SIMD_INLINE double fixed_value(fixed_point a) {
    return (double)a.coarse * 0x1p-23 + (double)a.fine * 0x1p-46;
}

/* Adding one of these to a value leaves the value's units in the low bits of the sum. */
#define SIMD_COARSE_BIAS 1.0f
#define SIMD_FINE_BIAS 0x1.8p-23f

/* Lanes of fixed_point, biases included. They overflow past 255 terms. */
typedef struct tally {
    words coarse, fine;
    uint32_t terms;
} tally;

SIMD_INLINE tally tally_start(void) {
    tally lanes = {w_set(0), w_set(0), 0};
    return lanes;
}

/* `values` are from 0 to 1. */
SIMD_INLINE void tally_add(tally *lanes, floats values) {
    floats coarse = f_add(values, f_set(SIMD_COARSE_BIAS));
    floats remainder = f_sub(values, f_sub(coarse, f_set(SIMD_COARSE_BIAS)));
    lanes->coarse = w_add(lanes->coarse, w_bits_of(coarse));
    lanes->fine = w_add(lanes->fine, w_bits_of(f_add(remainder, f_set(SIMD_FINE_BIAS))));
    lanes->terms++;
}

SIMD_INLINE int64_t sum_unbiased(words biased, uint32_t terms, float bias) {
    int32_t lanes[SIMD_LANES];
    f_store(lanes, f_from_bits(w_add(biased, w_set(0u - terms * tp_bits_of(bias)))));
    int64_t sum = 0;
    for (size_t i = 0; i < SIMD_LANES; i++)
        sum += lanes[i];
    return sum;
}

/* Empties the lanes into `total`. */
SIMD_INLINE void tally_carry(tally *lanes, fixed_point *total) {
    total->coarse += sum_unbiased(lanes->coarse, lanes->terms, SIMD_COARSE_BIAS);
    total->fine += sum_unbiased(lanes->fine, lanes->terms, SIMD_FINE_BIAS);
    *lanes = tally_start();
}

/* Makes room for a block's terms. */
SIMD_INLINE void tally_reserve(tally *lanes, fixed_point *total) {
    if (lanes->terms > 255 - TP_BLOCK / SIMD_LANES)
        tally_carry(lanes, total);
}
