/* The change of basis that makes a head's rows cheap to code. It leaves each logit as it is:
 *
 *     <W_t, h> = <mean, h> + the parts along a few directions + <coded row, coded state>
 *
 * The mean row comes off the weights. Each column is scaled up in the weights and down in the
 * state, until the two vary alike. The directions that hold most of their length come off both.
 * What is left is cut into slices, which are mixed so that each has a like share, and each slice is
 * turned by a random rotation of its own. Only those rotations matter to the bounds' proof, which
 * docs/exactness.md gives; the rest only makes the bounds tight. */
#ifndef TOKPICK_SAMPLER_HEAD_BASIS_H
#define TOKPICK_SAMPLER_HEAD_BASIS_H

#include "kernels/kernels.h"
#include "sampler/head/arena.h"

#if defined(TOKPICK_HEAD)

#define TP_LEAST_SLICE 64
#define TP_MOST_SLICE 256

/* The fit looks at this many hidden states at most. */
#define TP_MOST_STATES 128

typedef struct tp_basis {
    size_t width;
    size_t slice, slice_count, columns; /* their product, which pads the width with zeros */
    /* The first five have `columns` floats to a row. */
    float *mean, *scales, *directions;
    float *spreads;   /* how far each scaled column varies, in the weights as in the states */
    float *dither;    /* uniform from 0 to 1, for rounding the state's tables at random */
    float *mixing;    /* slice_count by slice_count */
    float *rotations; /* slice by slice, for each slice */

    /* Until the fit: the states that it will look at, and after them all its scratch memory. */
    double *states;
    size_t state_count;
} tp_basis;

/* For a zeroed basis. `states` is apart from the arena, since the fit frees it. */
TP_INTERNAL void tp_allocate_basis(tp_basis *basis, tp_arena *arena, size_t vocab, size_t width);

/* Keeps a state for the fit, if it is finite and there is room. */
TP_INTERNAL void tp_add_state(tp_basis *basis, const float *state);

/* Fits the basis, once, to a sample of the weights and to the states, if there are any. */
TP_INTERNAL void tp_fit_basis(tp_basis *basis, const tokpick_head_params *params);

/* A token's weights, of the type params->dtype: in place, or else in `buffer`. */
TP_INLINE const char *tp_weights_of(const tokpick_head_params *params, void *context, size_t token,
                                    float *buffer) {
    if (params->weights)
        return (const char *)params->weights + token * params->stride;
    params->read_weights(context, (int32_t)token, buffer);
    return (const char *)buffer;
}

#endif
#endif
