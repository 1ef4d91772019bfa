/* The sketch of an output projection as the kernels read it, and the table of those kernels.
 *
 * A weight is a code from 0 to 3, which stands for (code - 1.5) * scale. The codes of two columns
 * make a nibble, and a state has a table of the 16 products that each nibble can stand for. So a
 * scan is a run of byte shuffles and sums, as in the fast scan of product quantisers.
 *
 * A tile is as many tokens as a vector has bytes: byte b of lane l belongs to token b * lanes + l.
 * It has a vector for each four columns, with the first of them in each byte's lowest bits. A block
 * is a row of tiles. So the layout is the instruction set's own, and only its kernels know it. */
#ifndef TOKPICK_KERNELS_HEAD_H
#define TOKPICK_KERNELS_HEAD_H

#include "kernels/source.h"

/* Columns come in multiples of this many. */
#define TP_STEP 16

/* The tables of this many columns are added in bytes, so their entries add up to 255 at most. */
#define TP_SUMMED_COLUMNS 8
#define TP_TABLE_ENTRIES 16

/* A scan takes this many states together. */
#define TP_SCANNED_ROWS 4

/* A row's parts along a few directions are kept as floats, and a state may take a few columns from
 * a cache, at 8 bits. Only the rest goes through the codes. */
#define TP_DIRECTIONS 3
#define TP_MOST_TAKEN 8

/* The build takes this many tokens side by side, column by column. */
#define TP_PANEL 32

typedef struct tp_block_header {
    float along[TP_DIRECTIONS][TP_BLOCK];
    uint32_t scale_and_error[TP_BLOCK]; /* two bfloat16, the scale in the high half */
} tp_block_header;

TP_INLINE size_t tp_code_bytes(size_t columns) { return columns / 4 * TP_BLOCK; }

/* A hidden state in the sketch's terms. */
typedef struct tp_query {
    uint8_t *tables; /* one for each two columns */
    float unit;      /* what an entry of 1 stands for */
    float centre;    /* the sum of entries that stands for 0 */
    float along[TP_DIRECTIONS];
} tp_query;

/* A token's margin is `per_error` times its error, plus `fixed`. */
typedef struct tp_margin {
    float per_error, fixed;
} tp_margin;

/* One state's part in the scan of one block. */
typedef struct tp_scanned_row {
    const tp_query *query;
    tp_margin margin;
    float offset; /* added to every estimate */
    size_t column_count;
    const uint8_t *columns[TP_MOST_TAKEN]; /* from code_column */
    float factors[TP_MOST_TAKEN];          /* of their bytes */
    float *bounds;
} tp_scanned_row;

typedef struct tp_sketch_block {
    const tp_block_header *header;
    const char *codes;
    size_t columns;
    const float *bias; /* or NULL */
} tp_sketch_block;

/* Rows of weights, at any alignment. */
typedef struct tp_matrix {
    const char *rows;
    size_t width, stride;
    tokpick_dtype dtype;
} tp_matrix;

typedef float tp_panel_column[TP_PANEL];

/* Of one slice of each token's row r, and its levels c, which run from -1.5 to 1.5. */
typedef struct tp_slice_sums {
    tp_panel_column rr, rc, cc;
} tp_slice_sums;

/* Where a slice of a panel lies in its block. */
typedef struct tp_code_place {
    char *codes; /* the block's, whose panels are coded in order */
    size_t columns, first_column, first_token;
} tp_code_place;

typedef struct tp_head_kernels {
    /* Upper bounds on a block's logits, each its estimate plus its margin, for up to
     * TP_SCANNED_ROWS states. */
    void (*bound_block)(const tp_sketch_block *block, const tp_scanned_row *rows, size_t count);

    /* Exact. Column j's product is rounded, and added to sum j % TP_STEP. Those sums are then
     * folded in halves. `vector` is padded with zeros to a multiple of TP_STEP. */
    void (*multiply_rows)(const tp_matrix *matrix, const float *vector, const int32_t *ids,
                          size_t count, float *products);

    /* The rest are for the build. This is (row - mean) * scales, and may work in place. */
    void (*centre_row)(const char *row, tokpick_dtype dtype, const float *mean, const float *scales,
                       size_t width, float *out);

    /* out = matrix * in, where each is `size` vectors of `length` floats, a multiple of TP_STEP. */
    void (*transform)(const float *matrix, size_t size, const float *in, size_t length, float *out);

    void (*sum_squares)(const float *panel, size_t columns, float *sums);

    /* Takes each token's part along a unit vector off it, and writes that part's length. */
    void (*remove_direction)(float *panel, size_t columns, const float *direction, float *along);

    /* A weight beyond its token's `spacing` takes an outer level. */
    void (*code_slice)(const float *panel, size_t columns, const float *spacing,
                       const tp_code_place *place, tp_slice_sums *sums);

    /* Writes a block's values as bytes, and returns the unit: a value is (byte - 128) * unit, to
     * within TP_COLUMN_ERROR units. */
    float (*code_column)(const float *values, uint8_t *bytes);
} tp_head_kernels;

#define TP_COLUMN_ERROR 0.501f

#endif
