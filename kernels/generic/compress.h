/* Copying the tokens that pass a test into a list, in order. */

#define SIMD_CHUNK 64

SIMD_INLINE size_t append_lanes(tp_list list, lane_mask lanes, floats logits, words ids) {
    f_store(list.logits + list.count, f_compress(lanes, logits));
    f_store(list.ids + list.count, f_compress(lanes, f_from_bits(ids)));
    return list.count + lanes_count(lanes);
}

SIMD_INLINE size_t finish_list(tp_list list) {
    store_padding(list.logits + list.count);
    simd_leave();
    return list.count;
}

/* Appends those of 64 values that reach `threshold`. Mostly they are very few, and it is quicker to
 * copy two without a branch, whether or not they count, than to compress every vector. */
SIMD_INLINE size_t append_chunk(tp_list list, const float *values, size_t first_id,
                                floats threshold) {
    uint64_t hits = 0;
    SIMD_EACH_VECTOR (b, SIMD_CHUNK / SIMD_GROUP_LANES) {
        const float *group = values + b * SIMD_GROUP_LANES;
        lane_mask lanes[SIMD_GROUP];
        SIMD_EACH (k, SIMD_GROUP)
            lanes[k] = f_at_least(f_load(group + k * SIMD_LANES), threshold);
        hits |= group_bits(lanes) << b * SIMD_GROUP_LANES;
    }
    size_t count = list.count;
    SIMD_EACH (copy, 2) {
        size_t i = tp_lowest_bit(hits | (uint64_t)1 << 63);
        list.logits[count] = values[i];
        list.ids[count] = (int32_t)(first_id + i);
        count += hits != 0;
        hits &= hits - 1;
    }
    if (hits == 0)
        return count;

    words ids = w_sequence(first_id);
    SIMD_EACH_VECTOR (k, SIMD_CHUNK / SIMD_LANES) {
        floats some = f_load(values + k * SIMD_LANES);
        list.count = append_lanes(list, f_at_least(some, threshold), some, ids);
        ids = w_add(ids, w_set(SIMD_LANES));
    }
    return list.count;
}

/* The values are one for each block. Too many of those pass for append_chunk's branch to pay. */
SIMD_KERNEL SIMD_HOT_DRAW size_t compress_values(const float *values, size_t count, float threshold,
                                                 float *kept, int32_t *indices) {
    tp_list out = {kept, indices, 0};
    words ids = w_lane_numbers();
    for (size_t i = 0; i < count; i += SIMD_LANES) {
        floats some = f_load(values + i);
        out.count = append_lanes(out, f_at_least(some, f_set(threshold)), some, ids);
        ids = w_add(ids, w_set(SIMD_LANES));
    }
    return finish_list(out);
}

SIMD_KERNEL SIMD_HOT_DRAW size_t compress_view(const tp_view *view, const float *thresholds,
                                               size_t threshold_step, tp_list out) {
    const tp_source source = view->source;
    out.count = 0;
    for (size_t v = 0; v < view->block_count; v++) {
        float buffer[TP_BLOCK];
        size_t block = block_in_view(view, v);
        const float *logits = load_block(&source, block, buffer);
        floats threshold = f_set(tp_unflushed_threshold(thresholds[v * threshold_step]));
        for (size_t i = 0; i < TP_BLOCK; i += SIMD_CHUNK)
            out.count = append_chunk(out, logits + i, block * TP_BLOCK + i, threshold);
    }
    flush_and_pad(out.logits, out.count);
    simd_leave();
    return out.count;
}

/* The id decides whether a logit equal to an end's is inside, so it picks the lane's bound. */
SIMD_KERNEL size_t compress_range(tp_list list, tp_rank_range range) {
    floats top = f_set(range.first.logit), bottom = f_set(range.last.logit);
    floats below_top = f_set(tp_float_at(tp_ordinal_of(range.first.logit) - 1));
    tp_list out = {list.logits, list.ids, 0};
    for (size_t i = 0; i < list.count; i += SIMD_LANES) {
        floats logits = f_load(list.logits + i);
        words ids = w_load(list.ids + i);
        lane_mask early = w_above(w_set((uint32_t)range.first.id), ids);
        lane_mask late = w_above(ids, w_set((uint32_t)range.last.id));
        lane_mask under_top = f_at_least(f_select(early, below_top, top), logits);
        lane_mask over_bottom = lanes_and(
            f_at_least(logits, bottom), f_above(logits, f_select(late, bottom, f_set(-INFINITY))));
        out.count = append_lanes(out, lanes_and(under_top, over_bottom), logits, ids);
    }
    return finish_list(out);
}

SIMD_KERNEL size_t count_reaching(const tp_view *view, float threshold) {
    const tp_source source = view->source;
    floats lowest = f_set(tp_unflushed_threshold(threshold));
    words counts = w_set(0);
    for (size_t v = 0; v < view->block_count; v++) {
        float buffer[TP_BLOCK];
        const float *logits = load_block(&source, block_in_view(view, v), buffer);
        for (size_t i = 0; i < TP_BLOCK; i += SIMD_LANES) {
            lane_mask reached = f_at_least(f_load(logits + i), lowest);
            counts = w_add(counts, w_bits_of(f_maskz(reached, f_from_bits(w_set(1)))));
        }
    }
    size_t count = (size_t)w_sum(counts);
    simd_leave();
    return count;
}
