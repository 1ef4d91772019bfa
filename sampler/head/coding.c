/* Coding one block of a sketch, a panel of tokens at a time. */
#include "sampler/head/sketch.h"

#if defined(TOKPICK_HEAD)

/* Four levels fit a normal variate best when they are this many deviations apart. */
#define TP_LEVEL_SPACING 0.996f

/* Rows are turned into a panel this many at a time. */
#define TP_TURNED_ROWS 8

typedef struct panel_coder {
    const tp_sketch *sketch;
    void *context;
    size_t block;
    float *panel, *other; /* each has TP_PANEL floats for each column */
    float *cached;        /* a block's floats for each of the cache's slots */
    tp_slice_sums *sums;  /* by slice */
} panel_coder;

size_t tp_coding_scratch_floats(const tp_sketch *sketch) {
    return 2 * sketch->basis.columns * TP_PANEL + TP_MOST_CACHED * TP_BLOCK +
           sketch->basis.slice_count * sizeof(tp_slice_sums) / sizeof(float) + TP_STEP;
}

/* ---- Into the basis ---- */

/* Tokens past the vocabulary repeat its last. */
static void read_panel(const panel_coder *self, size_t first_token) {
    const tokpick_head_params *params = &self->sketch->params;
    const tp_basis *basis = &self->sketch->basis;
    const size_t width = basis->width;
    for (size_t first = 0; first < TP_PANEL; first += TP_TURNED_ROWS) {
        for (size_t t = 0; t < TP_TURNED_ROWS; t++) {
            float *row = self->other + t * width;
            size_t token = tp_min_size(first_token + first + t, params->vocab - 1);
            self->sketch->kernels->centre_row(tp_weights_of(params, self->context, token, row),
                                              params->dtype, basis->mean, basis->scales, width,
                                              row);
        }
        for (size_t j = 0; j < width; j++) {
            float column[TP_TURNED_ROWS];
            TP_UNROLL
            for (size_t t = 0; t < TP_TURNED_ROWS; t++)
                column[t] = self->other[t * width + j];
            memcpy(self->panel + j * TP_PANEL + first, column, sizeof column);
        }
    }
    memset(self->panel + width * TP_PANEL, 0, (basis->columns - width) * sizeof(tp_panel_column));
}

static void rotate_panel(const panel_coder *self) {
    const tp_basis *basis = &self->sketch->basis;
    const tp_head_kernels *kernels = self->sketch->kernels;
    kernels->transform(basis->mixing, basis->slice_count, self->panel, basis->slice * TP_PANEL,
                       self->other);
    for (size_t first = 0; first < basis->columns; first += basis->slice)
        kernels->transform(basis->rotations + first * basis->slice, basis->slice,
                           self->other + first * TP_PANEL, TP_PANEL,
                           self->panel + first * TP_PANEL);
}

/* ---- Each token's scale and error ---- */

/* The scale at which the coded row's error is at right angles to the row, as a bfloat16. */
static float scale_of(const panel_coder *self, size_t t) {
    double rr = 0, rc = 0;
    for (size_t k = 0; k < self->sketch->basis.slice_count; k++)
        rr += self->sums[k].rr[t], rc += self->sums[k].rc[t];
    /* A row so short that its squares may have underflowed is within the allowance for rounding. */
    return rr > 0x1p-80 ? tp_float_of((tp_bits_of((float)(rr / rc)) + 0x8000) & 0xffff0000u) : 0;
}

/* What to multiply a state's length by, for a margin that a logit passes with a chance of at most
 * e^(-z^2 / 2). In each slice the error has a part along the row, which is taken at its worst, and
 * a part across it, which meets the state at a random angle. The tables' rounding is random too.
 * docs/exactness.md derives the sum. */
static double error_of(const panel_coder *self, size_t t, double scale, double z_squared) {
    const tp_basis *basis = &self->sketch->basis;
    double variances_squared = 0;
    for (size_t k = 0; scale > 0 && k < basis->slice_count; k++) {
        double rr = self->sums[k].rr[t], rc = self->sums[k].rc[t], cc = self->sums[k].cc[t];
        double length = sqrt(rr), coded_along = rr > 0x1p-120 ? rc / length : 0;
        double along = scale * coded_along - length;
        double across_squared = scale * scale * (cc * (1 + 0x1p-12) - coded_along * coded_along);
        double variance = across_squared / (double)(basis->slice - 1);
        z_squared += along * along / variance;
        variances_squared += variance * variance;
    }
    double of_tables =
        scale * scale * TP_TABLE_UNIT * TP_TABLE_UNIT / 8 * sqrt((double)basis->slice_count);
    return sqrt(z_squared * (sqrt(variances_squared) + of_tables));
}

static void write_scales_and_errors(const panel_coder *self, uint32_t *out) {
    tp_block_limits *limits = &self->sketch->limits[self->block];
    const double z_squared = tp_z_squared(1);
    for (size_t t = 0; t < TP_PANEL; t++) {
        float scale = scale_of(self, t);
        double error = error_of(self, t, scale, z_squared), cc = 0;
        uint32_t rounded_up = (tp_bits_of((float)(error * (1 + 0x1p-12))) + 0xffff) >> 16;
        out[t] = tp_bits_of(scale) | (rounded_up & 0xffff);
        for (size_t k = 0; k < self->sketch->basis.slice_count; k++)
            cc += self->sums[k].cc[t];
        if (scale > 0)
            limits->coded_per_error =
                tp_higher_of(limits->coded_per_error, scale * sqrt(cc) / error);
    }
}

/* ---- A block ---- */

/* Of the block's tokens from `first`. */
static void code_panel(const panel_coder *self, size_t first, double mean_length) {
    const tp_sketch *sketch = self->sketch;
    const tp_basis *basis = &sketch->basis;
    const tp_head_kernels *kernels = sketch->kernels;
    tp_block_limits *limits = &sketch->limits[self->block];
    tp_block_header *header = &sketch->headers[self->block];
    tp_panel_column squares, spacing;

    read_panel(self, self->block * TP_BLOCK + first);
    for (size_t slot = 0; slot < sketch->cache.slot_count; slot++)
        memcpy(self->cached + slot * TP_BLOCK + first,
               self->panel + sketch->cache.column_in[slot] * TP_PANEL, sizeof(tp_panel_column));
    kernels->sum_squares(self->panel, basis->columns, squares);
    for (size_t t = 0; t < TP_PANEL; t++)
        limits->length = tp_higher_of(limits->length, sqrtf(squares[t]) + mean_length);
    for (size_t d = 0; d < TP_DIRECTIONS; d++)
        kernels->remove_direction(self->panel, basis->columns,
                                  basis->directions + d * basis->columns, header->along[d] + first);
    rotate_panel(self);

    kernels->sum_squares(self->panel, basis->columns, squares);
    for (size_t t = 0; t < TP_PANEL; t++)
        spacing[t] = TP_LEVEL_SPACING * sqrtf(squares[t] / (float)basis->columns);
    for (size_t k = 0; k < basis->slice_count; k++) {
        const tp_code_place place = {sketch->codes + self->block * tp_code_bytes(basis->columns),
                                     basis->columns, k * basis->slice, first};
        kernels->code_slice(self->panel + place.first_column * TP_PANEL, basis->slice, spacing,
                            &place, &self->sums[k]);
    }
    write_scales_and_errors(self, header->scale_and_error + first);
}

void tp_code_block(const tp_sketch *sketch, size_t block, void *context, float *scratch) {
    const tp_basis *basis = &sketch->basis;
    float *panel = scratch + (0 - (uintptr_t)scratch) / sizeof(float) % TP_STEP; /* at a line */
    float *other = panel + basis->columns * TP_PANEL, *cached = other + basis->columns * TP_PANEL;
    const panel_coder self = {sketch,
                              context,
                              block,
                              panel,
                              other,
                              cached,
                              (tp_slice_sums *)(void *)(cached + TP_MOST_CACHED * TP_BLOCK)};
    double squares = 0;
    for (size_t j = 0; j < basis->width; j++)
        squares += pow((double)basis->mean[j] * basis->scales[j], 2.0);

    /* A first write costs the system one fault for each page, where a read first would cost two. */
    memset(sketch->codes + block * tp_code_bytes(basis->columns), 0, tp_code_bytes(basis->columns));
    sketch->limits[block].length = 1;
    for (size_t first = 0; first < TP_BLOCK; first += TP_PANEL)
        code_panel(&self, first, sqrt(squares));
    for (size_t slot = 0; slot < sketch->cache.slot_count; slot++)
        tp_fill_slot(&sketch->cache, sketch->kernels, slot, block, cached + slot * TP_BLOCK);
}

#endif
