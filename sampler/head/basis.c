#include "sampler/head/basis.h"

#include "sampler/noise.h"

#if defined(TOKPICK_HEAD)

#define TP_SAMPLED_ROWS 1024
#define TP_POWER_ITERATIONS 6
#define TP_TWO_PI 6.283185307179586

/* Each further slice loosens the bounds a little, and a longer one takes longer to rotate. */
#define TP_FEW_SLICES 6

/* The length that pads the width least, and of those the shortest that makes few slices. */
static size_t slice_for(size_t width) {
    size_t best = TP_LEAST_SLICE, least_padding = SIZE_MAX;
    for (size_t slice = TP_LEAST_SLICE; slice <= TP_MOST_SLICE; slice += TP_STEP) {
        size_t padding = (slice - width % slice) % slice;
        if (padding < least_padding || (padding == least_padding && width > best * TP_FEW_SLICES))
            best = slice, least_padding = padding;
    }
    return best;
}

/* ---- Vectors in double ---- */

/* In four sums, which do not wait for each other. `length` is a multiple of 4. */
static double inner_product(const double *a, const double *b, size_t length) {
    double sums[4] = {0};
    for (size_t j = 0; j < length; j += 4)
        for (size_t i = 0; i < 4; i++)
            sums[i] += a[j + i] * b[j + i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

static void add_multiple(double *to, double factor, const double *vector, size_t length) {
    for (size_t j = 0; j < length; j++)
        to[j] += factor * vector[j];
}

/* Makes row `index` a unit vector at right angles to those before it; or 0, if it lies among them.
 */
static void orthonormalise(double *rows, size_t index, size_t length) {
    double *row = rows + index * length, before = inner_product(row, row, length);
    for (const double *other = rows; other < row; other += length)
        add_multiple(row, -inner_product(row, other, length), other, length);
    double after = inner_product(row, row, length);
    double factor = after > 1e-12 * before ? 1 / sqrt(after) : 0;
    for (size_t j = 0; j < length; j++)
        row[j] *= factor;
}

static void store_as_floats(float *to, const double *from, size_t count) {
    for (size_t i = 0; i < count; i++)
        to[i] = (float)from[i];
}

/* ---- The random part ---- */

/* Number `index` of a stream of standard normal variates, by the Box-Muller method. */
static double normal_variate(uint32_t stream, size_t index) {
    double radius = sqrt(-2 * log(tp_uniform(tp_threefry(stream, (uint32_t)index, 0))));
    return radius * cos(TP_TWO_PI * tp_uniform(tp_threefry(stream, (uint32_t)index, 1)));
}

/* Orthonormalised normal rows make a uniformly random rotation. The mixing is Hartley's transform.
 */
static void make_random_parts(tp_basis *basis, double *scratch) {
    const size_t slice = basis->slice, count = basis->slice_count;
    for (size_t j = 0; j < basis->columns; j++)
        basis->dither[j] = (float)tp_uniform(tp_threefry(0, (uint32_t)j, 2));
    for (size_t k = 0; k < count; k++) {
        for (size_t i = 0; i < slice * slice; i++)
            scratch[i] = normal_variate((uint32_t)k, i);
        for (size_t i = 0; i < slice; i++)
            orthonormalise(scratch, i, slice);
        store_as_floats(basis->rotations + k * slice * slice, scratch, slice * slice);

        for (size_t i = 0; i < count; i++) {
            double angle = TP_TWO_PI * (double)(k * i) / (double)count;
            basis->mixing[k * count + i] = (float)((cos(angle) + sin(angle)) / sqrt((double)count));
        }
    }
}

/* ---- The fitted part ---- */

typedef struct row_sample {
    double *rows; /* basis->columns apart */
    size_t count;
    double *mean, *deviation; /* of each column */
} row_sample;

/* Takes each column's mean off the rows. A few examples can make a column seem steadier than it is,
 * so no deviation is left far below the columns' geometric mean. */
static void centre_sample(const row_sample *sample, const tp_basis *basis) {
    double log_sum = 0, varying = 0;
    for (size_t r = 0; r < sample->count; r++)
        add_multiple(sample->mean, 1 / (double)sample->count, sample->rows + r * basis->columns,
                     basis->width);
    for (size_t r = 0; r < sample->count; r++) {
        double *row = sample->rows + r * basis->columns;
        add_multiple(row, -1, sample->mean, basis->width);
        for (size_t j = 0; j < basis->width; j++)
            sample->deviation[j] += row[j] * row[j] / (double)sample->count;
    }
    for (size_t j = 0; j < basis->width; j++)
        if (sample->deviation[j] > 0)
            log_sum += log(sample->deviation[j]), varying++;
    double least_variance = varying > 0 ? exp(log_sum / varying) / 4 : 1;
    for (size_t j = 0; j < basis->width; j++)
        sample->deviation[j] = sqrt(sample->deviation[j] + least_variance);
}

/* A usual row comes out with a length of about 1, which keeps its squares among the floats. */
static void fit_scales(tp_basis *basis, const row_sample *weights, const row_sample *states) {
    double length = sqrt(inner_product(weights->deviation, states->deviation, basis->columns));
    for (size_t j = 0; j < basis->width; j++) {
        double scale = sqrt(states->deviation[j] / weights->deviation[j]) / length;
        basis->scales[j] = (float)tp_clamp(scale, 0x1p-60, 0x1p60);
        basis->mean[j] = (float)weights->mean[j];
        basis->spreads[j] = (float)(weights->deviation[j] * basis->scales[j]);
    }
    for (size_t r = 0; r < weights->count; r++)
        for (size_t j = 0; j < basis->width; j++)
            weights->rows[r * basis->columns + j] *= basis->scales[j];
}

/* The first direction is the mean state's, if there is one. The others are those in which the rows
 * vary most, by power iteration. `directions` has room for one more. */
static void fit_directions(tp_basis *basis, const row_sample *weights, const row_sample *states,
                           double *directions) {
    const size_t columns = basis->columns;
    for (size_t j = 0; j < basis->width; j++)
        directions[j] = states->mean[j] / basis->scales[j];
    orthonormalise(directions, 0, columns);

    double *previous = directions + TP_DIRECTIONS * columns;
    for (size_t d = states->count > 0; d < TP_DIRECTIONS; d++) {
        double *direction = directions + d * columns;
        for (size_t j = 0; j < basis->width; j++)
            direction[j] = normal_variate(~(uint32_t)d, j);
        for (int round = 0; round < TP_POWER_ITERATIONS; round++) {
            memcpy(previous, direction, columns * sizeof(double));
            memset(direction, 0, columns * sizeof(double));
            for (size_t r = 0; r < weights->count; r++) {
                const double *row = weights->rows + r * columns;
                add_multiple(direction, inner_product(row, previous, columns), row, columns);
            }
            orthonormalise(directions, d, columns);
        }
    }
    store_as_floats(basis->directions, directions, TP_DIRECTIONS * columns);
}

/* Hands out zeroed arrays from one allocation. */
static double *take_doubles(double **pool, size_t count) { return (*pool += count) - count; }

static row_sample take_sample(double **pool, size_t count, size_t room, size_t columns) {
    row_sample sample = {take_doubles(pool, room * columns), count, NULL, NULL};
    sample.mean = take_doubles(pool, columns);
    sample.deviation = take_doubles(pool, columns);
    return sample;
}

void tp_add_state(tp_basis *basis, const float *state) {
    bool is_kept = basis->state_count < TP_MOST_STATES;
    for (size_t j = 0; is_kept && j < basis->width; j++)
        is_kept = tp_is_finite(state[j]);
    for (size_t j = 0; is_kept && j < basis->width; j++)
        basis->states[basis->state_count * basis->columns + j] = state[j];
    basis->state_count += is_kept;
}

void tp_fit_basis(tp_basis *basis, const tokpick_head_params *params) {
    const size_t columns = basis->columns, row_count = tp_min_size(params->vocab, TP_SAMPLED_ROWS);
    double *pool = basis->states;
    row_sample states = take_sample(&pool, basis->state_count, TP_MOST_STATES, columns);
    row_sample weights = take_sample(&pool, row_count, row_count, columns);
    for (size_t r = 0; r < row_count; r++) {
        size_t token = (size_t)((uint64_t)r * params->vocab / row_count);
        const char *row = tp_weights_of(params, params->context, token, basis->spreads);
        for (size_t j = 0; j < basis->width; j++) {
            float weight = tp_raw_logit(row, params->dtype, j);
            weights.rows[r * columns + j] = tp_is_finite(weight) ? weight : 0;
        }
    }

    centre_sample(&weights, basis);
    centre_sample(&states, basis);
    fit_scales(basis, &weights, &states);
    fit_directions(basis, &weights, &states, take_doubles(&pool, (TP_DIRECTIONS + 1) * columns));
    make_random_parts(basis, pool);
    free(basis->states);
    basis->states = NULL;
}

void tp_allocate_basis(tp_basis *basis, tp_arena *arena, size_t vocab, size_t width) {
    basis->width = width;
    basis->slice = slice_for(width);
    basis->slice_count = (width + basis->slice - 1) / basis->slice;
    const size_t columns = basis->columns = basis->slice * basis->slice_count;

    size_t vectors =
        (TP_MOST_STATES + 2) + (tp_min_size(vocab, TP_SAMPLED_ROWS) + 2) + (TP_DIRECTIONS + 1);
    basis->states =
        (double *)calloc(vectors * columns + basis->slice * basis->slice, sizeof(double));
    basis->mean = TP_TAKE(arena, columns, float);
    basis->scales = TP_TAKE(arena, columns, float);
    basis->directions = TP_TAKE(arena, TP_DIRECTIONS * columns, float);
    basis->spreads = TP_TAKE(arena, columns, float);
    basis->dither = TP_TAKE(arena, columns, float);
    basis->mixing = TP_TAKE(arena, basis->slice_count * basis->slice_count, float);
    basis->rotations = TP_TAKE(arena, basis->slice * columns, float);
}

#endif
