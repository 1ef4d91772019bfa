/* The one pass over the whole row: each block's maximum, and whether there is a NaN. */

/* Blocks whose lanes are reduced together. */
#define SIMD_SCAN_GROUP 4

SIMD_INLINE floats max_and_watch(floats a, floats b, nan_watch *watch) {
#ifndef SIMD_MAX_KEEPS_NAN
    *watch = nan_note(*watch, a, b);
#else
    (void)watch;
#endif
    return f_max(a, b);
}

/* The larger of two vectors of a block, from token `first` on. */
SIMD_INLINE floats scan_pair(const char *block, tokpick_dtype dtype, const uint32_t *mask,
                             size_t first, nan_watch *watch) {
    if (dtype == TOKPICK_BF16 && !mask) { /* order is of no account, so no shuffle is needed */
        words pairs = w_load(block + 2 * first);
        return max_and_watch(f_from_bits(w_shift_left(pairs, 16)),
                             f_from_bits(w_and(pairs, w_set(0xffff0000u))), watch);
    }
    floats a = load_logits(block, dtype, mask, first);
    floats b = load_logits(block, dtype, mask, first + SIMD_LANES);
    TP_OPAQUE(a); /* or each is loaded twice */
    TP_OPAQUE(b);
    return max_and_watch(a, b, watch);
}

/* Each lane's maximum over a block. */
SIMD_INLINE floats scan_block(const char *block, tokpick_dtype dtype, const uint32_t *mask,
                              nan_watch *watch) {
    floats even = scan_pair(block, dtype, mask, 0, watch);
    floats odd = scan_pair(block, dtype, mask, 2 * SIMD_LANES, watch);
    TP_UNROLL
    for (size_t i = 4 * SIMD_LANES; i < TP_BLOCK; i += 4 * SIMD_LANES) {
        even = f_max(even, scan_pair(block, dtype, mask, i, watch));
        odd = f_max(odd, scan_pair(block, dtype, mask, i + 2 * SIMD_LANES, watch));
    }
#ifdef SIMD_MAX_KEEPS_NAN
    *watch = nan_note(*watch, even, odd);
#endif
    return f_max(even, odd);
}

SIMD_INLINE bool scan_groups(const char *logits, tokpick_dtype dtype, const uint32_t *mask,
                             size_t block_count, float *maxima) {
    nan_watch watches[SIMD_SCAN_GROUP] = {nan_start(), nan_start(), nan_start(), nan_start()};
    for (size_t first = 0; first < block_count; first += SIMD_SCAN_GROUP) {
        floats lanes[SIMD_SCAN_GROUP];
        TP_UNROLL
        for (size_t i = 0; i < SIMD_SCAN_GROUP; i++)
            lanes[i] = scan_block(logits + (first + i) * TP_BLOCK * tp_dtype_size(dtype), dtype,
                                  mask ? mask + (first + i) * TP_BLOCK_WORDS : NULL, &watches[i]);
        f_store_largest(maxima + first, lanes[0], lanes[1], lanes[2], lanes[3]);
    }
    return nan_seen(watches[0]) || nan_seen(watches[1]) || nan_seen(watches[2]) ||
           nan_seen(watches[3]);
}

/* Gives each type its own loop, with and without a mask. */
SIMD_INLINE bool scan_typed(const tp_source *row, const uint32_t *mask, size_t block_count,
                            float *maxima) {
    const char *logits = (const char *)row->logits;
    if (row->dtype == TOKPICK_F32)
        return scan_groups(logits, TOKPICK_F32, mask, block_count, maxima);
    if (row->dtype == TOKPICK_F16)
        return scan_groups(logits, TOKPICK_F16, mask, block_count, maxima);
    return scan_groups(logits, TOKPICK_BF16, mask, block_count, maxima);
}

SIMD_KERNEL bool scan_row(const tp_source *row, float *maxima) {
    size_t grouped = row->length / (SIMD_SCAN_GROUP * TP_BLOCK) * SIMD_SCAN_GROUP;
    bool has_nan = row->mask ? scan_typed(row, row->mask, grouped, maxima)
                             : scan_typed(row, NULL, grouped, maxima);

    nan_watch watch = nan_start();
    size_t block_count = tp_block_count(row->length);
    for (size_t block = grouped; block < block_count; block++) {
        float buffer[TP_BLOCK];
        const float *logits = load_block(row, block, buffer);
        maxima[block] = f_largest(scan_block((const char *)logits, TOKPICK_F32, NULL, &watch));
    }
    flush_and_pad(maxima, block_count);
    has_nan |= nan_seen(watch);
    simd_leave();
    return has_nan;
}

SIMD_KERNEL float read_block(const tp_source *row, size_t block, float *out) {
    const float *logits = load_block(row, block, out);
    for (size_t i = 0; i < TP_BLOCK; i += SIMD_LANES)
        f_store(out + i, f_flush(f_load(logits + i)));
    store_padding(out + TP_BLOCK);
    nan_watch watch = nan_start();
    float largest = f_largest(scan_block((const char *)out, TOKPICK_F32, NULL, &watch));
    bool has_nan = nan_seen(watch);
    simd_leave();
    return has_nan ? NAN : largest;
}
