/* Upper bounds on Gumbel-max scores. They only prune: sampler/draw/gumbel.c scores the survivors.
 *
 * A score is exponent - log2(E), and E is made of terms -ln(1 - u), each at least u. So lower
 * bounds on the uniforms u, and on the logarithm, give an upper bound on the score. */

/* Covers every rounding here: exponents are above -102, so each costs less than 2^-14. */
#define SIMD_SCORE_MARGIN 0x1p-8f

#define SIMD_ADD_KEY(a, b)                                                                         \
    SIMD_EACH (k, SIMD_GROUP) {                                                                    \
        low[k] = w_add(low[k], w_set(a));                                                          \
        high[k] = w_add(high[k], w_set(b));                                                        \
    }
#define SIMD_ROUND(turn)                                                                           \
    SIMD_EACH (k, SIMD_GROUP) {                                                                    \
        low[k] = w_add(low[k], high[k]);                                                           \
        high[k] = w_xor(w_rotate(high[k], turn), low[k]);                                          \
        SIMD_IN_ORDER(high[k]);                                                                    \
    }

/* A group of counters becomes their noise. */
SIMD_INLINE void encrypt_group(words *low, words *high, uint64_t key) {
    TP_THREEFRY(SIMD_ADD_KEY, SIMD_ROUND, key);
}

/* From the leading 31 bits; no uniform is below 2^-53. */
SIMD_INLINE floats uniform_lower_bound(words high) {
    return f_fma_relaxed(f_convert(w_shift_right(high, 1)), f_set(0x1p-31f), f_set(0x1p-53f));
}

/* A float's bits, read as a number, trace chords that lie below its log2. A block's maximum may be
 * above the top of the candidates, hence the limit of 0. */
SIMD_INLINE floats score_bounds_of(floats logits, tp_weighting weighting, floats variates) {
    floats gumbel = f_fma_relaxed(f_convert(w_bits_of(variates)), f_set(-0x1p-23f),
                                  f_set(127 + SIMD_SCORE_MARGIN));
    return f_add(f_min(exponents_of(logits, weighting), f_set(0)), gumbel);
}

SIMD_KERNEL SIMD_HOT_DRAW void bound_block_scores(tp_list blocks, tp_weighting weighting,
                                                  tp_noise noise, float *bounds) {
    for (size_t i = 0; i < blocks.count; i += SIMD_GROUP_LANES) {
        words low[SIMD_GROUP], high[SIMD_GROUP];
        SIMD_EACH (k, SIMD_GROUP) {
            low[k] = w_load(blocks.ids + i + k * SIMD_LANES);
            high[k] = w_set(noise.level);
        }
        encrypt_group(low, high, noise.key);
        SIMD_EACH (k, SIMD_GROUP) {
            size_t at = i + k * SIMD_LANES;
            floats minima = f_mul(uniform_lower_bound(high[k]), f_set(1.0f / TP_BLOCK));
            f_store(bounds + at, score_bounds_of(f_load(blocks.logits + at), weighting, minima));
        }
    }
    store_padding(bounds + blocks.count);
    simd_leave();
}

/* Two vectors of tokens at a time, each with its blocks' noise at 2k and its own at 2k + 1. */
SIMD_KERNEL SIMD_HOT_DRAW void bound_token_scores(tp_list tokens, tp_weighting weighting,
                                                  tp_noise noise, float *bounds) {
    for (size_t i = 0; i < tokens.count; i += 2 * SIMD_LANES) {
        words low[SIMD_GROUP], high[SIMD_GROUP];
        SIMD_EACH (k, 2) {
            low[2 * k + 1] = w_load(tokens.ids + i + k * SIMD_LANES);
            low[2 * k] = w_shift_right(low[2 * k + 1], TP_BLOCK_BITS);
            high[2 * k] = w_set(noise.level);
            high[2 * k + 1] = w_set(noise.level + 1);
        }
        encrypt_group(low, high, noise.key);
        SIMD_EACH (k, 2) {
            size_t at = i + k * SIMD_LANES;
            words apart = w_and(w_xor(low[2 * k], w_load(tokens.ids + at)), w_set(TP_BLOCK - 1));
            floats excesses =
                f_maskz(w_above(apart, w_set(0)), uniform_lower_bound(high[2 * k + 1]));
            floats variates =
                f_fma_relaxed(uniform_lower_bound(high[2 * k]), f_set(1.0f / TP_BLOCK), excesses);
            f_store(bounds + at, score_bounds_of(f_load(tokens.logits + at), weighting, variates));
        }
    }
    store_padding(bounds + tokens.count);
    simd_leave();
}
