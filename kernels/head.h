/* The sketch of an output projection as the kernels read it, and the table of those kernels.
 *
 * A tile holds TP_TILE tokens side by side, a token to each 32-bit lane, so that a scan needs no
 * sum across lanes. After its header comes one word for each token and each TP_STEP columns. A
 * weight is a code from 0 to 3, which stands for (code - 1.5) * scale. Bits 2f and 2f + 1 of a
 * word's byte j hold column 4f + j, so one shift and one mask leave four columns to multiply. */
#ifndef TOKPICK_KERNELS_HEAD_H
#define TOKPICK_KERNELS_HEAD_H

#include "kernels/kernels.h"

#if defined(TOKPICK_HEAD)

#define TP_TILE 16
#define TP_STEP 16
#define TP_FIELDS 4

/* A row's parts along this many directions are kept as floats, and only the rest is coded. */
#define TP_DIRECTIONS 3

typedef struct tp_tile_header {
    float along[TP_DIRECTIONS][TP_TILE];
    uint32_t scale_and_error[TP_TILE]; /* two bfloat16, the scale in the high half */
} tp_tile_header;

TP_INLINE size_t tp_tile_bytes(size_t columns) {
    return sizeof(tp_tile_header) + columns / TP_STEP * TP_TILE * sizeof(uint32_t);
}

/* A hidden state in the sketch's terms. */
typedef struct tp_query {
    uint32_t *codes; /* four signed bytes to a word, each from -127 to 127 */
    size_t columns;
    float unit;   /* what a code of 1 stands for */
    float centre; /* 1.5 times the codes' sum */
    float along[TP_DIRECTIONS];
    float mean_logit; /* of the mean row */
} tp_query;

/* A token's margin is `per_error` times its error, plus `rounding`. */
typedef struct tp_margin {
    float per_error, rounding;
} tp_margin;

/* Rows of weights, at any alignment. */
typedef struct tp_matrix {
    const char *rows;
    size_t width, stride;
    tokpick_dtype dtype;
} tp_matrix;

typedef struct tp_head_kernels {
    /* Upper bounds on a block's TP_BLOCK logits, each its estimate plus its margin. `bias` has as
     * many, or is NULL. */
    void (*bound_block)(const char *tiles, const tp_query *query, tp_margin margin,
                        const float *bias, float *bounds, float *margins);

    /* Exact. Column j's product is rounded, and added to sum j % TP_STEP. Those sums are then
     * folded in halves. `vector` is padded with zeros to a multiple of TP_STEP. */
    void (*multiply_rows)(const tp_matrix *matrix, const float *vector, const int32_t *ids,
                          size_t count, float *products);

    /* out = rotation * in, where both are `size` columns of TP_TILE floats. `size` is a multiple of
     * TP_STEP. */
    void (*rotate_tile)(const float *rotation, size_t size, const float *in, float *out);
} tp_head_kernels;

#if defined(TP_BUILDS_SCALAR)
TP_INTERNAL const tp_head_kernels *tp_head_kernels_scalar(void);
#endif
#if defined(TP_BUILDS_AVX2)
TP_INTERNAL const tp_head_kernels *tp_head_kernels_avx2(void);
#endif
#if defined(TP_BUILDS_AVX512)
TP_INTERNAL const tp_head_kernels *tp_head_kernels_avx512(void);
TP_INTERNAL const tp_head_kernels *tp_head_kernels_avx512_vnni(void);
#elif defined(TP_AARCH64)
TP_INTERNAL const tp_head_kernels *tp_head_kernels_neon(void);
#if defined(__ARM_FEATURE_DOTPROD) || (defined(__linux__) && defined(TP_GNU_C))
#define TP_NEON_DOT 1
TP_INTERNAL const tp_head_kernels *tp_head_kernels_neon_dot(void);
#endif
#elif defined(__wasm_simd128__)
TP_INTERNAL const tp_head_kernels *tp_head_kernels_simd128(void);
#endif

#endif
#endif
