/* A hidden state in the sketch's basis: its parts along the directions, its widest columns, and
 * the tables of the rest. */
#include "sampler/head/head.h"

#if defined(TOKPICK_HEAD)

/* Below these, no sum of a logit or of its bound can overflow. */
#define TP_LONGEST_ROW 0x1p30
#define TP_LONGEST_STATE 0x1p80

/* The spans of the tables that are added as bytes. Each may be rounded up by 1. */
#define TP_MOST_SPANS 250

/* Writes the scaled state less its parts along the directions, and returns its whole length. */
static double split_state(tokpick_head *head, double *rest, double *along) {
    const tp_basis *basis = &head->sketch->basis;
    double squares = 0, mean_logit = 0;
    for (size_t j = 0; j < basis->width; j++) {
        rest[j] = (double)head->hidden[j] / basis->scales[j];
        mean_logit += (double)head->hidden[j] * basis->mean[j];
        squares += rest[j] * rest[j];
        for (size_t d = 0; d < TP_DIRECTIONS; d++)
            along[d] += rest[j] * basis->directions[d * basis->columns + j];
    }
    for (size_t j = 0; j < basis->width; j++)
        for (size_t d = 0; d < TP_DIRECTIONS; d++)
            rest[j] -= along[d] * basis->directions[d * basis->columns + j];
    head->coded.mean_logit = mean_logit;
    return sqrt(squares) + DBL_MIN;
}

/* Returns the slices' lengths, combined by their fourth powers as the rows' errors are. */
static double rotate_state(const tp_sketch *sketch, float *state, float *mixed) {
    const tp_basis *basis = &sketch->basis;
    int32_t in_order[TP_MOST_SLICE];
    for (size_t j = 0; j < basis->slice; j++)
        in_order[j] = (int32_t)j;

    sketch->kernels->transform(basis->mixing, basis->slice_count, state, basis->slice, mixed);
    double fourth_powers = 0;
    for (size_t first = 0; first < basis->columns; first += basis->slice) {
        tp_matrix rotation = {(const char *)(basis->rotations + first * basis->slice), basis->slice,
                              basis->slice * sizeof(float), TOKPICK_F32};
        sketch->kernels->multiply_rows(&rotation, mixed + first, in_order, basis->slice,
                                       state + first);
        double squares = 0;
        for (size_t j = first; j < first + basis->slice; j++)
            squares += (double)state[j] * state[j];
        fourth_powers += squares * squares;
    }
    return sqrt(sqrt(fourth_powers));
}

/* The products of two columns with each pair of levels, less the lowest of them, which it returns.
 * A token takes one entry of each table, so one random number rounds them all. */
static double write_table(double low, double high, double dither, uint8_t *table) {
    const double lowest = -1.5 * (fabs(low) + fabs(high));
    for (int upper = 0; upper < 4; upper++)
        for (int lower = 0; lower < 4; lower++)
            table[4 * upper + lower] =
                (uint8_t)((lower - 1.5) * low + (upper - 1.5) * high - lowest + dither);
    return lowest;
}

/* Rounding up or down at random leaves errors that cancel, which the rows' errors allow for.
 * Columns whose sum would not fit a byte are shrunk, and that error is taken at its worst. */
static void write_tables(tp_coded_state *coded, const tp_basis *basis, const float *state,
                         double length) {
    double squares = 0, clipped_squares = 0, centre = 0;
    for (size_t j = 0; j < basis->columns; j++)
        squares += (double)state[j] * state[j];
    const double unit = TP_TABLE_UNIT * sqrt(squares / (double)basis->columns) + DBL_MIN;

    for (size_t first = 0; first < basis->columns; first += TP_SUMMED_COLUMNS) {
        double values[TP_SUMMED_COLUMNS], spans = 0;
        for (size_t j = 0; j < TP_SUMMED_COLUMNS; j++)
            spans += 3 * fabs(values[j] = state[first + j] / unit);
        for (size_t j = 0; spans > TP_MOST_SPANS && j < TP_SUMMED_COLUMNS; j++) {
            double clipped = values[j] * (1 - TP_MOST_SPANS / spans);
            clipped_squares += clipped * clipped;
            values[j] -= clipped;
        }
        for (size_t j = 0; j < TP_SUMMED_COLUMNS; j += 2)
            centre -= write_table(values[j], values[j + 1], basis->dither[first + j],
                                  coded->query.tables + (first + j) / 2 * TP_TABLE_ENTRIES);
    }
    coded->query.unit = (float)(unit * length);
    coded->query.centre = (float)centre;
    coded->clipped_length = sqrt(clipped_squares) * unit * length;
}

void tp_code_state(tokpick_head *head, bool has_cache) {
    tp_sketch *sketch = head->sketch;
    const tp_basis *basis = &sketch->basis;
    tp_coded_state *coded = &head->coded;
    double *rest = (double *)(void *)head->scratch, along[TP_DIRECTIONS] = {0};
    const double length = split_state(head, rest, along);
    coded->is_usable = sketch->longest < TP_LONGEST_ROW && length < TP_LONGEST_STATE;
    if (!coded->is_usable)
        return;

    coded->taken.count = 0;
    if (has_cache)
        coded->taken = tp_take_columns(&sketch->cache, basis, rest, along);
    coded->rounding = (sketch->rounding + sketch->params.tolerance) * length;
    for (size_t c = 0; c < coded->taken.count; c++)
        coded->rounding += sketch->rounding * fabs(coded->taken.parts[c]);
    for (size_t d = 0; d < TP_DIRECTIONS; d++)
        coded->query.along[d] = (float)along[d];

    /* At a length of about 1 or less, its squares stay among the floats. */
    float *state = head->scratch + 2 * basis->columns;
    for (size_t j = 0; j < basis->columns; j++)
        state[j] = j < basis->width ? (float)(rest[j] / length) : 0;
    coded->coded_length = rotate_state(sketch, state, state + basis->columns) * length;
    write_tables(coded, basis, state, length);
}

#endif
