/* Outputs as long as the source. */

/* This many groups are summed in float, which loses at most 6e-7, then carried into doubles. */
#define SIMD_FLOAT_RUN 8

SIMD_KERNEL void write_probabilities(const tp_source *given, tp_weighting weighting, float factor,
                                     float *out) {
    const tp_source source = *given;
    for (size_t block = 0; block < tp_block_count(source.length); block++) {
        float buffer[TP_BLOCK];
        const float *logits = load_block(&source, block, buffer);
        float *to = output_block(&source, block, out, buffer);
        for (size_t i = 0, length = block_length(&source, block); i < length;
             i += SIMD_GROUP_LANES) {
            floats weights[SIMD_GROUP];
            weigh(logits + i, SIMD_GROUP, weighting, true, weights);
            SIMD_EACH (k, SIMD_GROUP)
                f_store(to + i + k * SIMD_LANES, f_mul(weights[k], f_set(factor)));
        }
        store_block(&source, block, out, buffer);
    }
    simd_leave();
}

/* Sums the weights of a source that is not padded, and writes them unless `out` is NULL. */
SIMD_KERNEL double sum_fast_weights(const tp_source *given, tp_weighting weighting, float *out) {
    const tp_source source = *given;
    doubles total = d_set(0);
    floats run = f_set(0);
    size_t groups = 0;
    for (size_t block = 0; block < tp_block_count(source.length); block++) {
        float buffer[TP_BLOCK];
        const float *logits = load_block(&source, block, buffer);
        float *to = out ? output_block(&source, block, out, buffer) : buffer;
        for (size_t i = 0; i < TP_BLOCK; i += SIMD_GROUP_LANES) {
            floats w[SIMD_GROUP];
            weigh(logits + i, SIMD_GROUP, weighting, false, w);
            SIMD_EACH (k, SIMD_GROUP)
                f_store(to + i + k * SIMD_LANES, w[k]);
            run = f_add(run, f_add(f_add(w[0], w[1]), f_add(w[2], w[3])));
            if (++groups % SIMD_FLOAT_RUN == 0) {
                total = d_accumulate(total, run);
                run = f_set(0);
            }
        }
        if (out)
            store_block(&source, block, out, buffer);
    }
    return d_sum(d_accumulate(total, run));
}

SIMD_KERNEL void write_softmax(const tp_source *given, tp_weighting weighting, float *out) {
    const tp_source source = *given;
    float factor = (float)(1 / sum_fast_weights(&source, weighting, out));
    size_t i = source.length;
    /* Backwards, since the latest weights are the likeliest to be in cache. */
    for (; i % SIMD_LANES; i--)
        out[i - 1] *= factor;
    for (; i > 0; i -= SIMD_LANES)
        f_store(out + i - SIMD_LANES, f_mul(f_load(out + i - SIMD_LANES), f_set(factor)));
    simd_leave();
}

SIMD_KERNEL void write_log_softmax(const tp_source *given, tp_weighting weighting, float *out) {
    const tp_source source = *given;
    double total = sum_fast_weights(&source, weighting, NULL);
    simd_leave();
    float log_total = (float)log(total);
    weighting.scale *= (float)TP_LN2;
    for (size_t block = 0; block < tp_block_count(source.length); block++) {
        float buffer[TP_BLOCK];
        const float *logits = load_block(&source, block, buffer);
        float *to = output_block(&source, block, out, buffer);
        SIMD_EACH_VECTOR (v, TP_BLOCK / SIMD_LANES) {
            floats exponents = exponents_of(f_load(logits + v * SIMD_LANES), weighting);
            f_store(to + v * SIMD_LANES, f_sub(exponents, f_set(log_total)));
        }
        store_block(&source, block, out, buffer);
    }
    simd_leave();
}
