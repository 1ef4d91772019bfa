/* The table of kernels that each instruction set fills in, and their contracts. Each slot holds
 * the function of its name in generic/.
 *
 * A bare array of floats is always padded, flushed and free of NaN. A kernel that writes one pads
 * it, and may scribble on TP_PADDING items past the end of any list that it writes. Kernels marked
 * "exact" give the same bits on every instruction set; only they may decide a token. */
#ifndef TOKPICK_KERNELS_KERNELS_H
#define TOKPICK_KERNELS_KERNELS_H

#include "kernels/head.h"
#include "kernels/hot.h"
#include "kernels/threefry.h"

/* A helper and a kernel of the instruction set whose SIMD_TARGET is defined where they are used. */
#define SIMD_INLINE TP_INLINE SIMD_TARGET
#define SIMD_KERNEL static SIMD_TARGET

/* What tokens are ranked by. A key that ends a range is a cutoff; with an id of TP_LAST_ID, it
 * comes after every token with that logit. */
#define TP_LAST_ID INT32_MAX

typedef struct tp_rank_key {
    float logit;
    int32_t id;
} tp_rank_key;

/* Neighbours in the ranking, ends included. */
typedef struct tp_rank_range {
    tp_rank_key first, last;
} tp_rank_range;

/* Tokens, in ascending order of id. */
typedef struct tp_list {
    float *logits;
    int32_t *ids;
    size_t count;
} tp_list;

/* A logit's weight is 2^exponent, where exponent = (logit * prescale + offset) * scale is 0 for the
 * top logit. `prescale` is a power of two. Below `threshold` the weight is 0; at it, 2^-101 or
 * more. */
typedef struct tp_weighting {
    float prescale, offset, scale, threshold;
} tp_weighting;

/* Some blocks of a source: those listed or, if `blocks` is NULL, the first `block_count`. */
typedef struct tp_view {
    tp_source source;
    const int32_t *blocks;
    size_t block_count;
} tp_view;

/* Select ranks logits by a key: the logit itself or, if `centred`, how near its exponent is to
 * `centre`. It seeks the highest key at which the count or mass from the top reaches `amount`. */
typedef struct tp_select_target {
    double amount;
    bool by_mass, centred;
    float centre;
    tp_weighting weighting;
} tp_select_target;

typedef struct tp_selection {
    float key;          /* -inf if the target is out of reach */
    double above, tied; /* the count or mass above the key, and at it */
    size_t ties;
} tp_selection;

typedef struct tp_sums {
    double mass, surprisal; /* of the weights, and of weight * -exponent */
} tp_sums;

/* A fast mass is within this share of the exact one. */
#define TP_FAST_MASS_ERROR 1e-5

/* Of the logits above `masked`, less the top one. */
typedef struct tp_moments {
    double count, sum, sum_of_squares;
} tp_moments;

/* An approximate mass is from 1 to this many times the truth, give or take 1e-4 of it. */
#define TP_APPROXIMATION_EXCESS 1.062

/* Of the tokens that rank above a key, and of the rest. With no key, all are the rest. */
typedef struct tp_split_mass {
    double above, rest;
} tp_split_mass;

typedef struct tp_kernels {
    tp_hot_code code;

    /* scan.h, exact. The scan returns false only if there is no NaN. A block's logits come padded
     * and flushed, and the result is their maximum, or NaN if one is. */
    bool (*scan_row)(const tp_source *row, float *block_maxima);
    float (*read_block)(const tp_source *row, size_t block, float *logits);

    /* search.h, exact. Each returns the first such index, or `count`; `nth` counts from 1. */
    size_t (*find_argmax)(const float *values, size_t count);
    size_t (*find_at_least)(const float *values, size_t count, size_t from, float threshold);
    size_t (*find_tie)(const float *values, size_t count, float value, size_t nth);

    /* compress.h, exact. Thresholds are above -inf. Each returns how many items pass; the last
     * writes none. */
    size_t (*compress_values)(const float *values, size_t count, float threshold, float *kept,
                              int32_t *indices);
    size_t (*compress_view)(const tp_view *view, const float *thresholds, size_t threshold_step,
                            tp_list out);
    size_t (*compress_range)(tp_list list, tp_rank_range range);
    size_t (*count_reaching)(const tp_view *view, float threshold);

    /* select.h, exact. `scratch` is as long as `logits`. Select ignores -inf. */
    tp_selection (*select_threshold)(const float *logits, size_t count,
                                     const tp_select_target *target, float *scratch);
    tp_rank_range (*range_of_keys)(const float *logits, size_t count,
                                   const tp_select_target *target, float threshold);

    /* mass.h, exact but for the approximation. The fast mass ignores the weighting's threshold and
     * takes an ordinary temperature; its bits too are the same everywhere, but may change. */
    double (*sum_mass)(const tp_view *view, tp_weighting weighting);
    tp_sums (*sum_surprisal)(const tp_view *view, tp_weighting weighting);
    double (*sum_fast_mass)(const tp_view *view, tp_weighting weighting);
    tp_sums (*sum_fast_surprisal)(const tp_view *view, tp_weighting weighting);
    tp_split_mass (*approximate_mass)(const tp_view *view, tp_weighting weighting,
                                      const tp_rank_key *key);
    tp_moments (*sum_moments)(const tp_source *row, float top, float masked);

    /* softmax.h. Each writes source->length floats, which may be its own logits. Only the first,
     * weight * factor, is exact. */
    void (*write_probabilities)(const tp_source *source, tp_weighting weighting, float factor,
                                float *out);
    void (*write_softmax)(const tp_source *source, tp_weighting weighting, float *out);
    void (*write_log_softmax)(const tp_source *source, tp_weighting weighting, float *out);

    /* precise.h; NULL without SLEEF. */
    void (*write_softmax_precise)(const tp_source *source, float top, double temperature,
                                  bool as_logs, float *out);

    /* score_bounds.h. Upper bounds on Gumbel-max scores, in bits. */
    void (*bound_block_scores)(tp_list blocks, tp_weighting weighting, tp_noise noise,
                               float *bounds);
    void (*bound_token_scores)(tp_list tokens, tp_weighting weighting, tp_noise noise,
                               float *bounds);

#if defined(TOKPICK_HEAD)
    tp_head_kernels head;
#endif
} tp_kernels;

/* Functions rather than objects, since C and C++ share no way to declare a static object twice. */
#if defined(TP_BUILDS_SCALAR)
TP_INTERNAL const tp_kernels *tp_kernels_scalar(void);
#endif
#if defined(TP_BUILDS_AVX2)
TP_INTERNAL const tp_kernels *tp_kernels_avx2(void);
#endif
#if defined(TP_BUILDS_AVX512)
TP_INTERNAL const tp_kernels *tp_kernels_avx512(void);
#elif defined(TP_AARCH64)
TP_INTERNAL const tp_kernels *tp_kernels_neon(void);
#elif defined(__wasm_simd128__)
TP_INTERNAL const tp_kernels *tp_kernels_simd128(void);
#endif

#endif
