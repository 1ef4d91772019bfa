/* Three-way quickselect, by count or by mass. It moves only logits, and in each round keeps only
 * the side that holds the threshold. Pivots are guesses; the sums that judge them are exact. */

/* This many logits are ranked against each other, which gives the threshold at once. */
#define SIMD_FEW (SIMD_LANES >= 8 ? 64 : 32)
#define SIMD_SAMPLE (SIMD_LANES >= 8 ? 32 : 16)

SIMD_INLINE floats keys_of(floats logits, const tp_select_target *target) {
    if (!target->centred)
        return logits;
    floats gaps = f_sub(exponents_of(logits, target->weighting), f_set(target->centre));
    /* The offset keeps keys clear of the subnormals. Only a logit of -inf gets a key of -inf. */
    floats keys = f_sub(f_min(gaps, f_sub(f_set(0), gaps)), f_set(0x1p-40f));
    return f_max(keys, f_min(logits, f_set(-FLT_MAX)));
}

/* The highest of a few keys at which the count or mass from the top is about `amount`. */
SIMD_INLINE float rank_few(const float *logits, size_t count, const tp_select_target *target,
                           bool by_mass, float amount) {
    float keys[SIMD_FEW], weights[SIMD_FEW];
    for (size_t i = 0; i < count; i += SIMD_LANES) {
        floats some = f_set(1);
        if (by_mass)
            weigh(logits + i, 1, target->weighting, false, &some);
        f_store(weights + i, some);
        f_store(keys + i, keys_of(f_load(logits + i), target));
    }
    floats best = f_set(-INFINITY);
    for (size_t i = 0; i < count; i += SIMD_LANES) {
        floats own = f_load(keys + i), even = f_set(0), odd = even;
        size_t j = 0;
        for (; j + 1 < count; j += 2) {
            even = f_add(even, f_maskz(f_at_least(f_set(keys[j]), own), f_set(weights[j])));
            odd = f_add(odd, f_maskz(f_at_least(f_set(keys[j + 1]), own), f_set(weights[j + 1])));
        }
        if (j < count)
            even = f_add(even, f_maskz(f_at_least(f_set(keys[j]), own), f_set(weights[j])));
        lane_mask reached = f_at_least(f_add(even, odd), f_set(amount));
        best = f_max(best, f_select(reached, own, f_set(-INFINITY)));
    }
    return f_largest(best);
}

SIMD_INLINE float choose_pivot(const float *logits, size_t count, const tp_select_target *target,
                               float amount) {
    float sample[SIMD_SAMPLE];
    bool is_few = count <= SIMD_FEW;
    if (!is_few) {
        size_t step = count / SIMD_SAMPLE;
        for (size_t i = 0; i < SIMD_SAMPLE; i++)
            sample[i] = logits[i * count / SIMD_SAMPLE + step / 2];
        /* A sample says little about mass, so take its median. By count, aim a little towards the
         * middle, so that the threshold most likely falls on the smaller side. */
        float share = target->by_mass ? 0.5f : amount / (float)count;
        amount = 1.5f + share * (SIMD_SAMPLE - 3);
    }
    return rank_few(is_few ? logits : sample, is_few ? count : SIMD_SAMPLE, target,
                    is_few && target->by_mass, amount);
}

typedef struct split {
    fixed_point above, tied;
    size_t ties;
} split;

SIMD_INLINE split count_split(const float *logits, size_t count, const tp_select_target *target,
                              float pivot) {
    size_t higher = 0, ties = 0;
    for (size_t i = 0; i < count; i += SIMD_LANES) {
        floats keys = keys_of(f_load(logits + i), target);
        higher += lanes_count(f_above(keys, f_set(pivot)));
        ties += lanes_count(f_equal(keys, f_set(pivot)));
    }
    split sides = {{(int64_t)higher << 23, 0}, {(int64_t)ties << 23, 0}, ties};
    return sides;
}

/* Ties are mostly rare, so a group sums them only if it has any. */
SIMD_INLINE split weigh_split(const float *logits, size_t count, const tp_select_target *target,
                              float pivot) {
    split sides = {{0, 0}, {0, 0}, 0};
    accumulator above = accumulator_start(), tied = accumulator_start();
    for (size_t i = 0; i < count; i += SIMD_GROUP_LANES) {
        floats weights[SIMD_GROUP], keys[SIMD_GROUP];
        size_t ties = 0;
        accumulator_reserve(&above, &sides.above);
        weigh(logits + i, SIMD_GROUP, target->weighting, true, weights);
        SIMD_EACH (k, SIMD_GROUP) {
            keys[k] = keys_of(f_load(logits + i + k * SIMD_LANES), target);
            accumulator_add(&above, f_maskz(f_above(keys[k], f_set(pivot)), weights[k]));
            ties += lanes_count(f_equal(keys[k], f_set(pivot)));
        }
        if (ties == 0)
            continue;
        sides.ties += ties;
        accumulator_reserve(&tied, &sides.tied);
        SIMD_EACH (k, SIMD_GROUP)
            accumulator_add(&tied, f_maskz(f_equal(keys[k], f_set(pivot)), weights[k]));
    }
    accumulator_carry(&above, &sides.above);
    accumulator_carry(&tied, &sides.tied);
    return sides;
}

/* Keeps the keys above `low` and at most `highest`. `out` may be `logits`. */
SIMD_INLINE size_t keep_between(const float *logits, size_t count, const tp_select_target *target,
                                float low, float highest, float *out) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i += SIMD_LANES) {
        floats some = f_load(logits + i), keys = keys_of(some, target);
        lane_mask inside = lanes_and(f_above(keys, f_set(low)), f_at_least(f_set(highest), keys));
        f_store(out + kept, f_compress(inside, some));
        kept += lanes_count(inside);
    }
    store_padding(out + kept);
    return kept;
}

/* target->amount is above 0. */
SIMD_KERNEL tp_selection select_threshold(const float *logits, size_t count,
                                          const tp_select_target *given, float *scratch) {
    const tp_select_target target = *given;
    tp_selection selection = {-INFINITY, 0, 0, 0};
    fixed_point passed = {0, 0};
    float low = -INFINITY,
          highest = INFINITY; /* the threshold is above one, and at most the other */

    /* Guesses may visit each logit this often. After that the range of keys is halved, which ends
     * within 32 rounds whatever the data. */
    size_t allowance = 6 * count;
    while (count > 0) {
        float pivot;
        if (allowance >= count) {
            allowance -= count;
            pivot =
                choose_pivot(logits, count, &target, (float)(target.amount - fixed_value(passed)));
            pivot = tp_max_float(pivot, -FLT_MAX);
        } else {
            int64_t from = tp_ordinal_of(low), to = tp_ordinal_of(highest);
            pivot = tp_float_at((int32_t)(to - (to - from) / 2));
        }

        split sides = target.by_mass ? weigh_split(logits, count, &target, pivot)
                                     : count_split(logits, count, &target, pivot);
        fixed_point above = fixed_add(passed, sides.above), through = fixed_add(above, sides.tied);
        if (fixed_value(above) >= target.amount) {
            low = pivot;
        } else if (fixed_value(through) >= target.amount) {
            tp_selection found = {pivot, fixed_value(above), fixed_value(sides.tied), sides.ties};
            selection = found;
            break;
        } else {
            passed = through;
            highest = tp_float_at(tp_ordinal_of(pivot) - 1);
        }
        count = keep_between(logits, count, &target, low, highest, scratch);
        logits = scratch;
    }
    simd_leave();
    return selection;
}

/* From the highest to the lowest logit whose centred key is at least `threshold`. */
SIMD_KERNEL tp_rank_range range_of_keys(const float *logits, size_t count,
                                        const tp_select_target *target, float threshold) {
    floats none = f_set(-INFINITY), highest = none, lowest_negated = none;
    for (size_t i = 0; i < count; i += SIMD_LANES) {
        floats some = f_load(logits + i);
        lane_mask inside = f_at_least(keys_of(some, target), f_set(threshold));
        highest = f_max(highest, f_select(inside, some, none));
        lowest_negated = f_max(lowest_negated, f_select(inside, f_sub(f_set(0), some), none));
    }
    tp_rank_range range = {{f_largest(highest), 0}, {0 - f_largest(lowest_negated), TP_LAST_ID}};
    simd_leave();
    return range;
}
