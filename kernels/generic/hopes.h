/* Upper bounds on scores in the race. They only prune: sampler/race.c scores the survivors.
 *
 * A score is exponent - log2(E), and E is made of terms -ln(1 - u), each at least u. So lower
 * bounds on the uniforms u, and on the logarithm, give an upper bound on the score. */

/* Covers every rounding here: exponents are above -102, so each costs less than 2^-14. */
#define SIMD_HOPE_MARGIN 0x1p-8f

#define SIMD_ADD_KEY(a, b)                                                                         \
    SIMD_EACH (k, SIMD_BUNDLE) {                                                                   \
        low[k] = w_add(low[k], w_set(a));                                                          \
        high[k] = w_add(high[k], w_set(b));                                                        \
    }
#define SIMD_ROUND(turn)                                                                           \
    SIMD_EACH (k, SIMD_BUNDLE) {                                                                   \
        low[k] = w_add(low[k], high[k]);                                                           \
        high[k] = w_xor(w_rotate(high[k], turn), low[k]);                                          \
        SIMD_IN_ORDER(high[k]);                                                                    \
    }

/* A bundle of counters becomes their noise. */
SIMD_INLINE void encrypt_bundle(words *low, words *high, uint64_t key) {
    TP_THREEFRY(SIMD_ADD_KEY, SIMD_ROUND, key);
}

/* From the leading 31 bits; no uniform is below 2^-53. */
SIMD_INLINE floats uniform_floor(words high) {
    return f_mul_add(f_convert(w_shift_right(high, 1)), f_set(0x1p-31f), f_set(0x1p-53f));
}

/* A float's bits, read as a number, trace chords that lie below its log2. A block's maximum may be
 * above the top of the candidates, hence the limit of 0. */
SIMD_INLINE floats hopes_of(floats logits, tp_weighting weighting, floats times) {
    floats luck =
        f_mul_add(f_convert(w_bits_of(times)), f_set(-0x1p-23f), f_set(127 + SIMD_HOPE_MARGIN));
    return f_add(f_min(exponents_of(logits, weighting), f_set(0)), luck);
}

SIMD_KERNEL void block_hopes(tp_list blocks, tp_weighting weighting, tp_noise noise, float *hopes) {
    for (size_t i = 0; i < blocks.count; i += SIMD_BUNDLE_LANES) {
        words low[SIMD_BUNDLE], high[SIMD_BUNDLE];
        SIMD_EACH (k, SIMD_BUNDLE) {
            low[k] = w_load(blocks.ids + i + k * SIMD_LANES);
            high[k] = w_set(noise.level);
        }
        encrypt_bundle(low, high, noise.key);
        SIMD_EACH (k, SIMD_BUNDLE) {
            size_t at = i + k * SIMD_LANES;
            floats starts = f_mul(uniform_floor(high[k]), f_set(1.0f / TP_BLOCK));
            f_store(hopes + at, hopes_of(f_load(blocks.logits + at), weighting, starts));
        }
    }
    store_padding(hopes + blocks.count);
    simd_leave();
}

/* Two vectors of tokens at a time, each with its blocks' noise at 2k and its own at 2k + 1. */
SIMD_KERNEL void token_hopes(tp_list tokens, tp_weighting weighting, tp_noise noise, float *hopes) {
    for (size_t i = 0; i < tokens.count; i += 2 * SIMD_LANES) {
        words low[SIMD_BUNDLE], high[SIMD_BUNDLE];
        SIMD_EACH (k, 2) {
            low[2 * k + 1] = w_load(tokens.ids + i + k * SIMD_LANES);
            low[2 * k] = w_shift_right(low[2 * k + 1], TP_BLOCK_BITS);
            high[2 * k] = w_set(noise.level);
            high[2 * k + 1] = w_set(noise.level + 1);
        }
        encrypt_bundle(low, high, noise.key);
        SIMD_EACH (k, 2) {
            size_t at = i + k * SIMD_LANES;
            words apart = w_and(w_xor(low[2 * k], w_load(tokens.ids + at)), w_set(TP_BLOCK - 1));
            floats lags = f_only(w_above(apart, w_set(0)), uniform_floor(high[2 * k + 1]));
            floats times = f_mul_add(uniform_floor(high[2 * k]), f_set(1.0f / TP_BLOCK), lags);
            f_store(hopes + at, hopes_of(f_load(tokens.logits + at), weighting, times));
        }
    }
    store_padding(hopes + tokens.count);
    simd_leave();
}
