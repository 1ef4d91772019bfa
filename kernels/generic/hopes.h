/* Upper bounds on scores in the race. They only prune: sampler/race.c scores the survivors.
 *
 * A score is exponent - log2(E), and E is made of terms -ln(1 - u), each at least u. So lower
 * bounds on the uniforms u, and on the logarithm, give an upper bound on the score. */

/* Covers every rounding here: exponents are above -102, so each costs less than 2^-14. */
#define SIMD_HOPE_MARGIN 0x1p-8f

typedef struct noise_bits {
    words low, high;
} noise_bits;

SIMD_INLINE noise_bits noise_at(words indices, uint64_t key, uint32_t level) {
    words low = indices, high = w_set(level);
    TP_THREEFRY(w_, low, high, key);
    noise_bits bits = {low, high};
    return bits;
}

/* From the leading 31 bits; no uniform is below 2^-53. */
SIMD_INLINE floats uniform_floor(noise_bits bits) {
    return f_mul_add(f_convert(w_shift_right(bits.high, 1)), f_set(0x1p-31f), f_set(0x1p-53f));
}

/* A float's bits, read as a number, trace chords that lie below its log2. A block's maximum may be
 * above the top of the candidates, hence the limit of 0. */
SIMD_INLINE floats hopes_of(floats logits, tp_weighting weighting, floats times) {
    floats luck =
        f_mul_add(f_convert(w_bits_of(times)), f_set(-0x1p-23f), f_set(127 + SIMD_HOPE_MARGIN));
    return f_add(f_min(exponents_of(logits, weighting), f_set(0)), luck);
}

SIMD_KERNEL void block_hopes(tp_list blocks, tp_weighting weighting, tp_noise noise, float *hopes) {
    for (size_t i = 0; i < blocks.count; i += SIMD_LANES) {
        noise_bits bits = noise_at(w_load(blocks.ids + i), noise.key, noise.level);
        floats starts = f_mul(uniform_floor(bits), f_set(1.0f / TP_BLOCK));
        f_store(hopes + i, hopes_of(f_load(blocks.logits + i), weighting, starts));
    }
    store_padding(hopes + blocks.count);
    simd_leave();
}

SIMD_KERNEL void token_hopes(tp_list tokens, tp_weighting weighting, tp_noise noise, float *hopes) {
    for (size_t i = 0; i < tokens.count; i += SIMD_LANES) {
        words ids = w_load(tokens.ids + i);
        noise_bits block = noise_at(w_shift_right(ids, TP_BLOCK_BITS), noise.key, noise.level);
        noise_bits own = noise_at(ids, noise.key, noise.level + 1);
        lane_set leads = w_equal(w_and(w_xor(block.low, ids), w_set(TP_BLOCK - 1)), w_set(0));
        floats lags = f_choose(leads, f_set(0), uniform_floor(own));
        floats times = f_mul_add(uniform_floor(block), f_set(1.0f / TP_BLOCK), lags);
        f_store(hopes + i, hopes_of(f_load(tokens.logits + i), weighting, times));
    }
    store_padding(hopes + tokens.count);
    simd_leave();
}
