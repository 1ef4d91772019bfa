/* The one pass over the whole row: each block's maximum, and whether there may be a NaN. */

/* Blocks whose lanes are reduced together, after a loop that only reads. Unrolling that loop over
 * several blocks defeats the stride prefetcher: 1.7 reads on Zen 5, against 1.05. */
#define SIMD_SCAN_RUN 16

#if defined(TP_MAX_FLAGS_NAN) && SIMD_LANES > 1
#define SIMD_MAX_FLAGS_NAN 1
#endif

/* Several watches, so that none waits for its own last result. */
#define SIMD_WATCHES 4

typedef struct nan_watches {
    nan_watch each[SIMD_WATCHES];
    words halves[2]; /* the greatest 16-bit patterns, among which is any negative NaN */
} nan_watches;

SIMD_INLINE nan_watches start_watches(void) {
    nan_watches watches;
    SIMD_EACH (i, SIMD_WATCHES)
        watches.each[i] = nan_start();
    watches.halves[0] = watches.halves[1] = w_set(0);
    return watches;
}

SIMD_INLINE bool any_nan_seen(const nan_watches *watches) {
    bool seen = false;
    SIMD_EACH (i, SIMD_WATCHES)
        seen |= nan_seen(watches->each[i]);
    return seen;
}

/* The larger of two vectors of a block, from token `first` on. */
SIMD_INLINE floats scan_pair(const char *block, tokpick_dtype dtype, const uint32_t *mask,
                             size_t first, nan_watch *watch) {
    floats a = load_logits(block, dtype, mask, first);
    floats b = load_logits(block, dtype, mask, first + SIMD_LANES);
#ifdef SIMD_MAX_KEEPS_NAN
    (void)watch;
#else
#ifdef SIMD_MAX_FLAGS_NAN
    if (!mask) /* see scan_plain */
        return f_max(a, b);
#endif
    TP_OPAQUE(a); /* or each is loaded twice */
    TP_OPAQUE(b);
    *watch = nan_note(*watch, a, b);
#endif
    return f_max(a, b);
}

/* How many tokens are read without a loop: a multiple of eight vectors. */
#ifndef SIMD_SCAN_UNROLLED
#define SIMD_SCAN_UNROLLED TP_BLOCK
#endif

/* Each lane's maximum over a block. */
SIMD_INLINE floats scan_block(const char *block, tokpick_dtype dtype, const uint32_t *mask,
                              nan_watches *watches) {
    floats lanes = f_set(-INFINITY);
    TP_NO_UNROLL
    for (size_t first = 0; first < TP_BLOCK; first += SIMD_SCAN_UNROLLED) {
        floats chains[2];
        SIMD_EACH (p, SIMD_SCAN_UNROLLED / (2 * SIMD_LANES)) {
            floats pair = scan_pair(block, dtype, mask, first + p * 2 * SIMD_LANES,
                                    &watches->each[p % SIMD_WATCHES]);
            chains[p % 2] = p < 2 ? pair : f_max(chains[p % 2], pair);
        }
        floats both = f_max(chains[0], chains[1]);
        lanes = 2 * SIMD_SCAN_UNROLLED <= TP_BLOCK ? f_max(lanes, both) : both;
    }
#ifdef SIMD_MAX_KEEPS_NAN
    watches->each[0] = nan_note(watches->each[0], lanes, lanes);
#endif
    return lanes;
}

#if SIMD_LANES > 1
SIMD_INLINE floats widen_and_watch(words halves, tokpick_dtype dtype, nan_watch *watch) {
    char bytes[sizeof halves];
    f_store(bytes, f_from_bits(halves));
    floats a = load_logits(bytes, dtype, NULL, 0), b = load_logits(bytes, dtype, NULL, SIMD_LANES);
    *watch = nan_note(*watch, a, b);
    return f_max(a, b);
}

/* The same for 16-bit logits, without widening them all. Read as signed integers, the best of them
 * is the greatest, unless all are negative: then it is the least. */
SIMD_INLINE floats scan_halves(const char *block, tokpick_dtype dtype, nan_watches *watches) {
    words greatest = w_load(block), least = greatest;
    SIMD_EACH (i, TP_BLOCK * sizeof(uint16_t) / sizeof(words)) {
        words some = w_load(block + i * sizeof(words));
        TP_OPAQUE(some);
        greatest = i > 0 ? h_max(greatest, some) : some;
        least = i > 0 ? h_min(least, some) : some;
        watches->halves[i % 2] = h_max_unsigned(watches->halves[i % 2], some);
    }
    /* A lane with no negative logit must keep `greatest`, so lift its `least` out of the way. */
    words best = h_min_unsigned(greatest, h_max_unsigned(least, w_set(0x80008000u)));
    return widen_and_watch(best, dtype, &watches->each[0]);
}
#endif

SIMD_INLINE floats scan_any_block(const char *block, tokpick_dtype dtype, const uint32_t *mask,
                                  nan_watches *watches) {
    if (mask && !block_has_bits(mask))
        return f_set(-INFINITY);
#if SIMD_LANES > 1
    if (dtype != TOKPICK_F32 && !mask)
        return scan_halves(block, dtype, watches);
#endif
    return scan_block(block, dtype, mask, watches);
}

/* Of whole blocks. Up to three items after their maxima are overwritten. */
SIMD_INLINE bool scan_runs(const char *logits, tokpick_dtype dtype, const uint32_t *mask,
                           size_t block_count, float *maxima) {
    nan_watches watches = start_watches();
    for (size_t first = 0; first < block_count; first += SIMD_SCAN_RUN) {
        floats lanes[SIMD_SCAN_RUN];
        size_t count = tp_min_size(block_count - first, SIMD_SCAN_RUN);
        TP_NO_UNROLL
        for (size_t i = 0; i < count; i++)
            lanes[i] = scan_any_block(logits + (first + i) * TP_BLOCK * tp_dtype_size(dtype), dtype,
                                      mask ? mask + (first + i) * TP_BLOCK_WORDS : NULL, &watches);
        TP_NO_UNROLL
        for (size_t i = count; i % 4 != 0; i++)
            lanes[i] = f_set(-INFINITY);
        TP_NO_UNROLL
        for (size_t i = 0; i < count; i += 4)
            f_store_largest(maxima + first + i, lanes[i], lanes[i + 1], lanes[i + 2], lanes[i + 3]);
    }
#if SIMD_LANES > 1
    if (dtype != TOKPICK_F32)
        widen_and_watch(h_max_unsigned(watches.halves[0], watches.halves[1]), dtype,
                        &watches.each[0]);
#endif
    return any_nan_seen(&watches);
}

SIMD_INLINE bool scan_16_bit(const tp_source *row, const uint32_t *mask, size_t block_count,
                             float *maxima) {
    const char *logits = (const char *)row->logits;
    return row->dtype == TOKPICK_F16 ? scan_runs(logits, TOKPICK_F16, mask, block_count, maxima)
                                     : scan_runs(logits, TOKPICK_BF16, mask, block_count, maxima);
}

/* Each type has its own loop, with and without a mask. All but the plainest are out of line. */
SIMD_KERNEL TP_NOINLINE bool scan_masked_or_16_bit(const tp_source *row, size_t block_count,
                                                   float *maxima) {
    if (!row->mask)
        return TP_BUILDS_16_BIT && scan_16_bit(row, NULL, block_count, maxima);
    if (tp_dtype_of(row) != TOKPICK_F32)
        return scan_16_bit(row, row->mask, block_count, maxima);
    return scan_runs((const char *)row->logits, TOKPICK_F32, row->mask, block_count, maxima);
}

/* Of floats with no mask. A masked loop could rely on the flag too, but would then be so dense with
 * blends that valgrind 3.19 crashes on it. */
SIMD_INLINE bool scan_plain(const char *logits, size_t block_count, float *maxima) {
#ifdef SIMD_MAX_FLAGS_NAN
    uint32_t flags = tp_lower_nan_flag();
    scan_runs(logits, TOKPICK_F32, NULL, block_count, maxima);
    return tp_nan_was_flagged(flags);
#else
    return scan_runs(logits, TOKPICK_F32, NULL, block_count, maxima);
#endif
}

SIMD_KERNEL SIMD_HOT TP_NOINLINE float read_block(const tp_source *row, size_t block, float *out) {
    const float *logits = load_block(row, block, out);
    nan_watch watch = nan_start();
    floats lanes = f_set(-INFINITY);
    TP_NO_UNROLL
    for (size_t i = 0; i < TP_BLOCK; i += 2 * SIMD_LANES) {
        floats a = f_flush(f_load(logits + i)), b = f_flush(f_load(logits + i + SIMD_LANES));
        f_store(out + i, a);
        f_store(out + i + SIMD_LANES, b);
        watch = nan_note(watch, a, b);
        lanes = f_max(lanes, f_max(a, b));
    }
    store_padding(out + TP_BLOCK);
    float largest = f_largest(lanes);
    bool may_hold_nan = nan_seen(watch);
    simd_leave();
    for (size_t i = 0; may_hold_nan && i < TP_BLOCK; i++)
        if (tp_is_nan(out[i]))
            return NAN;
    return largest;
}

SIMD_KERNEL SIMD_HOT bool scan_row(const tp_source *row, float *maxima) {
    size_t whole = row->length / TP_BLOCK;
    bool may_hold_nan = TP_LIKELY(tp_dtype_of(row) == TOKPICK_F32 && !row->mask)
                            ? scan_plain((const char *)row->logits, whole, maxima)
                            : scan_masked_or_16_bit(row, whole, maxima);
    if (row->length % TP_BLOCK) {
        float logits[TP_BLOCK + TP_PADDING];
        maxima[whole] = read_block(row, whole, logits);
        may_hold_nan |= tp_is_nan(maxima[whole]);
    }
    flush_and_pad(maxima, tp_block_count(row->length));
    simd_leave();
    return may_hold_nan;
}
