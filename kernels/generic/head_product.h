/* A head's exact logits, which have the same bits on every instruction set. */

#define SIMD_STEP_VECTORS (TP_STEP / SIMD_LANES)

SIMD_INLINE void add_products(floats *sums, const char *weights, tokpick_dtype dtype,
                              const float *vector) {
    SIMD_EACH_VECTOR (v, SIMD_STEP_VECTORS) {
        floats some = f_load_as(dtype, weights + v * SIMD_LANES * tp_dtype_size(dtype));
        sums[v] = f_add(sums[v], f_product(some, f_load(vector + v * SIMD_LANES)));
    }
}

SIMD_INLINE float fold_sums(const floats *sums) {
    float lanes[TP_STEP];
    SIMD_EACH_VECTOR (v, SIMD_STEP_VECTORS)
        f_store(lanes + v * SIMD_LANES, sums[v]);
    SIMD_EACH (j, 4)
        lanes[j] = (lanes[j] + lanes[j + 8]) + (lanes[j + 4] + lanes[j + 12]);
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
}

/* A group of rows goes in step. Unless `next` is NULL, those rows are fetched meanwhile. */
SIMD_INLINE void multiply_group(const char *const *rows, const char *const *next, size_t width,
                                tokpick_dtype dtype, const float *vector, float *products) {
    const size_t size = tp_dtype_size(dtype), whole = width / TP_STEP * TP_STEP;
    floats sums[SIMD_GROUP][SIMD_STEP_VECTORS];
    SIMD_EACH (k, SIMD_GROUP)
        SIMD_EACH_VECTOR (v, SIMD_STEP_VECTORS)
            sums[k][v] = f_set(0);
    TP_NO_UNROLL
    for (size_t j = 0; j < whole; j += TP_STEP) {
        if (next)
            SIMD_EACH (k, SIMD_GROUP)
                TP_PREFETCH(next[k], j * size);
        SIMD_EACH (k, SIMD_GROUP)
            add_products(sums[k], rows[k] + j * size, dtype, vector + j);
    }
    SIMD_EACH (k, SIMD_GROUP) {
        if (whole < width) {
            char tail[TP_STEP * sizeof(float)] = {0};
            memcpy(tail, rows[k] + whole * size, (width - whole) * size);
            add_products(sums[k], tail, dtype, vector + whole);
        }
        products[k] = fold_sums(sums[k]);
    }
}

/* A group takes one row from each quarter of the list. Where the ids run on, that makes four long
 * streams, which the hardware fetches faster than it does one, and faster still without help. Where
 * they lie far apart, each row would otherwise wait for memory. */
SIMD_KERNEL void multiply_rows(const tp_matrix *matrix, const float *vector, const int32_t *ids,
                               size_t count, float *products) {
    const size_t quarter = (count + SIMD_GROUP - 1) / SIMD_GROUP;
    for (size_t i = 0; i < quarter; i++) {
        const char *rows[SIMD_GROUP], *later[SIMD_GROUP];
        size_t at[SIMD_GROUP];
        bool runs_on = true;
        for (size_t k = 0; k < SIMD_GROUP; k++) {
            at[k] = tp_min_size(k * quarter + i, count - 1);
            rows[k] = matrix->rows + (size_t)ids[at[k]] * matrix->stride;
            later[k] =
                matrix->rows + (size_t)ids[tp_min_size(at[k] + 1, count - 1)] * matrix->stride;
            runs_on &= later[k] == rows[k] + matrix->stride;
        }
        const char *const *next = runs_on ? NULL : later;
        float group[SIMD_GROUP];
        if (matrix->dtype == TOKPICK_F32)
            multiply_group(rows, next, matrix->width, TOKPICK_F32, vector, group);
        else if (matrix->dtype == TOKPICK_F16)
            multiply_group(rows, next, matrix->width, TOKPICK_F16, vector, group);
        else
            multiply_group(rows, next, matrix->width, TOKPICK_BF16, vector, group);
        for (size_t k = 0; k < SIMD_GROUP; k++)
            products[at[k]] = group[k];
    }
    simd_leave();
}
