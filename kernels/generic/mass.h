/* Sums over the tokens of a view. */

SIMD_INLINE tp_sums sum_weights(const tp_view *view, tp_weighting weighting, bool with_surprisal) {
    const tp_source source = view->source;
    fixed_point mass = {0, 0}, surprisal = {0, 0};
    accumulator mass_lanes = accumulator_start(), surprisal_lanes = accumulator_start();
    for (size_t v = 0; v < view->block_count; v++) {
        float buffer[TP_BLOCK];
        size_t block = block_in_view(view, v), length = block_length(&source, block);
        const float *logits = load_block(&source, block, buffer);
        accumulator_reserve(&mass_lanes, &mass);
        accumulator_reserve(&surprisal_lanes, &surprisal);
        for (size_t i = 0; i < length; i += SIMD_GROUP_LANES) {
            floats weights[SIMD_GROUP];
            weigh(logits + i, SIMD_GROUP, weighting, true, weights);
            SIMD_EACH (k, SIMD_GROUP) {
                accumulator_add(&mass_lanes, weights[k]);
                if (with_surprisal) { /* x 2^-x is at most 0.54; the limit avoids 0 * inf */
                    floats exponents = exponents_of(f_load(logits + i + k * SIMD_LANES), weighting);
                    floats bits = f_min(f_sub(f_set(0), exponents), f_set(128));
                    accumulator_add(&surprisal_lanes, f_product(weights[k], bits));
                }
            }
        }
    }
    accumulator_carry(&mass_lanes, &mass);
    accumulator_carry(&surprisal_lanes, &surprisal);
    simd_leave();
    tp_sums sums = {fixed_value(mass), fixed_value(surprisal)};
    return sums;
}

SIMD_KERNEL double sum_mass(const tp_view *view, tp_weighting weighting) {
    return sum_weights(view, weighting, false).mass;
}

SIMD_KERNEL tp_sums sum_surprisal(const tp_view *view, tp_weighting weighting) {
    return sum_weights(view, weighting, true);
}

/* Schraudolph's exp: writing an exponent straight into a float's bits joins the powers of two by
 * chords, which lie above 2^x by at most 6.15%. */
SIMD_INLINE floats approximate_weights(floats logits, tp_weighting weighting) {
    floats gaps = gaps_of(logits, weighting);
    floats bits = f_fma_relaxed(gaps, f_set(weighting.scale * 0x1p23f), f_set(127 * 0x1p23f));
    return f_from_bits(w_truncate(f_maskz(lanes_with_weight(logits, weighting), bits)));
}

/* A block's weights, added to those that reach their `thresholds` and to the rest. */
SIMD_INLINE void add_approximate_weights(const float *logits, size_t length, tp_weighting weighting,
                                         const float *thresholds, floats *above, floats *rest) {
    for (size_t i = 0; i < length; i += SIMD_GROUP_LANES) {
        floats high[SIMD_GROUP], low[SIMD_GROUP];
        SIMD_EACH (k, SIMD_GROUP) {
            floats some = f_load(logits + i + k * SIMD_LANES);
            low[k] = approximate_weights(some, weighting);
            if (thresholds) {
                high[k] =
                    f_maskz(f_at_least(some, f_load(thresholds + i + k * SIMD_LANES)), low[k]);
                low[k] = f_from_bits(w_xor(w_bits_of(low[k]), w_bits_of(high[k])));
            }
        }
        *rest = f_add(*rest, group_sum(low));
        if (thresholds)
            *above = f_add(*above, group_sum(high));
    }
}

/* A tie ranks above `key` if its id is lower. So the thresholds are a block's worth that let ties
 * pass and a block's worth that do not, and each block reads the window that its place gives it. */
SIMD_KERNEL tp_split_mass approximate_mass(const tp_view *view, tp_weighting weighting,
                                           const tp_rank_key *key) {
    const tp_source source = view->source;
    float thresholds[2 * TP_BLOCK];
    if (key) {
        floats with_ties = f_set(tp_unflushed_threshold(key->logit));
        floats without = f_set(tp_unflushed_threshold(tp_float_above(key->logit)));
        for (size_t i = 0; i < TP_BLOCK; i += SIMD_LANES) {
            f_store(thresholds + i, with_ties);
            f_store(thresholds + TP_BLOCK + i, without);
        }
    }
    doubles all_above = d_set(0), all_rest = d_set(0);
    /* A lane adds at most 8 * 128 terms in float, and so is off by at most 6.2e-5. */
    for (size_t v = 0; v < view->block_count;) {
        floats above = f_set(0), rest = f_set(0);
        for (size_t end = tp_min_size(v + 8, view->block_count); v < end; v++) {
            float buffer[TP_BLOCK];
            size_t block = block_in_view(view, v), length = block_length(&source, block);
            const float *logits = load_block(&source, block, buffer);
            if (key) {
                size_t past =
                    tp_max_size((block + 1) * TP_BLOCK, (size_t)key->id) - (size_t)key->id;
                add_approximate_weights(logits, length, weighting,
                                        thresholds + tp_min_size(past, TP_BLOCK), &above, &rest);
            } else {
                add_approximate_weights(logits, length, weighting, NULL, &above, &rest);
            }
        }
        all_above = d_accumulate(all_above, above);
        all_rest = d_accumulate(all_rest, rest);
    }
    tp_split_mass mass = {d_sum(all_above), d_sum(all_rest)};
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

/* A minimax fit of 2^(1 - x) from 1 to 2, within 3.4e-6. It is scaled to begin with x^4, which
 * turns a product into a sum, and so its value at 1 is the unit of a fast mass. */
#define SIMD_FAST_TERMS                                                                            \
    { -11.790456f, 64.421196f, -198.91632f, 291.65784f }
#define SIMD_FAST_UNIT 146.37225341796875 /* in full: s390x does not round a float literal */

/* Adds a group of fast weights to the partial sums of a block and, unless `surprisals` is NULL,
 * their products with their depths to those.
 *
 * A token's depth below the top, in bits, is rounded as its exact exponent is, and then held as an
 * integer with 23 bits of fraction. Those are a float's fields. Setting the exponent's bits leaves
 * 1 + the fraction, and the bits that this changes are those of 2^-(the whole part). Scaling by a
 * power of two is exact, so it does not matter whether the last step is fused. */
SIMD_INLINE void add_fast_weights(const float *logits, size_t first, tp_weighting weighting,
                                  floats *sums, floats *surprisals) {
    static const float terms[] = SIMD_FAST_TERMS;
    floats top = f_set(-weighting.offset / weighting.prescale);
    floats scale = f_set(weighting.scale * weighting.prescale * 0x1p23f);
    floats depths[SIMD_GROUP], fractions[SIMD_GROUP], powers[SIMD_GROUP], weights[SIMD_GROUP];
    SIMD_EACH (k, SIMD_GROUP) {
        floats gaps = f_sub(top, f_load(logits + first + k * SIMD_LANES));
        depths[k] = f_min(f_mul(gaps, scale), f_set(100 * 0x1p23f));
        words fields = w_truncate(depths[k]), from_one = w_or(fields, w_set(tp_bits_of(1)));
        fractions[k] = f_from_bits(from_one);
        powers[k] = f_from_bits(w_xor(fields, from_one));
        weights[k] = f_add(fractions[k], f_set(terms[0]));
    }
    SIMD_EACH (t, TP_COUNT(terms) - 1) {
        SIMD_EACH (k, SIMD_GROUP) {
            weights[k] = f_fma_exact(weights[k], fractions[k], f_set(terms[t + 1]));
            if (!surprisals) /* with which a group in step does not fit AVX2's registers */
                SIMD_IN_ORDER(weights[k]);
        }
    }
    size_t offset = SIMD_GROUP_LANES < SIMD_PARTIAL_SUMS ? first : 0; /* a constant, in vectors */
    SIMD_EACH (k, SIMD_GROUP) {
        size_t j = (offset / SIMD_LANES + k) % (SIMD_PARTIAL_SUMS / SIMD_LANES);
        if (surprisals)
            surprisals[j] = f_fma_relaxed(f_mul(weights[k], depths[k]), powers[k], surprisals[j]);
        sums[j] = f_fma_relaxed(weights[k], powers[k], sums[j]);
    }
}

/* Empties the partial sums into `totals`. */
SIMD_INLINE void carry_partial_sums(doubles *totals, floats *sums) {
    float lanes[SIMD_PARTIAL_SUMS];
    SIMD_EACH_VECTOR (j, SIMD_PARTIAL_SUMS / SIMD_LANES) {
        f_store(lanes + j * SIMD_LANES, sums[j]);
        sums[j] = f_set(0);
    }
    SIMD_EACH_VECTOR (j, SIMD_PARTIAL_VECTORS)
        totals[j] = d_add(totals[j], d_load_floats(lanes + j * SIMD_DOUBLE_LANES));
}

/* The view is of a whole row, whose blocks can be read to their ends. A float sums 8 weights, or 32
 * surprisals, whose error of 2e-6 an entropy can afford. */
SIMD_INLINE tp_sums sum_fast_view(const tp_view *view, tp_weighting weighting,
                                  bool with_surprisal) {
    const tp_source source = view->source;
    doubles mass[SIMD_PARTIAL_VECTORS], surprisal[SIMD_PARTIAL_VECTORS];
    floats sums[SIMD_PARTIAL_SUMS / SIMD_LANES], surprisals[SIMD_PARTIAL_SUMS / SIMD_LANES];
    SIMD_EACH_VECTOR (j, SIMD_PARTIAL_VECTORS)
        mass[j] = surprisal[j] = d_set(0);
    SIMD_EACH_VECTOR (j, SIMD_PARTIAL_SUMS / SIMD_LANES)
        sums[j] = surprisals[j] = f_set(0);
    for (size_t v = 0; v < view->block_count; v++) {
        float buffer[TP_BLOCK];
        const float *logits = load_block(&source, block_in_view(view, v), buffer);
        for (size_t i = 0; i < TP_BLOCK; i += SIMD_GROUP_LANES)
            add_fast_weights(logits, i, weighting, sums, with_surprisal ? surprisals : NULL);
        carry_partial_sums(mass, sums);
        if (with_surprisal && (v % 4 == 3 || v + 1 == view->block_count))
            carry_partial_sums(surprisal, surprisals);
    }
    tp_sums totals = {join_partial_sums(mass) / SIMD_FAST_UNIT, 0};
    if (with_surprisal)
        totals.surprisal = join_partial_sums(surprisal) / (SIMD_FAST_UNIT * 0x1p23);
    simd_leave();
    return totals;
}

SIMD_KERNEL double sum_fast_mass(const tp_view *view, tp_weighting weighting) {
    return sum_fast_view(view, weighting, false).mass;
}

SIMD_KERNEL tp_sums sum_fast_surprisal(const tp_view *view, tp_weighting weighting) {
    return sum_fast_view(view, weighting, true);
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
