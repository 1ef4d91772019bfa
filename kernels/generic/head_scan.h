/* The scan of a head's sketch: a bound on each logit of a few states. */

/* A 16-bit sum holds this many columns' tables. */
#define SIMD_RUN_COLUMNS (256 * TP_SUMMED_COLUMNS)

/* The hardware's own prefetching stops at the end of each page. */
#define SIMD_SCAN_AHEAD 4096

/* Adds the entries of `columns` columns to totals[r][b], which has row r's tokens of byte b.
 *
 * Four lookups are added as bytes, which cannot carry. Widening those to 16 bits would take two
 * masks and two sums. Instead the words are added as they are, carries and all, and the odd bytes
 * once more alone. Taking the second sum from the first then leaves that of the even bytes. */
SIMD_INLINE void add_run(words (*totals)[4], const char *codes, const tp_scanned_row *rows,
                         size_t count, size_t first_column, size_t columns) {
    words all[TP_SCANNED_ROWS], odd[TP_SCANNED_ROWS];
    const uint8_t *tables[TP_SCANNED_ROWS];
    SIMD_EACH (r, count) {
        all[r] = odd[r] = w_set(0);
        tables[r] = rows[r].query->tables + first_column / 2 * TP_TABLE_ENTRIES;
    }
    TP_NO_UNROLL
    for (size_t at = 0; at < columns / 2 * TP_TABLE_ENTRIES; at += 4 * TP_TABLE_ENTRIES) {
        words nibbles[4];
        SIMD_EACH (v, 2) {
            if (v * SIMD_TILE % 64 == 0)
                TP_PREFETCH(codes, SIMD_SCAN_AHEAD);
            words packed = w_load(codes);
            nibbles[2 * v] = w_and(packed, w_set(0x0f0f0f0f));
            nibbles[2 * v + 1] = w_and(w_shift_right(packed, 4), w_set(0x0f0f0f0f));
            codes += SIMD_TILE;
        }
        SIMD_EACH (r, count) {
            words found[4];
            SIMD_EACH (k, 4)
                found[k] = b_look_up(tables[r] + at + k * TP_TABLE_ENTRIES, nibbles[k]);
            words sum = w_add(w_add(found[0], found[1]), w_add(found[2], found[3]));
            all[r] = w_add(all[r], sum);
            odd[r] = w_add(odd[r], b_odd(sum));
            SIMD_IN_ORDER(odd[r]);
        }
    }
    SIMD_EACH (r, count) {
        const words pairs[2] = {w_sub(all[r], w_shift_left(odd[r], 8)), odd[r]};
        SIMD_EACH (b, 2) {
            totals[r][b] = w_add(totals[r][b], w_and(pairs[b], w_set(0xffff)));
            totals[r][b + 2] = w_add(totals[r][b + 2], w_shift_right(pairs[b], 16));
        }
    }
}

/* A total is below 2^24, so it converts exactly. */
SIMD_INLINE void write_bounds(const tp_sketch_block *block, size_t first, const words *totals,
                              const tp_scanned_row *row) {
    const tp_query *query = row->query;
    floats sums[4];
    SIMD_EACH (b, 4) {
        const size_t at = first + b * SIMD_LANES;
        if (at % 16 == 0) { /* the next block's, a line at a time */
            SIMD_EACH (d, TP_DIRECTIONS)
                TP_PREFETCH(block->header->along[d] + at, sizeof(tp_block_header));
            TP_PREFETCH(block->header->scale_and_error + at, sizeof(tp_block_header));
            TP_PREFETCH(row->bounds + at, TP_BLOCK * sizeof(float));
        }
        const words packed = w_load(block->header->scale_and_error + at);
        floats dot = f_mul(f_sub(f_convert(totals[b]), f_set(query->centre)), f_set(query->unit));
        sums[b] = f_fma_relaxed(f_from_bits(w_shift_left(packed, 16)), f_set(row->margin.per_error),
                                f_set(row->offset + row->margin.fixed));
        sums[b] = f_fma_relaxed(f_from_bits(w_and(packed, w_set(0xffff0000u))), dot, sums[b]);
        SIMD_EACH (d, TP_DIRECTIONS)
            sums[b] = f_fma_relaxed(f_load(block->header->along[d] + at), f_set(query->along[d]),
                                    sums[b]);
    }
    for (size_t c = 0; c < row->column_count; c++) {
        TP_PREFETCH(row->columns[c] + first, 2 * TP_BLOCK);
        words bytes = w_load(row->columns[c] + first);
        SIMD_EACH (b, 4) {
            floats value = f_convert(w_and(bytes, w_set(0xff)));
            sums[b] = f_fma_relaxed(value, f_set(row->factors[c]), sums[b]);
            bytes = w_shift_right(bytes, 8);
        }
    }
    SIMD_EACH (b, 4) {
        const size_t at = first + b * SIMD_LANES;
        f_store(row->bounds + at, block->bias ? f_add(sums[b], f_load(block->bias + at)) : sums[b]);
    }
}

SIMD_KERNEL void bound_block(const tp_sketch_block *block, const tp_scanned_row *rows,
                             size_t count) {
    const size_t columns = block->columns;
    for (size_t first = 0; first < TP_BLOCK; first += SIMD_TILE) {
        words totals[TP_SCANNED_ROWS][4];
        SIMD_EACH (i, 4 * TP_SCANNED_ROWS)
            totals[i / 4][i % 4] = w_set(0);
        for (size_t first_column = 0; first_column < columns; first_column += SIMD_RUN_COLUMNS) {
            const char *codes = block->codes + (first * columns + first_column * SIMD_TILE) / 4;
            const size_t run_columns = tp_min_size(columns - first_column, SIMD_RUN_COLUMNS);
            /* A constant count keeps each row's sums in registers. */
            if (count == 1)
                add_run(totals, codes, rows, 1, first_column, run_columns);
            else if (count == 2)
                add_run(totals, codes, rows, 2, first_column, run_columns);
            else if (count == 3)
                add_run(totals, codes, rows, 3, first_column, run_columns);
            else
                add_run(totals, codes, rows, 4, first_column, run_columns);
        }
        for (size_t r = 0; r < count; r++)
            write_bounds(block, first, totals[r], &rows[r]);
    }
    simd_leave();
}
