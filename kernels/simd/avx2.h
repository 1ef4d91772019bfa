/* The primitives for AVX2 with FMA and F16C. scalar.h says what each does. */
#include "kernels/x86.h"

#define SIMD_TARGET TP_TARGET("avx2,fma,f16c,popcnt")
#define SIMD_LANES 8
#define SIMD_DOUBLE_LANES 4

typedef __m256 floats;
typedef __m256i words;
typedef __m256d doubles;
typedef __m256 lane_mask;
typedef __m256 nan_watch;

SIMD_INLINE void simd_leave(void) { _mm256_zeroupper(); }

SIMD_INLINE floats f_set(float value) { return _mm256_set1_ps(value); }
SIMD_INLINE floats f_load(const void *from) { return _mm256_loadu_ps((const float *)from); }
SIMD_INLINE floats f_load_f16(const void *from) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)from));
}
SIMD_INLINE floats f_load_bf16(const void *from) {
    __m256i wide = _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)from));
    return _mm256_castsi256_ps(_mm256_slli_epi32(wide, 16));
}
SIMD_INLINE void f_store(void *to, floats a) { _mm256_storeu_ps((float *)to, a); }

SIMD_INLINE floats f_add(floats a, floats b) { return _mm256_add_ps(a, b); }
SIMD_INLINE floats f_sub(floats a, floats b) { return _mm256_sub_ps(a, b); }
SIMD_INLINE floats f_mul(floats a, floats b) { return _mm256_mul_ps(a, b); }
SIMD_INLINE floats f_fma_relaxed(floats a, floats b, floats c) { return _mm256_fmadd_ps(a, b, c); }
SIMD_INLINE floats f_fma_exact(floats a, floats b, floats c) { return f_fma_relaxed(a, b, c); }
SIMD_INLINE floats f_max(floats a, floats b) { return _mm256_max_ps(a, b); }
SIMD_INLINE floats f_min(floats a, floats b) { return _mm256_min_ps(a, b); }
SIMD_INLINE float f_largest(floats a) {
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

SIMD_INLINE void f_store_largest(float *to, floats a, floats b, floats c, floats d) {
    floats ab = f_max(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
    floats cd = f_max(_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
    floats abcd = f_max(_mm256_shuffle_ps(ab, cd, 0x44), _mm256_shuffle_ps(ab, cd, 0xee));
    _mm_storeu_ps(to, _mm_max_ps(_mm256_castps256_ps128(abcd), _mm256_extractf128_ps(abcd, 1)));
}

SIMD_INLINE lane_mask lanes_and(lane_mask a, lane_mask b) { return _mm256_and_ps(a, b); }
SIMD_INLINE uint32_t lanes_bits(lane_mask lanes) { return (uint32_t)_mm256_movemask_ps(lanes); }
SIMD_INLINE size_t lanes_count(lane_mask lanes) {
    return (size_t)_mm_popcnt_u32(lanes_bits(lanes));
}

SIMD_INLINE lane_mask f_at_least(floats a, floats b) { return _mm256_cmp_ps(a, b, _CMP_GE_OQ); }
SIMD_INLINE lane_mask f_above(floats a, floats b) { return _mm256_cmp_ps(a, b, _CMP_GT_OQ); }
SIMD_INLINE lane_mask f_equal(floats a, floats b) { return _mm256_cmp_ps(a, b, _CMP_EQ_OQ); }
SIMD_INLINE floats f_select(lane_mask lanes, floats a, floats others) {
    TP_OPAQUE(lanes); /* or gcc 12 compares the lanes with 0 once more */
    return _mm256_blendv_ps(others, a, lanes);
}
SIMD_INLINE floats f_maskz(lane_mask lanes, floats a) { return _mm256_and_ps(lanes, a); }
SIMD_INLINE floats f_allowed(floats a, const uint32_t *mask, size_t first) {
    int top = 31 - (int)(first % 32);
    __m256i to_sign =
        _mm256_setr_epi32(top, top - 1, top - 2, top - 3, top - 4, top - 5, top - 6, top - 7);
    __m256i signs = _mm256_sllv_epi32(_mm256_set1_epi32((int)mask[first / 32]), to_sign);
    return _mm256_blendv_ps(f_set(-INFINITY), a, _mm256_castsi256_ps(signs));
}
SIMD_INLINE floats f_compress(lane_mask lanes, floats a) {
    /* For each set of lanes, their numbers as hexadecimal digits from the right. Each macro doubles
     * the table: the sets without its lane, then those with it. */
#define SIMD_SETS_1(x) x, (x) << 4, (x) << 4 | 1, ((x) << 4 | 1) << 4
#define SIMD_SETS_2(x) SIMD_SETS_1(x), SIMD_SETS_1((x) << 4 | 2)
#define SIMD_SETS_3(x) SIMD_SETS_2(x), SIMD_SETS_2((x) << 4 | 3)
#define SIMD_SETS_4(x) SIMD_SETS_3(x), SIMD_SETS_3((x) << 4 | 4)
#define SIMD_SETS_5(x) SIMD_SETS_4(x), SIMD_SETS_4((x) << 4 | 5)
#define SIMD_SETS_6(x) SIMD_SETS_5(x), SIMD_SETS_5((x) << 4 | 6)
    static const uint32_t members[256] = {SIMD_SETS_6(0u), SIMD_SETS_6(7u)};
    __m256i digits = _mm256_set1_epi32((int)members[lanes_bits(lanes)]);
    __m256i places = _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28);
    return _mm256_permutevar8x32_ps(a, _mm256_srlv_epi32(digits, places));
}

/* A sum of squares would also do, but a multiplier that has been idle starts slowly: that costs a
 * fifth of a read on Zen 3. */
SIMD_INLINE nan_watch nan_start(void) { return f_set(0); }
SIMD_INLINE nan_watch nan_note(nan_watch watch, floats a, floats b) {
    lane_mask unordered;
#if defined(__clang__) /* whose -fno-honor-nans would fold the intrinsic, pragma or not */
    __asm__("vcmpunordps %2, %1, %0" : "=x"(unordered) : "x"(a), "x"(b));
#else
    unordered = _mm256_cmp_ps(a, b, _CMP_UNORD_Q);
#endif
    return _mm256_or_ps(watch, unordered);
}
SIMD_INLINE bool nan_seen(nan_watch watch) { return lanes_bits(watch) != 0; }

SIMD_INLINE words w_set(uint32_t value) { return _mm256_set1_epi32((int)value); }
SIMD_INLINE words w_lane_numbers(void) { return _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7); }
SIMD_INLINE words w_add(words a, words b) { return _mm256_add_epi32(a, b); }
SIMD_INLINE words w_sub(words a, words b) { return _mm256_sub_epi32(a, b); }
SIMD_INLINE words w_and(words a, words b) { return _mm256_and_si256(a, b); }
SIMD_INLINE words w_or(words a, words b) { return _mm256_or_si256(a, b); }
SIMD_INLINE words w_xor(words a, words b) { return _mm256_xor_si256(a, b); }
SIMD_INLINE words w_shift_left(words a, int bits) { return _mm256_slli_epi32(a, bits); }
SIMD_INLINE words w_shift_right(words a, int bits) { return _mm256_srli_epi32(a, bits); }
SIMD_INLINE words w_rotate(words a, int bits) {
    return _mm256_or_si256(w_shift_left(a, bits), w_shift_right(a, 32 - bits));
}
SIMD_INLINE words w_bits_of(floats a) { return _mm256_castps_si256(a); }
SIMD_INLINE floats f_from_bits(words a) { return _mm256_castsi256_ps(a); }
SIMD_INLINE lane_mask w_above(words a, words b) { return f_from_bits(_mm256_cmpgt_epi32(a, b)); }
SIMD_INLINE words w_truncate(floats a) { return _mm256_cvttps_epi32(a); }
SIMD_INLINE floats f_convert(words a) { return _mm256_cvtepi32_ps(a); }

SIMD_INLINE words h_max(words a, words b) { return _mm256_max_epi16(a, b); }
SIMD_INLINE words h_min(words a, words b) { return _mm256_min_epi16(a, b); }
SIMD_INLINE words h_max_unsigned(words a, words b) { return _mm256_max_epu16(a, b); }
SIMD_INLINE words h_min_unsigned(words a, words b) { return _mm256_min_epu16(a, b); }

SIMD_INLINE words b_look_up(const uint8_t *table, words indices) {
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table)),
                               indices);
}
SIMD_INLINE words b_odd(words a) { return _mm256_srli_epi16(a, 8); }

SIMD_INLINE doubles d_set(double value) { return _mm256_set1_pd(value); }
SIMD_INLINE doubles d_load_floats(const float *from) { return _mm256_cvtps_pd(_mm_loadu_ps(from)); }
SIMD_INLINE void d_store_floats(float *to, doubles a) { _mm_storeu_ps(to, _mm256_cvtpd_ps(a)); }
SIMD_INLINE void d_store(double *to, doubles a) { _mm256_storeu_pd(to, a); }
SIMD_INLINE doubles d_add(doubles a, doubles b) { return _mm256_add_pd(a, b); }
SIMD_INLINE doubles d_mul(doubles a, doubles b) { return _mm256_mul_pd(a, b); }

#define SIMD_SLEEF_EXP Sleef_expd4_u10avx2
