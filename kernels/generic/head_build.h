/* The arithmetic of building a sketch. A panel's tokens lie side by side, so that no loop here
 * needs a sum across lanes. */

/* The tokens of a tile, which is also the bytes of a vector. */
#define SIMD_TILE (4 * SIMD_LANES)

#define SIMD_EACH_IN_PANEL(t) for (size_t t = 0; t < TP_PANEL; t += SIMD_LANES)

SIMD_INLINE void centre_row_as(const char *row, tokpick_dtype dtype, const float *mean,
                               const float *scales, size_t width, float *out) {
    size_t j = 0;
    for (; j + SIMD_LANES <= width; j += SIMD_LANES) {
        floats weights = f_load_as(dtype, row + j * tp_dtype_size(dtype));
        f_store(out + j, f_mul(f_sub(weights, f_load(mean + j)), f_load(scales + j)));
    }
    for (; j < width; j++)
        out[j] = (tp_raw_logit(row, dtype, j) - mean[j]) * scales[j];
}

SIMD_KERNEL void centre_row(const char *row, tokpick_dtype dtype, const float *mean,
                            const float *scales, size_t width, float *out) {
    if (dtype == TOKPICK_F32)
        centre_row_as(row, TOKPICK_F32, mean, scales, width, out);
    else if (dtype == TOKPICK_F16)
        centre_row_as(row, TOKPICK_F16, mean, scales, width, out);
    else
        centre_row_as(row, TOKPICK_BF16, mean, scales, width, out);
    simd_leave();
}

/* Eight sums at a time keep the multipliers busy. At either edge, the last one is repeated. */
SIMD_KERNEL void transform(const float *matrix, size_t size, const float *in, size_t length,
                           float *out) {
    for (size_t first = 0; first < length; first += 2 * SIMD_LANES) {
        const size_t at[2] = {first, tp_min_size(first + SIMD_LANES, length - SIMD_LANES)};
        for (size_t j = 0; j < size; j += SIMD_GROUP) {
            const float *rows[SIMD_GROUP];
            floats sums[SIMD_GROUP][2];
            SIMD_EACH (k, SIMD_GROUP) {
                rows[k] = matrix + tp_min_size(j + k, size - 1) * size;
                sums[k][0] = sums[k][1] = f_set(0);
            }
            for (size_t i = 0; i < size; i++)
                SIMD_EACH (k, SIMD_GROUP)
                    SIMD_EACH (v, 2)
                        sums[k][v] = f_fma_relaxed(f_load(in + i * length + at[v]),
                                                   f_set(rows[k][i]), sums[k][v]);
            SIMD_EACH (k, SIMD_GROUP)
                SIMD_EACH (v, 2)
                    f_store(out + tp_min_size(j + k, size - 1) * length + at[v], sums[k][v]);
        }
    }
    simd_leave();
}

/* Each token's product with `direction`, or with itself if that is NULL. */
SIMD_INLINE floats panel_product(const float *panel, size_t columns, const float *direction) {
    floats sums[SIMD_GROUP];
    SIMD_EACH (k, SIMD_GROUP)
        sums[k] = f_set(0);
    for (size_t j = 0; j < columns; j += SIMD_GROUP)
        SIMD_EACH (k, SIMD_GROUP) {
            floats weights = f_load(panel + (j + k) * TP_PANEL);
            sums[k] =
                f_fma_relaxed(weights, direction ? f_set(direction[j + k]) : weights, sums[k]);
        }
    return group_sum(sums);
}

SIMD_KERNEL void sum_squares(const float *panel, size_t columns, float *sums) {
    SIMD_EACH_IN_PANEL (t)
        f_store(sums + t, panel_product(panel + t, columns, NULL));
    simd_leave();
}

SIMD_KERNEL void remove_direction(float *panel, size_t columns, const float *direction,
                                  float *along) {
    SIMD_EACH_IN_PANEL (t) {
        const floats part = panel_product(panel + t, columns, direction);
        const floats opposite = f_sub(f_set(0), part);
        f_store(along + t, part);
        for (size_t j = 0; j < columns; j++) {
            float *weights = panel + j * TP_PANEL + t;
            f_store(weights, f_fma_relaxed(opposite, f_set(direction[j]), f_load(weights)));
        }
    }
    simd_leave();
}

/* Shifts values from 0 to 255 into a tile's vector from the top. Its tokens come in order, so after
 * four calls each is in its own byte. */
SIMD_INLINE void push_bytes(void *tile, floats values) {
    words bytes = w_or(w_shift_right(w_load(tile), 8), w_shift_left(w_truncate(values), 24));
    f_store(tile, f_from_bits(bytes));
}

SIMD_KERNEL void code_slice(const float *panel, size_t columns, const float *spacing,
                            const tp_code_place *place, tp_slice_sums *sums) {
    SIMD_EACH_IN_PANEL (t) {
        const size_t first = (place->first_token + t) / SIMD_TILE * SIMD_TILE;
        char *codes = place->codes + (first * place->columns + place->first_column * SIMD_TILE) / 4;
        const floats high = f_load(spacing + t), low = f_sub(f_set(0), high);
        floats rr = f_set(0), rc = rr, cc = rr;
        for (size_t j = 0; j < columns; j += 4, codes += SIMD_TILE) {
            floats byte = f_set(1.5f * (1 + 4 + 16 + 64));
            SIMD_EACH (k, 4) {
                floats r = f_load(panel + (j + k) * TP_PANEL + t);
                floats c = f_select(f_above(r, f_set(0)),
                                    f_select(f_above(r, high), f_set(1.5f), f_set(0.5f)),
                                    f_select(f_above(r, low), f_set(-0.5f), f_set(-1.5f)));
                byte = f_fma_relaxed(c, f_set((float)(1 << 2 * k)), byte);
                rr = f_fma_relaxed(r, r, rr);
                rc = f_fma_relaxed(r, c, rc);
                cc = f_fma_relaxed(c, c, cc);
            }
            push_bytes(codes, byte);
        }
        f_store(sums->rr + t, rr);
        f_store(sums->rc + t, rc);
        f_store(sums->cc + t, cc);
    }
    simd_leave();
}

SIMD_KERNEL float code_column(const float *values, uint8_t *bytes) {
    floats widest = f_set(0x1p-100f);
    for (size_t t = 0; t < TP_BLOCK; t += SIMD_LANES)
        widest = f_max(f_from_bits(w_and(w_load(values + t), w_set(~TP_SIGN))), widest);
    const float unit = f_largest(widest) / 127;
    memset(bytes, 0, TP_BLOCK);
    for (size_t t = 0; t < TP_BLOCK; t += SIMD_LANES) {
        floats byte = f_fma_relaxed(f_load(values + t), f_set(1 / unit), f_set(128.5f));
        lane_mask is_number = lanes_and(f_above(byte, f_set(0)), f_above(f_set(256), byte));
        push_bytes(bytes + t / SIMD_TILE * SIMD_TILE, f_maskz(is_number, byte));
    }
    simd_leave();
    return unit;
}
