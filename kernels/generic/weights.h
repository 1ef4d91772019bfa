/* From logits to weights, and sums of weights that depend on no order. */

/* Adding this rounds a small float to a whole number, which lands in the low bits. */
#define SIMD_ROUNDER 0x1.8p23f

/* The product with prescale is exact, so it does not matter whether it is fused. */
SIMD_INLINE floats gaps_of(floats logits, tp_weighting weighting) {
    return f_fma_relaxed(logits, f_set(weighting.prescale), f_set(weighting.offset));
}

SIMD_INLINE floats exponents_of(floats logits, tp_weighting weighting) {
    return f_product(gaps_of(logits, weighting), f_set(weighting.scale));
}

SIMD_INLINE lane_mask lanes_with_weight(floats logits, tp_weighting weighting) {
    return f_at_least(logits, f_set(tp_unflushed_threshold(weighting.threshold)));
}

/* An exponent as a whole number, in the low bits of `rounded`, and a rest from -0.5 to 0.5. */
typedef struct parts {
    floats rounded, rest;
} parts;

/* If `exact`, subtracting 1 makes the rest a multiple of 2^-23. Each step of the polynomial then
 * fits a double's 53 bits, so a CPU without FMA can round it just as one with. */
SIMD_INLINE parts split_exponents(floats logits, tp_weighting weighting, bool exact) {
    parts both;
    if (exact) {
        floats lowered = f_sub(exponents_of(logits, weighting), f_set(1));
        both.rounded = f_add(lowered, f_set(SIMD_ROUNDER + 1));
        both.rest = f_sub(lowered, f_sub(both.rounded, f_set(SIMD_ROUNDER + 1)));
    } else {
        floats gaps = gaps_of(logits, weighting), scale = f_set(weighting.scale);
        both.rounded = f_fma_relaxed(gaps, scale, f_set(SIMD_ROUNDER));
        both.rest = f_fma_relaxed(gaps, scale, f_sub(f_set(SIMD_ROUNDER), both.rounded));
    }
    return both;
}

/* The weights of `count` vectors of logits, at most a group. Exact ones are the same bits on every
 * CPU: they define the kept sets, and must never change. The polynomials are minimax fits of 2^x,
 * within 9e-8 and 2e-7. */
SIMD_INLINE void weigh(const float *logits, size_t count, tp_weighting weighting, bool exact,
                       floats *weights) {
    static const float exact_terms[] = {1.532647293e-4f,
                                        1.339080743e-3f,
                                        9.618505836e-3f,
                                        5.550359935e-2f,
                                        0.2402264774f,
                                        0.6931471825f,
                                        1};
    static const float fast_terms[] = {1.326940604e-3f, 9.671294130e-3f, 5.550711229e-2f,
                                       0.2402224690f,   0.6931470037f,   1};
    const float *terms = exact ? exact_terms : fast_terms;
    size_t degree = exact ? 6 : 5;
    parts splits[SIMD_GROUP];
    SIMD_EACH (k, count) {
        splits[k] = split_exponents(f_load(logits + k * SIMD_LANES), weighting, exact);
        weights[k] = f_set(terms[0]);
    }
    SIMD_EACH (t, degree) {
        SIMD_EACH (k, count) {
            floats x = splits[k].rest, term = f_set(terms[t + 1]);
            weights[k] =
                exact ? f_fma_exact(weights[k], x, term) : f_fma_relaxed(weights[k], x, term);
            SIMD_IN_ORDER(weights[k]);
        }
    }
    SIMD_EACH (k, count) {
        words scaled = w_add(w_bits_of(weights[k]), w_shift_left(w_bits_of(splits[k].rounded), 23));
        weights[k] = f_maskz(lanes_with_weight(f_load(logits + k * SIMD_LANES), weighting),
                             f_from_bits(scaled));
    }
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
typedef struct accumulator {
    words coarse, fine;
    uint32_t terms;
} accumulator;

SIMD_INLINE accumulator accumulator_start(void) {
    accumulator lanes = {w_set(0), w_set(0), 0};
    return lanes;
}

/* `values` are from 0 to 1. */
SIMD_INLINE void accumulator_add(accumulator *lanes, floats values) {
    floats coarse = f_add(values, f_set(SIMD_COARSE_BIAS));
    floats remainder = f_sub(values, f_sub(coarse, f_set(SIMD_COARSE_BIAS)));
    lanes->coarse = w_add(lanes->coarse, w_bits_of(coarse));
    lanes->fine = w_add(lanes->fine, w_bits_of(f_add(remainder, f_set(SIMD_FINE_BIAS))));
    lanes->terms++;
}

SIMD_KERNEL TP_NOINLINE void add_unbiased(const accumulator *lanes, fixed_point *total) {
    uint32_t terms = lanes->terms;
    total->coarse += w_sum(w_add(lanes->coarse, w_set(0u - terms * tp_bits_of(SIMD_COARSE_BIAS))));
    total->fine += w_sum(w_add(lanes->fine, w_set(0u - terms * tp_bits_of(SIMD_FINE_BIAS))));
}

/* Empties the lanes into `total`. The copy lets the lanes themselves stay in registers. */
SIMD_INLINE void accumulator_carry(accumulator *lanes, fixed_point *total) {
    const accumulator copy = *lanes;
    add_unbiased(&copy, total);
    *lanes = accumulator_start();
}

/* Makes room for a block's terms. */
SIMD_INLINE void accumulator_reserve(accumulator *lanes, fixed_point *total) {
    if (lanes->terms > 255 - TP_BLOCK / SIMD_LANES)
        accumulator_carry(lanes, total);
}
