/* Softmax and log-softmax in double, through SLEEF. */
#ifndef TOKPICK_SLEEF
#define SIMD_PRECISE_KERNEL NULL
#else
#define SIMD_PRECISE_KERNEL write_softmax_precise

/* sleef.h hides its wide functions unless the whole file is compiled for their instruction set. */
#ifdef __cplusplus
extern "C" {
#endif
SIMD_TARGET doubles SIMD_SLEEF_EXP(doubles);
double Sleef_log1p_u10(double);
#ifdef __cplusplus
}
#endif

SIMD_INLINE doubles precise_exponents(const float *logits, float top, double coldness) {
    return d_mul(d_add(d_load_floats(logits), d_set(-top)), d_set(coldness));
}

/* The total weight less 1. Leaving the top out keeps its log-probability precise near 0. */
SIMD_INLINE double precise_excess(const tp_source *source, float top, double coldness) {
    doubles rest = d_set(0);
    size_t tops = 0;
    for (size_t block = 0; block < tp_block_count(source->length); block++) {
        float buffer[TP_BLOCK];
        const float *logits = load_block(source, block, buffer);
        for (size_t i = 0; i < TP_BLOCK; i += SIMD_LANES) {
            floats some = f_flush(f_load(logits + i));
            lane_mask is_top = f_equal(some, f_set(top));
            tops += lanes_count(is_top);
            f_store(buffer + i, f_select(is_top, f_set(-INFINITY), some));
        }
        for (size_t i = 0; i < TP_BLOCK; i += SIMD_DOUBLE_LANES)
            rest = d_add(rest, SIMD_SLEEF_EXP(precise_exponents(buffer + i, top, coldness)));
    }
    return (double)(tops - 1) + d_sum(rest);
}

SIMD_KERNEL void write_softmax_precise(const tp_source *source, float top, double temperature,
                                       bool as_logs, float *out) {
    double coldness = 1 / temperature, excess = precise_excess(source, top, coldness);
    simd_leave();
    double log_total = Sleef_log1p_u10(excess);
    for (size_t block = 0; block < tp_block_count(source->length); block++) {
        float buffer[TP_BLOCK];
        const float *logits = load_block(source, block, buffer);
        float *to = output_block(source, block, out, buffer);
        for (size_t i = 0; i < TP_BLOCK; i += SIMD_LANES)
            f_store(buffer + i, f_flush(f_load(logits + i)));
        for (size_t i = 0; i < TP_BLOCK; i += SIMD_DOUBLE_LANES) {
            doubles logs = d_add(precise_exponents(buffer + i, top, coldness), d_set(-log_total));
            d_store_floats(to + i, as_logs ? logs : SIMD_SLEEF_EXP(logs));
        }
        store_block(source, block, out, buffer);
    }
    simd_leave();
}
#endif
