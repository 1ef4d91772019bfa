/* From a hidden state to a bound on each logit, by one pass over the sketch. */
#include "dispatch/guard.h"
#include "sampler/head/head.h"

#if defined(TOKPICK_HEAD)

/* Below these, no sum of a logit or of its bound can overflow. */
#define TP_LONGEST_ROW 0x1p30
#define TP_LONGEST_STATE 0x1p80

/* Far more than all that underflow can take from either. */
#define TP_UNDERFLOW_MARGIN 0x1p-70

/* ---- The state in the sketch's basis ---- */

/* Writes the scaled state without its parts along the directions, at a length of at most 1. */
static void remove_directions(tokpick_head *head, float *rest) {
    const tp_basis *basis = &head->sketch->basis;
    double along[TP_DIRECTIONS] = {0}, squares = 0, mean_logit = 0;
    for (size_t j = 0; j < basis->width; j++) {
        double scaled = (double)head->hidden[j] / basis->scales[j];
        mean_logit += (double)head->hidden[j] * basis->mean[j];
        squares += scaled * scaled;
        for (size_t d = 0; d < TP_DIRECTIONS; d++)
            along[d] += scaled * basis->directions[d * basis->columns + j];
    }
    head->query.mean_logit = (float)mean_logit;
    head->length = sqrt(squares) + DBL_MIN;
    for (size_t d = 0; d < TP_DIRECTIONS; d++)
        head->query.along[d] = (float)along[d];

    memset(rest, 0, basis->columns * sizeof(float));
    for (size_t j = 0; j < basis->width; j++) {
        double scaled = (double)head->hidden[j] / basis->scales[j];
        for (size_t d = 0; d < TP_DIRECTIONS; d++)
            scaled -= along[d] * basis->directions[d * basis->columns + j];
        rest[j] = (float)(scaled / head->length);
    }
}

/* The slices' lengths are combined by their fourth powers, as the rows' errors are. */
static void rotate_state(tokpick_head *head, float *state, float *mixed) {
    const tp_basis *basis = &head->sketch->basis;
    int32_t in_order[TP_MOST_SLICE];
    for (size_t j = 0; j < basis->slice; j++)
        in_order[j] = (int32_t)j;

    tp_mix_slices(basis, state, 1, mixed);
    double fourth_powers = 0;
    for (size_t first = 0; first < basis->columns; first += basis->slice) {
        tp_matrix rotation = {(const char *)(basis->rotations + first * basis->slice), basis->slice,
                              basis->slice * sizeof(float), TOKPICK_F32};
        head->sketch->kernels->multiply_rows(&rotation, mixed + first, in_order, basis->slice,
                                             state + first);
        double squares = 0;
        for (size_t j = first; j < first + basis->slice; j++)
            squares += (double)state[j] * state[j];
        fourth_powers += squares * squares;
    }
    head->coded_length = sqrt(sqrt(fourth_powers)) * head->length;
}

/* Rounding up or down at random leaves errors that cancel, which the rows' errors allow for. What
 * lies past the codes' range is clipped, and that error is taken at its worst. */
static void code_state(tokpick_head *head, const float *state) {
    tp_query *query = &head->query;
    double squares = 0, clipped_squares = 0;
    for (size_t j = 0; j < query->columns; j++)
        squares += (double)state[j] * state[j];
    const double unit = TP_STATE_UNIT * sqrt(squares / (double)query->columns) + DBL_MIN;

    int32_t sum = 0;
    memset(query->codes, 0, query->columns);
    for (size_t j = 0; j < query->columns; j++) {
        double value = state[j] / unit, in_range = tp_clamp(value, -127, 126);
        int32_t code = (int32_t)(in_range + head->sketch->basis.dither[j] + 128) - 128;
        query->codes[j / 4] |= (uint32_t)(code & 0xff) << 8 * (j % 4);
        clipped_squares += (value - in_range) * (value - in_range);
        sum += code;
    }
    query->unit = (float)(unit * head->length);
    query->centre = 1.5f * (float)sum;
    head->clipped_length = sqrt(clipped_squares) * unit * head->length;
}

/* ---- The soft cap ---- */

/* The cap rises with a slope of at most 1, so a token's range gets no wider but for the slack. The
 * ratio is Pade's approximant of tanh, which is off by under 2^-13 when cut off at 4.97. */
static void cap_bounds(float *bounds, float *margins, const tokpick_head_params *params) {
    const float cap = (float)params->soft_cap, inverse = 1 / cap;
    const float slack = cap * (0x1p-12f + (float)params->tolerance);
    for (size_t i = 0; i < TP_BLOCK; i++) {
        float x = bounds[i] * inverse;
        uint32_t size = tp_bits_of(x) & ~TP_SIGN, most = tp_bits_of(4.97f);
        bounds[i] = tp_float_of(tp_bits_of(x) - (size > most && !tp_is_nan(x) ? size - most : 0));
    }
    for (size_t i = 0; i < TP_BLOCK; i++) {
        float x = bounds[i], y = x * x;
        float above = 135135 + y * (17325 + y * (378 + y));
        float below = 135135 + y * (62370 + y * (3150 + y * 28));
        bounds[i] = cap * x * above / below + slack;
    }
    for (size_t i = 0; i < TP_BLOCK; i++)
        margins[i] += slack;
}

/* ---- The scan ---- */

static tp_margin margin_of(const tokpick_head *head, size_t block) {
    const tp_sketch *sketch = head->sketch;
    tp_block_limits limits = sketch->limits[block];
    tp_margin margin = {
        (float)(head->coded_length + limits.coded_per_error * head->clipped_length),
        (float)(sketch->rounding * limits.length * head->length + TP_UNDERFLOW_MARGIN)};
    return margin;
}

static void bound_part(void *job, size_t thread, size_t thread_count) {
    const tokpick_head *head = (const tokpick_head *)job;
    const tp_sketch *sketch = head->sketch;
    tp_float_mode host_mode = tp_enter_default_mode();
    size_t end = tp_part_start(sketch->block_count, thread + 1, thread_count);
    for (size_t block = tp_part_start(sketch->block_count, thread, thread_count); block < end;
         block++) {
        size_t first = block * TP_BLOCK;
        sketch->kernels->bound_block(tp_tile_of(sketch, first), &head->query,
                                     margin_of(head, block),
                                     sketch->raised_bias ? sketch->raised_bias + first : NULL,
                                     head->logits + first, head->margins + first);
        if (sketch->params.soft_cap > 0)
            cap_bounds(head->logits + first, head->margins + first, &sketch->params);
    }
    tp_leave_default_mode(host_mode);
}

bool tp_bound_logits(tokpick_head *head) {
    if (tp_is_stale(head) || head->has_bounds)
        return !tp_is_stale(head);
    float *state = head->turned;
    remove_directions(head, state);
    if (!(head->sketch->longest < TP_LONGEST_ROW && head->length < TP_LONGEST_STATE))
        return false;
    rotate_state(head, state, state + head->query.columns);
    code_state(head, state);

    memset(head->exact, 0, head->sketch->block_count * TP_BLOCK / 8);
    head->exact_count = 0;
    tp_run_task(&head->sketch->params, head->context, bound_part, head);
    return head->has_bounds = true;
}

#endif
