/* Finding one item of a padded array. */

SIMD_KERNEL SIMD_HOT size_t find_at_least(const float *values, size_t count, size_t from,
                                          float threshold) {
    size_t i = from;
    for (; i < count; i += SIMD_LANES) {
        uint32_t hits = lanes_bits(f_at_least(f_load(values + i), f_set(threshold)));
        if (hits) {
            i += tp_lowest_bit(hits);
            break;
        }
    }
    simd_leave();
    return tp_min_size(i, count);
}

SIMD_KERNEL SIMD_HOT size_t find_argmax(const float *values, size_t count) {
    floats even = f_set(-INFINITY), odd = even;
    size_t i = 0;
    for (; i + SIMD_LANES < count; i += 2 * SIMD_LANES) {
        even = f_max(even, f_load(values + i));
        odd = f_max(odd, f_load(values + i + SIMD_LANES));
    }
    even = f_max(even, f_load(values + tp_min_size(i, count)));
    return find_at_least(values, count, 0, f_largest(f_max(even, odd)));
}

SIMD_KERNEL size_t find_tie(const float *values, size_t count, float value, size_t nth) {
    size_t i = 0;
    for (; i < count; i += SIMD_LANES) {
        lane_mask tied = f_equal(f_load(values + i), f_set(value));
        if (lanes_count(tied) >= nth) {
            uint32_t hits = lanes_bits(tied);
            while (--nth)
                hits &= hits - 1;
            i += tp_lowest_bit(hits);
            break;
        }
        nth -= lanes_count(tied);
    }
    simd_leave();
    return tp_min_size(i, count);
}
