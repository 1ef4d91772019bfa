/* The kernels of a head, written once. Each instruction set includes this anew, as it does all.h.
 */
#include "kernels/generic/vectors.h"

#define SIMD_TILE_VECTORS (TP_TILE / SIMD_LANES)
#define SIMD_STEP_VECTORS (TP_STEP / SIMD_LANES)

/* ---- The scan ---- */

/* A token's products go to this many partial sums. A CPU's own dot product is slow to give its
 * result, and so needs more of them in flight; without one, registers are the scarcer. */
#if defined(SIMD_BYTE_DOT)
#define SIMD_PARTIALS 4
#else
#define SIMD_PARTIALS 2
#endif

/* A partial sum may be of 16 bits, and each field adds at most 2 * 3 * 127 to one. */
#define SIMD_STEPS_IN_RUN (40 * SIMD_PARTIALS / TP_FIELDS)

/* The hardware's own prefetching stops at the end of each page. */
#define SIMD_SCAN_AHEAD 2048

/* Makes every total positive, as f_convert needs, and leaves it below 2^24, where that is exact. */
#define SIMD_TOTAL_OFFSET (1 << 23)
#if TOKPICK_MAX_WIDTH * 3 * 127 >= SIMD_TOTAL_OFFSET
#error "a total could pass its offset"
#endif

/* Adds `count` steps' products to each token's total. */
SIMD_INLINE void add_run(words *totals, const char *codes, const uint32_t *query, size_t count) {
    words partials[SIMD_TILE_VECTORS][SIMD_PARTIALS];
    SIMD_EACH_VECTOR (v, SIMD_TILE_VECTORS)
        SIMD_EACH (k, SIMD_PARTIALS)
            partials[v][k] = w_set(0);
    TP_NO_UNROLL
    for (; count > 0; count--, codes += TP_TILE * sizeof(uint32_t), query += TP_FIELDS) {
        TP_PREFETCH(codes, SIMD_SCAN_AHEAD);
        SIMD_EACH_VECTOR (v, SIMD_TILE_VECTORS) {
            words packed = w_load(codes + v * sizeof(words));
            SIMD_IN_ORDER(packed);
            SIMD_EACH (f, TP_FIELDS) {
                words *partial = &partials[v][f % SIMD_PARTIALS];
                *partial = b_dot(*partial, w_and(packed, w_set(0x03030303)), w_set(query[f]));
                SIMD_IN_ORDER(*partial);
                packed = w_shift_right(packed, 2);
            }
        }
    }
    SIMD_EACH_VECTOR (v, SIMD_TILE_VECTORS)
        SIMD_EACH (k, SIMD_PARTIALS)
            totals[v] = w_add(totals[v], b_total(partials[v][k]));
}

SIMD_INLINE floats estimates_of(const tp_tile_header *header, size_t lane, words total,
                                const tp_query *query) {
    floats scale = f_from_bits(w_and(w_load(header->scale_and_error + lane), w_set(0xffff0000u)));
    floats dot = f_sub(f_sub(f_convert(total), f_set(SIMD_TOTAL_OFFSET)), f_set(query->centre));
    floats sum = f_fma_relaxed(f_mul(dot, f_set(query->unit)), scale, f_set(query->mean_logit));
    SIMD_EACH (d, TP_DIRECTIONS)
        sum = f_fma_relaxed(f_load(header->along[d] + lane), f_set(query->along[d]), sum);
    return sum;
}

SIMD_INLINE floats margins_of(const tp_tile_header *header, size_t lane, tp_margin margin) {
    floats error = f_from_bits(w_shift_left(w_load(header->scale_and_error + lane), 16));
    return f_fma_relaxed(error, f_set(margin.per_error), f_set(margin.rounding));
}

SIMD_KERNEL void bound_block(const char *tiles, const tp_query *query, tp_margin margin,
                             const float *bias, float *bounds, float *margins) {
    const size_t steps = query->columns / TP_STEP;
    for (size_t first = 0; first < TP_BLOCK; first += TP_TILE) {
        const tp_tile_header *header = (const tp_tile_header *)(const void *)tiles;
        const char *codes = tiles + sizeof *header;
        SIMD_EACH (line, sizeof *header / 64)
            TP_PREFETCH(tiles, SIMD_SCAN_AHEAD + 64 * line);

        words totals[SIMD_TILE_VECTORS];
        SIMD_EACH_VECTOR (v, SIMD_TILE_VECTORS)
            totals[v] = w_set(SIMD_TOTAL_OFFSET);
        for (size_t step = 0; step < steps; step += SIMD_STEPS_IN_RUN)
            add_run(totals, codes + step * TP_TILE * sizeof(uint32_t),
                    query->codes + step * TP_FIELDS, tp_min_size(steps - step, SIMD_STEPS_IN_RUN));

        SIMD_EACH_VECTOR (v, SIMD_TILE_VECTORS) {
            size_t at = first + v * SIMD_LANES;
            floats reach = margins_of(header, v * SIMD_LANES, margin);
            floats upper = f_add(estimates_of(header, v * SIMD_LANES, totals[v], query), reach);
            f_store(margins + at, reach);
            f_store(bounds + at, bias ? f_add(upper, f_load(bias + at)) : upper);
        }
        tiles += tp_tile_bytes(query->columns);
    }
    simd_leave();
}

/* ---- Exact logits ---- */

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

/* ---- The build ---- */

SIMD_KERNEL void rotate_tile(const float *rotation, size_t size, const float *in, float *out) {
    for (size_t j = 0; j < size; j += SIMD_GROUP) {
        floats sums[SIMD_GROUP][SIMD_TILE_VECTORS];
        SIMD_EACH (k, SIMD_GROUP)
            SIMD_EACH_VECTOR (v, SIMD_TILE_VECTORS)
                sums[k][v] = f_set(0);
        for (size_t i = 0; i < size; i++)
            SIMD_EACH (k, SIMD_GROUP)
                SIMD_EACH_VECTOR (v, SIMD_TILE_VECTORS)
                    sums[k][v] = f_fma_relaxed(f_load(in + i * TP_TILE + v * SIMD_LANES),
                                               f_set(rotation[(j + k) * size + i]), sums[k][v]);
        SIMD_EACH (k, SIMD_GROUP)
            SIMD_EACH_VECTOR (v, SIMD_TILE_VECTORS)
                f_store(out + (j + k) * TP_TILE + v * SIMD_LANES, sums[k][v]);
    }
    simd_leave();
}

/* The including file names this function. */
const tp_head_kernels *SIMD_KERNELS(void) {
    static const tp_head_kernels table = {bound_block, multiply_rows, rotate_tile};
    return &table;
}
