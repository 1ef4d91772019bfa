/* Reading a source a block at a time, as floats with the mask, edits and overlay applied. */

SIMD_INLINE floats load_logits(const char *block, tokpick_dtype dtype, const uint32_t *mask,
                               size_t first) {
    floats logits = f_load_as(dtype, block + first * tp_dtype_size(dtype));
    return mask ? f_allowed(logits, mask, first) : logits;
}

SIMD_INLINE void widen_logits(const char *block, tokpick_dtype dtype, const uint32_t *mask,
                              float *out) {
    TP_UNROLL
    for (size_t i = 0; i < TP_BLOCK; i += SIMD_LANES)
        f_store(out + i, load_logits(block, dtype, mask, i));
}

SIMD_INLINE bool block_has_bits(const uint32_t *bits) {
    uint64_t halves[2];
    memcpy(halves, bits, sizeof halves);
    return (halves[0] | halves[1]) != 0;
}

/* A token with both a bias and a penalty is rounded once, so its bias brings its penalty along. */
SIMD_KERNEL void edit_biased_block(const tp_edits *edits, size_t block, float *logits) {
    uint32_t numbers[TP_BLOCK] = {0};
    for (uint32_t n = tp_first_seen(edits, block); n; n = edits->seen[n - 1].next)
        numbers[edits->seen[n - 1].id % TP_BLOCK] = n;
    for (uint32_t b = edits->first_bias[block]; b < edits->first_bias[block + 1]; b++) {
        size_t i = (size_t)edits->biases[b].id % TP_BLOCK;
        const tp_seen *seen = numbers[i] ? &edits->seen[numbers[i] - 1] : NULL;
        logits[i] = tp_edited_logit(edits, logits[i], &edits->biases[b], seen, 0);
        numbers[i] = 0;
    }
    for (uint32_t n = tp_first_seen(edits, block); n; n = edits->seen[n - 1].next) {
        size_t i = (size_t)edits->seen[n - 1].id % TP_BLOCK;
        if (numbers[i])
            logits[i] = tp_edited_logit(edits, logits[i], NULL, &edits->seen[n - 1], 0);
    }
}

SIMD_INLINE void edit_block(const tp_edits *edits, size_t block, float *logits) {
    if (tp_has_biases(edits, block)) {
        edit_biased_block(edits, block, logits);
        return;
    }
    for (uint32_t n = tp_first_seen(edits, block); n; n = edits->seen[n - 1].next) {
        size_t i = (size_t)edits->seen[n - 1].id % TP_BLOCK;
        logits[i] = tp_edited_logit(edits, logits[i], NULL, &edits->seen[n - 1], 0);
    }
}

/* Fills `out` with a block; -inf past the source's end. */
SIMD_KERNEL void build_block(const tp_source *source, size_t block, float *out) {
    size_t first = block * TP_BLOCK, count = source->length - first;
    size_t size = tp_dtype_size(source->dtype);
    const char *raw = (const char *)source->logits + first * size;
    const uint32_t *mask = source->mask ? source->mask + first / 32 : NULL;

    char tail[TP_BLOCK * sizeof(float)];
    uint32_t tail_mask[TP_BLOCK_WORDS];
    if (count < TP_BLOCK) {
        memset(tail, 0, sizeof tail);
        memcpy(tail, raw, count * size);
        for (size_t w = 0; w < TP_BLOCK_WORDS; w++) {
            size_t bits = count > 32 * w ? tp_min_size(count - 32 * w, 32) : 0;
            tail_mask[w] = (uint32_t)(((uint64_t)1 << bits) - 1) & (mask && bits ? mask[w] : ~0u);
        }
        raw = tail;
        mask = tail_mask;
    }

    if (source->dtype == TOKPICK_F32)
        widen_logits(raw, TOKPICK_F32, mask, out);
    else if (source->dtype == TOKPICK_F16)
        widen_logits(raw, TOKPICK_F16, mask, out);
    else
        widen_logits(raw, TOKPICK_BF16, mask, out);

    if (source->edits)
        edit_block(source->edits, block, out);
    for (size_t w = 0; source->overlaid && w < TP_BLOCK_WORDS; w++) {
        uint32_t bits = source->overlaid[first / 32 + w] & (mask ? mask[w] : ~0u);
        for (; bits; bits &= bits - 1) {
            size_t i = 32 * w + tp_lowest_bit(bits);
            out[i] = source->overlay[first + i];
        }
    }
}

/* How many of a block's logits to read. Rounding that up to a whole group is safe. */
SIMD_INLINE size_t block_length(const tp_source *source, size_t block) {
    return tp_min_size(source->length - block * TP_BLOCK, TP_BLOCK);
}

/* A block's logits, not flushed: in place if they can be used as they are, else in `buffer`. */
SIMD_INLINE const float *load_block(const tp_source *source, size_t block, float *buffer) {
    size_t first = block * TP_BLOCK;
    if (source->dtype == TOKPICK_F32 && !source->mask &&
        (first + TP_BLOCK <= source->length || source->padded) &&
        (uintptr_t)source->logits % sizeof(float) == 0 &&
        !(source->edits &&
          (tp_first_seen(source->edits, block) || tp_has_biases(source->edits, block))) &&
        !(source->overlaid && block_has_bits(source->overlaid + first / 32)))
        return (const float *)source->logits + first;
    build_block(source, block, buffer);
    return buffer;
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
