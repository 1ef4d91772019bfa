/* Copying the tokens that pass a test into a list, in order. */

#define SIMD_SPAN 64

SIMD_INLINE size_t append_lanes(tp_list list, lane_set lanes, floats logits, words ids) {
    f_store(list.logits + list.count, f_compress(lanes, logits));
    f_store(list.ids + list.count, f_compress(lanes, f_from_bits(ids)));
    return list.count + lanes_count(lanes);
}

SIMD_INLINE size_t finish_list(tp_list list) {
    store_padding(list.logits + list.count);
    simd_leave();
    return list.count;
}

/* Appends those of 64 values that reach `floor`. Mostly they are very few, and it is quicker to
 * copy two without a branch, whether or not they count, than to compress every vector. */
SIMD_INLINE size_t append_span(tp_list list, const float *values, size_t first_id, floats floor) {
    uint64_t hits = 0;
    SIMD_EACH (b, SIMD_SPAN / SIMD_BUNDLE_LANES) {
        const float *bundle = values + b * SIMD_BUNDLE_LANES;
        lane_set lanes[SIMD_BUNDLE];
        SIMD_EACH (k, SIMD_BUNDLE) {
            lanes[k] = f_at_least(f_load(bundle + k * SIMD_LANES), floor);
        }
        hits |= bundle_bits(lanes) << b * SIMD_BUNDLE_LANES;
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
    SIMD_EACH (k, SIMD_SPAN / SIMD_LANES) {
        floats some = f_load(values + k * SIMD_LANES);
        list.count = append_lanes(list, f_at_least(some, floor), some, ids);
        ids = w_add(ids, w_set(SIMD_LANES));
    }
    return list.count;
}

SIMD_KERNEL size_t sift_values(const float *values, size_t count, float floor, float *kept,
                               int32_t *indices) {
    tp_list out = {kept, indices, 0};
    for (size_t i = 0; i < count; i += SIMD_SPAN)
        out.count = append_span(out, values + i, i, f_set(floor));
    return finish_list(out);
}

SIMD_KERNEL size_t gather_tokens(const tp_view *view, const float *floors, size_t floor_step,
                                 tp_list out) {
    const tp_source source = view->source;
    out.count = 0;
    for (size_t v = 0; v < view->block_count; v++) {
        float buffer[TP_BLOCK];
        size_t block = block_in_view(view, v);
        const float *logits = load_block(&source, block, buffer);
        floats floor = f_set(tp_unflushed_floor(floors[v * floor_step]));
        for (size_t i = 0; i < TP_BLOCK; i += SIMD_SPAN)
            out.count = append_span(out, logits + i, block * TP_BLOCK + i, floor);
    }
    flush_and_pad(out.logits, out.count);
    simd_leave();
    return out.count;
}

/* The id decides whether a logit equal to an end's is inside, so it picks the lane's bound. */
SIMD_KERNEL size_t keep_window(tp_list list, tp_window window) {
    floats top = f_set(window.first.logit), bottom = f_set(window.last.logit);
    floats below_top = f_set(tp_float_at(tp_ordinal_of(window.first.logit) - 1));
    tp_list out = {list.logits, list.ids, 0};
    for (size_t i = 0; i < list.count; i += SIMD_LANES) {
        floats logits = f_load(list.logits + i);
        words ids = w_load(list.ids + i);
        lane_set early = w_above(w_set((uint32_t)window.first.id), ids);
        lane_set late = w_above(ids, w_set((uint32_t)window.last.id));
        lane_set under_top = f_at_least(f_choose(early, below_top, top), logits);
        lane_set over_bottom = lanes_and(f_at_least(logits, bottom),
                                         f_above(logits, f_choose(late, bottom, f_set(-INFINITY))));
        out.count = append_lanes(out, lanes_and(under_top, over_bottom), logits, ids);
    }
    return finish_list(out);
}
