/* The primitives for AVX-512 F, VL, BW and DQ. scalar.h says what each does. */
#include "kernels/x86.h"

#define SIMD_TARGET TP_TARGET("avx512f,avx512vl,avx512bw,avx512dq,avx2,fma,f16c,popcnt")
#define SIMD_LANES 16
#define SIMD_DOUBLE_LANES 8

typedef __m512 floats;
typedef __m512i words;
typedef __m512d doubles;
typedef __mmask16 lane_mask;
typedef __mmask16 nan_watch; /* the lanes that have had no NaN */

SIMD_INLINE void simd_leave(void) { _mm256_zeroupper(); }

SIMD_INLINE floats f_set(float value) { return _mm512_set1_ps(value); }
SIMD_INLINE floats f_load(const void *from) { return _mm512_loadu_ps(from); }
SIMD_INLINE floats f_load_f16(const void *from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)from));
}
SIMD_INLINE floats f_load_bf16(const void *from) {
    __m512i wide = _mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)from));
    return _mm512_castsi512_ps(_mm512_slli_epi32(wide, 16));
}
SIMD_INLINE void f_store(void *to, floats a) { _mm512_storeu_ps(to, a); }

SIMD_INLINE floats f_add(floats a, floats b) { return _mm512_add_ps(a, b); }
SIMD_INLINE floats f_sub(floats a, floats b) { return _mm512_sub_ps(a, b); }
SIMD_INLINE floats f_mul(floats a, floats b) { return _mm512_mul_ps(a, b); }
SIMD_INLINE floats f_fma_relaxed(floats a, floats b, floats c) { return _mm512_fmadd_ps(a, b, c); }
SIMD_INLINE floats f_fma_exact(floats a, floats b, floats c) { return f_fma_relaxed(a, b, c); }
SIMD_INLINE floats f_max(floats a, floats b) { return _mm512_max_ps(a, b); }
SIMD_INLINE floats f_min(floats a, floats b) { return _mm512_min_ps(a, b); }
SIMD_INLINE float f_largest(floats a) { return _mm512_reduce_max_ps(a); }

SIMD_INLINE void f_store_largest(float *to, floats a, floats b, floats c, floats d) {
    floats ab = f_max(_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b));
    floats cd = f_max(_mm512_unpacklo_ps(c, d), _mm512_unpackhi_ps(c, d));
    floats abcd = f_max(_mm512_shuffle_ps(ab, cd, 0x44), _mm512_shuffle_ps(ab, cd, 0xee));
    __m256 half = _mm256_max_ps(_mm512_castps512_ps256(abcd), _mm512_extractf32x8_ps(abcd, 1));
    _mm_storeu_ps(to, _mm_max_ps(_mm256_castps256_ps128(half), _mm256_extractf128_ps(half, 1)));
}

SIMD_INLINE lane_mask f_at_least(floats a, floats b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ);
}
SIMD_INLINE lane_mask f_above(floats a, floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ); }
SIMD_INLINE lane_mask f_equal(floats a, floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }
SIMD_INLINE floats f_select(lane_mask lanes, floats a, floats others) {
    return _mm512_mask_mov_ps(others, lanes, a);
}
SIMD_INLINE floats f_maskz(lane_mask lanes, floats a) { return _mm512_maskz_mov_ps(lanes, a); }
SIMD_INLINE floats f_allowed(floats a, const uint32_t *mask, size_t first) {
    lane_mask allowed;
    memcpy(&allowed, (const char *)mask + first / 8, sizeof allowed);
#if defined(__GNUC__) && !defined(__clang__) && !defined(TP_EMULATED_AVX512)
    /* gcc 12 goes by way of an integer register. */
    __asm__("kmovw %1, %0"
            : "=k"(allowed)
            : "m"(*(const char(*)[2])((const char *)mask + first / 8)));
#endif
    return f_select(allowed, a, f_set(-INFINITY));
}
/* On Zen 4, compressing to memory is microcoded, and the zeroing form has a false dependency. */
SIMD_INLINE floats f_compress(lane_mask lanes, floats a) {
    return _mm512_mask_compress_ps(a, lanes, a);
}

SIMD_INLINE lane_mask lanes_and(lane_mask a, lane_mask b) { return _kand_mask16(a, b); }
SIMD_INLINE uint32_t lanes_bits(lane_mask lanes) { return _cvtmask16_u32(lanes); }
SIMD_INLINE size_t lanes_count(lane_mask lanes) {
    return (size_t)_mm_popcnt_u32(lanes_bits(lanes));
}

SIMD_INLINE nan_watch nan_start(void) { return 0xffff; }
SIMD_INLINE nan_watch nan_note(nan_watch watch, floats a, floats b) {
#if defined(__clang__) /* whose -fno-honor-nans would fold the intrinsic, pragma or not */
    __asm__("vcmpordps %2, %1, %0%{%0%}" : "+Yk"(watch) : "v"(a), "v"(b));
    return watch;
#else
    return _mm512_mask_cmp_ps_mask(watch, a, b, _CMP_ORD_Q);
#endif
}
SIMD_INLINE bool nan_seen(nan_watch watch) { return watch != 0xffff; }

SIMD_INLINE words w_set(uint32_t value) { return _mm512_set1_epi32((int)value); }
SIMD_INLINE words w_lane_numbers(void) {
    return _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
}
SIMD_INLINE words w_add(words a, words b) { return _mm512_add_epi32(a, b); }
SIMD_INLINE words w_sub(words a, words b) { return _mm512_sub_epi32(a, b); }
SIMD_INLINE words w_and(words a, words b) { return _mm512_and_si512(a, b); }
SIMD_INLINE words w_or(words a, words b) { return _mm512_or_si512(a, b); }
SIMD_INLINE words w_xor(words a, words b) { return _mm512_xor_si512(a, b); }
/* Macros, since the counts must be constants even without optimisation. */
#define w_shift_left(a, bits) _mm512_slli_epi32(a, bits)
#define w_shift_right(a, bits) _mm512_srli_epi32(a, bits)
#define w_rotate(a, bits) _mm512_rol_epi32(a, bits)
SIMD_INLINE words w_bits_of(floats a) { return _mm512_castps_si512(a); }
SIMD_INLINE floats f_from_bits(words a) { return _mm512_castsi512_ps(a); }
SIMD_INLINE lane_mask w_above(words a, words b) { return _mm512_cmpgt_epi32_mask(a, b); }
SIMD_INLINE words w_truncate(floats a) { return _mm512_cvttps_epi32(a); }
SIMD_INLINE floats f_convert(words a) { return _mm512_cvtepi32_ps(a); }

SIMD_INLINE words h_max(words a, words b) { return _mm512_max_epi16(a, b); }
SIMD_INLINE words h_min(words a, words b) { return _mm512_min_epi16(a, b); }
SIMD_INLINE words h_max_unsigned(words a, words b) { return _mm512_max_epu16(a, b); }
SIMD_INLINE words h_min_unsigned(words a, words b) { return _mm512_min_epu16(a, b); }

SIMD_INLINE words b_look_up(const uint8_t *table, words indices) {
    return _mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)table)),
                               indices);
}
SIMD_INLINE words b_odd(words a) { return _mm512_srli_epi16(a, 8); }

SIMD_INLINE doubles d_set(double value) { return _mm512_set1_pd(value); }
SIMD_INLINE doubles d_load_floats(const float *from) {
    return _mm512_cvtps_pd(_mm256_loadu_ps(from));
}
SIMD_INLINE void d_store_floats(float *to, doubles a) { _mm256_storeu_ps(to, _mm512_cvtpd_ps(a)); }
SIMD_INLINE void d_store(double *to, doubles a) { _mm512_storeu_pd(to, a); }
SIMD_INLINE doubles d_add(doubles a, doubles b) { return _mm512_add_pd(a, b); }
SIMD_INLINE doubles d_mul(doubles a, doubles b) { return _mm512_mul_pd(a, b); }

#define SIMD_SLEEF_EXP Sleef_expd8_u10avx512f
