/* Building the sketch, a tile at a time. A tile's floats lie column by column with its tokens side
 * by side, so every inner loop here is over TP_TILE lanes, which compilers vectorise. */
#include "sampler/head/sketch.h"

#include <stdlib.h>

#include "dispatch/guard.h"

#if defined(TOKPICK_HEAD)

/* The chance that any logit of a step is above its bound. */
#define TP_MISS_CHANCE 1e-8

/* Four levels fit a normal variate best when they are this many deviations apart. */
#define TP_LEVEL_SPACING 0.996f

#define TP_SKETCH_ALIGNMENT 64
#define TP_EACH_LANE(t) for (size_t t = 0; t < TP_TILE; t++)

typedef float tile_column[TP_TILE];

/* Of one slice of each token's row r, and its levels c, which run from -1.5 to 1.5. */
typedef struct slice_sums {
    tile_column rr, rc, cc;
} slice_sums;

typedef struct tile_builder {
    const tp_sketch *sketch;
    tile_column *columns, *mixed;
    slice_sums *sums;
    float *row;
} tile_builder;

/* ---- Into the basis ---- */

static void add_squares(float *sums, const tile_column *columns, size_t count) {
    tile_column own = {0};
    for (size_t j = 0; j < count; j++)
        TP_EACH_LANE (t)
            own[t] += columns[j][t] * columns[j][t];
    memcpy(sums, own, sizeof own);
}

/* Tokens past the vocabulary repeat its last. */
static void read_tile(const tile_builder *self, size_t first) {
    const tp_basis *basis = &self->sketch->basis;
    memset(self->columns, 0, basis->columns * sizeof(tile_column));
    TP_EACH_LANE (t) {
        const tokpick_head_params *params = &self->sketch->params;
        tp_read_weights(params, tp_min_size(first + t, params->vocab - 1), self->row);
        for (size_t j = 0; j < basis->width; j++)
            self->columns[j][t] = (self->row[j] - basis->mean[j]) * basis->scales[j];
    }
}

static void remove_direction(const tile_builder *self, const float *direction, float *along) {
    const size_t width = self->sketch->basis.width;
    tile_column own = {0};
    for (size_t j = 0; j < width; j++)
        TP_EACH_LANE (t)
            own[t] += direction[j] * self->columns[j][t];
    for (size_t j = 0; j < width; j++) {
        float part = direction[j], *column = self->columns[j];
        TP_EACH_LANE (t)
            column[t] -= part * own[t];
    }
    memcpy(along, own, sizeof own);
}

static void rotate_slices(const tile_builder *self) {
    const tp_basis *basis = &self->sketch->basis;
    tp_mix_slices(basis, self->columns[0], TP_TILE, self->mixed[0]);
    for (size_t first = 0; first < basis->columns; first += basis->slice)
        self->sketch->kernels->rotate_tile(basis->rotations + first * basis->slice, basis->slice,
                                           self->mixed[first], self->columns[first]);
}

/* ---- Coding ---- */

/* Writes a slice's words. A weight beyond `spacing` takes an outer level. */
static slice_sums code_slice(const tile_column *columns, size_t count, const float *spacing,
                             uint32_t *out) {
    slice_sums sums = {{0}, {0}, {0}};
    for (size_t first = 0; first < count; first += TP_STEP, out += TP_TILE) {
        uint32_t words[TP_TILE] = {0};
        for (size_t j = 0; j < TP_STEP; j++) {
            const uint32_t place = 8 * (j % 4) + 2 * (uint32_t)(j / 4);
            TP_EACH_LANE (t) {
                float r = columns[first + j][t];
                int32_t code = (r > -spacing[t]) + (r > 0) + (r > spacing[t]);
                float c = (float)code - 1.5f;
                words[t] |= (uint32_t)code << place;
                sums.rr[t] += r * r;
                sums.rc[t] += r * c;
                sums.cc[t] += c * c;
            }
        }
        memcpy(out, words, sizeof words);
    }
    return sums;
}

/* The scale at which the coded row's error is at right angles to the row, as a bfloat16. */
static float scale_of(const tile_builder *self, size_t t) {
    double rr = 0, rc = 0;
    for (size_t k = 0; k < self->sketch->basis.slice_count; k++)
        rr += self->sums[k].rr[t], rc += self->sums[k].rc[t];
    /* A row so short that its squares may have underflowed is within the allowance for rounding. */
    return rr > 0x1p-80 ? tp_float_of((tp_bits_of((float)(rr / rc)) + 0x8000) & 0xffff0000u) : 0;
}

/* What to multiply a state's length by, for a margin that a logit passes with a chance of at most
 * e^(-z^2 / 2). In each slice the error has a part along the row, which is taken at its worst, and
 * a part across it, which meets the state at a random angle. The state's own rounding is random
 * too. docs/exactness.md derives the sum. */
static double error_of(const tile_builder *self, size_t t, double scale, double z_squared) {
    const tp_basis *basis = &self->sketch->basis;
    double variances_squared = 0, coded_squared = 0;
    for (size_t k = 0; scale > 0 && k < basis->slice_count; k++) {
        double rr = self->sums[k].rr[t], rc = self->sums[k].rc[t], cc = self->sums[k].cc[t];
        double length = sqrt(rr), coded_along = rr > 0x1p-120 ? rc / length : 0;
        double along = scale * coded_along - length;
        double across_squared = scale * scale * (cc * (1 + 0x1p-12) - coded_along * coded_along);
        double variance = across_squared / (double)(basis->slice - 1);
        z_squared += along * along / variance;
        variances_squared += variance * variance;
        coded_squared += scale * scale * cc;
    }
    double of_rounding = coded_squared * TP_STATE_UNIT * TP_STATE_UNIT / 4 *
                         sqrt((double)basis->slice_count) / (double)basis->columns;
    return sqrt(z_squared * (sqrt(variances_squared) + of_rounding));
}

/* NaN wins, so that it is never lost. */
static float higher_of(float known, double value) {
    return tp_is_nan(known) || value <= known ? known : (float)value;
}

static void finish_header(const tile_builder *self, tp_tile_header *header,
                          tp_block_limits *limits) {
    double z_squared = 2 * log((double)self->sketch->params.vocab / TP_MISS_CHANCE);
    TP_EACH_LANE (t) {
        float scale = scale_of(self, t);
        double error = error_of(self, t, scale, z_squared), cc = 0;
        uint32_t rounded_up = (tp_bits_of((float)(error * (1 + 0x1p-12))) + 0xffff) >> 16;
        header->scale_and_error[t] = tp_bits_of(scale) | (rounded_up & 0xffff);
        for (size_t k = 0; k < self->sketch->basis.slice_count; k++)
            cc += self->sums[k].cc[t];
        if (scale > 0)
            limits->coded_per_error = higher_of(limits->coded_per_error, scale * sqrt(cc) / error);
    }
}

static void build_tile(const tile_builder *self, size_t first, double mean_length) {
    const tp_basis *basis = &self->sketch->basis;
    tp_block_limits *limits = &self->sketch->limits[first / TP_BLOCK];
    tp_tile_header *header = (tp_tile_header *)(void *)tp_tile_of(self->sketch, first);
    tile_column squares, spacing;

    read_tile(self, first);
    add_squares(squares, (const tile_column *)self->columns, basis->columns);
    TP_EACH_LANE (t)
        limits->length = higher_of(limits->length, sqrtf(squares[t]) + mean_length);
    for (size_t d = 0; d < TP_DIRECTIONS; d++)
        remove_direction(self, basis->directions + d * basis->columns, header->along[d]);
    rotate_slices(self);

    add_squares(squares, (const tile_column *)self->columns, basis->columns);
    TP_EACH_LANE (t)
        spacing[t] = TP_LEVEL_SPACING * sqrtf(squares[t] / (float)basis->columns);
    uint32_t *words = (uint32_t *)(void *)(header + 1);
    for (size_t k = 0; k < basis->slice_count; k++)
        self->sums[k] =
            code_slice((const tile_column *)self->columns + k * basis->slice, basis->slice, spacing,
                       words + k * basis->slice / TP_STEP * TP_TILE);
    finish_header(self, header, limits);
}

/* ---- The whole sketch ---- */

static void build_blocks(const tile_builder *self, size_t begin, size_t end) {
    const tp_basis *basis = &self->sketch->basis;
    double squares = 0;
    for (size_t j = 0; j < basis->width; j++)
        squares += pow((double)basis->mean[j] * basis->scales[j], 2);
    for (size_t block = begin; block < end; block++) {
        const tp_block_limits least = {1, 0};
        self->sketch->limits[block] = least;
        for (size_t first = 0; first < TP_BLOCK; first += TP_TILE)
            build_tile(self, block * TP_BLOCK + first, sqrt(squares));
    }
}

/* A thread that gets no memory leaves its blocks with a length of 0. */
static void build_part(void *job, size_t thread, size_t thread_count) {
    const tp_sketch *sketch = (const tp_sketch *)job;
    const size_t columns = sketch->basis.columns;
    tp_float_mode host_mode = tp_enter_default_mode();
    tile_builder self = {sketch, (tile_column *)malloc(2 * columns * sizeof(tile_column)), NULL,
                         (slice_sums *)malloc(sketch->basis.slice_count * sizeof(slice_sums)),
                         (float *)malloc(columns * sizeof(float))};
    if (self.columns && self.sums && self.row) {
        self.mixed = self.columns + columns;
        build_blocks(&self, tp_part_start(sketch->block_count, thread, thread_count),
                     tp_part_start(sketch->block_count, thread + 1, thread_count));
    }
    free(self.columns);
    free(self.sums);
    free(self.row);
    tp_leave_default_mode(host_mode);
}

static tokpick_status allocate_sketch(tp_sketch *sketch) {
    const size_t blocks = sketch->block_count = tp_block_count(sketch->params.vocab);
    uint64_t tile_bytes =
        (uint64_t)blocks * (TP_BLOCK / TP_TILE) * tp_tile_bytes(sketch->basis.columns);
    size_t bias_bytes = sketch->params.bias ? blocks * TP_BLOCK * sizeof(float) : 0;
    uint64_t bytes =
        TP_SKETCH_ALIGNMENT + tile_bytes + bias_bytes + blocks * sizeof(tp_block_limits);
    sketch->memory = bytes == (size_t)bytes ? calloc((size_t)bytes, 1) : NULL;
    TP_ALLOCATED(sketch->memory, "the head");
    sketch->bytes = (size_t)bytes + sketch->basis.bytes;
    sketch->tiles = (char *)sketch->memory + (0 - (uintptr_t)sketch->memory) % TP_SKETCH_ALIGNMENT;
    char *after_tiles = sketch->tiles + tile_bytes;
    sketch->raised_bias = bias_bytes ? (float *)(void *)after_tiles : NULL;
    sketch->limits = (tp_block_limits *)(void *)(after_tiles + bias_bytes);
    return TOKPICK_OK;
}

tokpick_status tp_build_sketch(tp_sketch *sketch) {
    const tokpick_head_params *params = &sketch->params;
    TP_TRY(tp_fit_basis(&sketch->basis, params));
    TP_TRY(allocate_sketch(sketch));

    /* A sum of n floats is off by at most n * 2^-24 of its terms' sizes, in any order. That covers
     * the exact logit and the three directions. A product with an n by n orthogonal matrix is off
     * by n^1.5 * 2^-24, and row and state each go through two. */
    const tp_basis *basis = &sketch->basis;
    double matrices = pow((double)basis->slice, 1.5) + pow((double)basis->slice_count, 1.5);
    sketch->rounding = ((1 + TP_DIRECTIONS) * (double)basis->columns + 2 * matrices + 64) * 0x1p-24;
    sketch->rounding += params->tolerance;

    for (size_t id = 0; sketch->raised_bias && id < params->vocab; id++) {
        float bias = params->bias[id];
        sketch->raised_bias[id] =
            tp_is_finite(bias) ? bias + (float)sketch->rounding * fabsf(bias) : bias;
    }

    tp_run_task(params, params->context, build_part, sketch);
    float longest = 0;
    for (size_t block = 0; block < sketch->block_count; block++) {
        TP_DEMAND(sketch->limits[block].length != 0, TOKPICK_OUT_OF_MEMORY,
                  "no memory for the head, or `run` left out a thread");
        longest = higher_of(longest, sketch->limits[block].length);
    }
    sketch->longest = longest;
    return TOKPICK_OK;
}

void tp_free_sketch(tp_sketch *sketch) {
    free(sketch->basis.mean);
    free(sketch->memory);
}

#endif
