/* Sums over the tokens of a view. */

SIMD_INLINE double sum_weights(const tp_view *view, tp_weighting weighting, bool times_surprisal) {
    const tp_source source = view->source;
    fixed_point total = {0, 0};
    accumulator lanes = accumulator_start();
    for (size_t v = 0; v < view->block_count; v++) {
        float buffer[TP_BLOCK];
        size_t block = block_in_view(view, v), length = block_length(&source, block);
        const float *logits = load_block(&source, block, buffer);
        accumulator_reserve(&lanes, &total);
        for (size_t i = 0; i < length; i += SIMD_GROUP_LANES) {
            floats terms[SIMD_GROUP];
            weigh(logits + i, SIMD_GROUP, weighting, true, terms);
            SIMD_EACH (k, SIMD_GROUP) {
                if (times_surprisal) { /* x 2^-x is at most 0.54; the limit avoids 0 * inf */
                    floats exponents = exponents_of(f_load(logits + i + k * SIMD_LANES), weighting);
                    terms[k] = f_product(terms[k], f_min(f_sub(f_set(0), exponents), f_set(128)));
                }
                accumulator_add(&lanes, terms[k]);
            }
        }
    }
    accumulator_carry(&lanes, &total);
    simd_leave();
    return fixed_value(total);
}

SIMD_KERNEL double sum_mass(const tp_view *view, tp_weighting weighting) {
    return sum_weights(view, weighting, false);
}

SIMD_KERNEL double sum_surprisal(const tp_view *view, tp_weighting weighting) {
    return sum_weights(view, weighting, true);
}

/* Schraudolph's exp: writing an exponent straight into a float's bits joins the powers of two by
 * chords, which lie above 2^x by at most 6.15%. */
SIMD_INLINE floats approximate_weights(floats logits, tp_weighting weighting) {
    floats gaps = gaps_of(logits, weighting);
    floats bits = f_fma_relaxed(gaps, f_set(weighting.scale * 0x1p23f), f_set(127 * 0x1p23f));
    return f_from_bits(w_truncate(f_maskz(lanes_with_weight(logits, weighting), bits)));
}

SIMD_KERNEL double approximate_mass(const tp_view *view, tp_weighting weighting) {
    const tp_source source = view->source;
    doubles total = d_set(0);
    /* A lane adds at most 8 * 128 terms in float, and so is off by at most 6.2e-5. */
    for (size_t v = 0; v < view->block_count;) {
        floats sum = f_set(0);
        for (size_t end = tp_min_size(v + 8, view->block_count); v < end; v++) {
            float buffer[TP_BLOCK];
            size_t block = block_in_view(view, v), length = block_length(&source, block);
            const float *logits = load_block(&source, block, buffer);
            for (size_t i = 0; i < length; i += SIMD_GROUP_LANES) {
                floats some = approximate_weights(f_load(logits + i), weighting);
                TP_UNROLL
                for (size_t j = SIMD_LANES; j < SIMD_GROUP_LANES; j += SIMD_LANES)
                    some = f_add(some, approximate_weights(f_load(logits + i + j), weighting));
                sum = f_add(sum, some);
            }
        }
        total = d_accumulate(total, sum);
    }
    double mass = d_sum(total);
    simd_leave();
    return mass;
}

/* Token t goes to partial sum t % 16 whatever the vector's width, which fixes every rounding. */
#define SIMD_PARTIAL_SUMS 16
#define SIMD_PARTIAL_VECTORS (SIMD_PARTIAL_SUMS / SIMD_DOUBLE_LANES)

SIMD_INLINE double join_partial_sums(const doubles *partial) {
    double lanes[SIMD_PARTIAL_SUMS], sum = 0;
    for (size_t j = 0; j < SIMD_PARTIAL_VECTORS; j++)
        d_store(lanes + j * SIMD_DOUBLE_LANES, partial[j]);
    for (size_t i = 0; i < SIMD_PARTIAL_SUMS; i++)
        sum += lanes[i];
    return sum;
}

SIMD_KERNEL tp_moments sum_moments(const tp_source *source, float top, float masked) {
    doubles sums[SIMD_PARTIAL_VECTORS], squares[SIMD_PARTIAL_VECTORS];
    for (size_t j = 0; j < SIMD_PARTIAL_VECTORS; j++)
        sums[j] = squares[j] = d_set(0);
    size_t count = 0;
    for (size_t block = 0; block < tp_block_count(source->length); block++) {
        float buffer[TP_BLOCK];
        size_t length = block_length(source, block);
        const float *logits = load_block(source, block, buffer);
        for (size_t i = 0; i < TP_BLOCK; i += SIMD_LANES) {
            floats some = f_load(logits + i);
            lane_mask present = f_above(some, f_set(masked));
            count += lanes_count(present);
            f_store(buffer + i, f_select(present, f_flush(some), f_set(top)));
        }
        for (size_t i = 0; i < length; i += SIMD_PARTIAL_SUMS) {
            SIMD_EACH (j, SIMD_PARTIAL_VECTORS) {
                doubles gap = d_add(d_load_floats(buffer + i + j * SIMD_DOUBLE_LANES), d_set(-top));
                doubles square = d_mul(gap, gap);
                TP_OPAQUE(square);
                sums[j] = d_add(sums[j], gap);
                squares[j] = d_add(squares[j], square);
            }
        }
    }
    tp_moments moments = {(double)count, join_partial_sums(sums), join_partial_sums(squares)};
    simd_leave();
    return moments;
}
