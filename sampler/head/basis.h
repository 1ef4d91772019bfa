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

#include "dispatch/status.h"
#include "kernels/head.h"

#if defined(TOKPICK_HEAD)

#define TP_LEAST_SLICE 64
#define TP_MOST_SLICE 256

/* A state is coded in 8 bits, in units of this part of its root mean square. */
#define TP_STATE_UNIT (4.5 / 127)

typedef struct tp_basis {
    size_t width;
    size_t slice, slice_count, columns; /* their product, which pads the width with zeros */
    /* One allocation, which begins with `mean`. The first four have `columns` floats to a row. */
    float *mean, *scales, *directions;
    float *dither;    /* uniform from 0 to 1, for rounding the state at random */
    float *mixing;    /* slice_count by slice_count */
    float *rotations; /* slice by slice, for each slice */
    size_t bytes;
} tp_basis;

/* Reads one token's weights as floats. */
TP_INTERNAL void tp_read_weights(const tokpick_head_params *params, size_t token, float *weights);

/* Fits the basis to a sample of the weights, and to the examples. basis->mean is the caller's to
 * free, even after a failure. */
TP_INTERNAL tokpick_status tp_fit_basis(tp_basis *basis, const tokpick_head_params *params);

/* Mixes the slices of `lanes` vectors that lie side by side. */
TP_INLINE void tp_mix_slices(const tp_basis *basis, const float *in, size_t lanes, float *out) {
    const size_t count = basis->slice_count, length = basis->slice * lanes;
    for (size_t to = 0; to < count; to++) {
        for (size_t first = 0; first < length; first += TP_STEP) {
            float sums[TP_STEP] = {0};
            for (size_t from = 0; from < count; from++)
                for (size_t i = 0; i < TP_STEP; i++)
                    sums[i] += basis->mixing[to * count + from] * in[from * length + first + i];
            memcpy(out + to * length + first, sums, sizeof sums);
        }
    }
}

#endif
#endif
