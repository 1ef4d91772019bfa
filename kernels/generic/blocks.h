/* Reading a source a block at a time, as floats with the mask, edits and overlay applied. */

SIMD_INLINE floats load_logits(const char *block, tokpick_dtype dtype, const uint32_t *mask,
                               size_t first) {
    floats logits = f_load_as(dtype, block + first * tp_dtype_size(dtype));
    return mask ? f_allowed(logits, mask, first) : logits;
}

SIMD_INLINE bool block_has_bits(const uint32_t *bits) {
    uint64_t halves[2];
    memcpy(halves, bits, sizeof halves);
    return (halves[0] | halves[1]) != 0;
}

/* How many of a block's logits to read. Rounding that up to a whole group is safe. */
SIMD_INLINE size_t block_length(const tp_source *source, size_t block) {
    return tp_min_size(source->length - block * TP_BLOCK, TP_BLOCK);
}

/* Widens and masks `count` tokens from `first` on. Both are multiples of 32. */
SIMD_INLINE void widen_logits(const tp_source *source, tokpick_dtype dtype, size_t first,
                              size_t count, float *out) {
    const char *raw = (const char *)source->logits + first * tp_dtype_size(dtype);
    const uint32_t *mask = source->mask;
    TP_NO_UNROLL
    for (size_t i = 0; i < count; i += 32, raw += 32 * tp_dtype_size(dtype)) {
        floats some[32 / SIMD_LANES];
        SIMD_EACH_VECTOR (v, 32 / SIMD_LANES)
            some[v] = load_logits(raw, dtype, NULL, v * SIMD_LANES);
        if (mask)
            SIMD_EACH_VECTOR (v, 32 / SIMD_LANES)
                some[v] = f_allowed(some[v], mask + (first + i) / 32, v * SIMD_LANES);
        SIMD_EACH_VECTOR (v, 32 / SIMD_LANES)
            f_store(out + i + v * SIMD_LANES, some[v]);
    }
}

/* Whether a whole block of aligned floats is there, with no mask. */
SIMD_INLINE bool is_readable_in_place(const tp_source *source, size_t block) {
    return tp_dtype_of(source) == TOKPICK_F32 && !source->mask &&
           ((block + 1) * TP_BLOCK <= source->length || source->padded) &&
           (uintptr_t)source->logits % sizeof(float) == 0;
}

SIMD_INLINE bool is_edited(const tp_source *source, size_t block) {
    const tp_edits *edits = source->edits;
    return (edits && (tp_first_seen(edits, block) || tp_has_biases(edits, block))) ||
           (source->overlaid && block_has_bits(source->overlaid + block * TP_BLOCK_WORDS));
}

/* load_block for all but the plainest source, out of line since every kernel needs it. */
SIMD_KERNEL SIMD_HOT TP_NOINLINE const float *build_block(const tp_source *source, size_t block,
                                                          float *out) {
    size_t first = block * TP_BLOCK, count = block_length(source, block), whole = count / 32 * 32;
    bool has_edits = is_edited(source, block);
    if (!has_edits && is_readable_in_place(source, block))
        return (const float *)source->logits + first;

    if (tp_dtype_of(source) == TOKPICK_F32)
        widen_logits(source, TOKPICK_F32, first, whole, out);
    else if (source->dtype == TOKPICK_F16)
        widen_logits(source, TOKPICK_F16, first, whole, out);
    else
        widen_logits(source, TOKPICK_BF16, first, whole, out);
    for (size_t i = whole; i < TP_BLOCK; i += SIMD_LANES)
        f_store(out + i, f_set(-INFINITY));
    for (size_t i = whole; i < count; i++)
        if (!source->mask || tp_bit(source->mask, first + i))
            out[i] = tp_source_logit(source, first + i);

    if (has_edits) {
        simd_leave();
        tp_edit_block(source, block, out);
    }
    return out;
}

/* A block's logits, not flushed, and -inf past the source's end: in place if they can be used as
 * they are, else in `buffer`. */
SIMD_INLINE const float *load_block(const tp_source *source, size_t block, float *buffer) {
    if (TP_LIKELY(!source->edits && !source->overlaid && is_readable_in_place(source, block)))
        return (const float *)source->logits + block * TP_BLOCK;
    return build_block(source, block, buffer);
}

SIMD_INLINE size_t block_in_view(const tp_view *view, size_t index) {
    return view->blocks ? (size_t)view->blocks[index] : index;
}

/* Where to write a block of output that is as long as the source; store_block completes it. */
SIMD_INLINE float *output_block(const tp_source *source, size_t block, float *out, float *buffer) {
    return (block + 1) * TP_BLOCK <= source->length ? out + block * TP_BLOCK : buffer;
}

SIMD_INLINE void store_block(const tp_source *source, size_t block, float *out,
                             const float *buffer) {
    size_t first = block * TP_BLOCK;
    if (first + TP_BLOCK > source->length)
        memcpy(out + first, buffer, (source->length - first) * sizeof(float));
}
