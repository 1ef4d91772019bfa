/* The primitives for AVX2 with FMA and F16C. scalar.h says what each does. */
#include "kernels/x86.h"

#define SIMD_TARGET TP_TARGET("avx2,fma,f16c,popcnt")
#define SIMD_LANES 8
#define SIMD_DOUBLE_LANES 4

typedef __m256 floats;
typedef __m256i words;
typedef __m256d doubles;
typedef __m256 lane_set;
typedef struct nan_watch {
    __m256 first, second;
} nan_watch;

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
SIMD_INLINE floats f_mul_add(floats a, floats b, floats c) { return _mm256_fmadd_ps(a, b, c); }
SIMD_INLINE floats f_fused(floats a, floats b, floats c) { return f_mul_add(a, b, c); }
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

SIMD_INLINE lane_set lanes_and(lane_set a, lane_set b) { return _mm256_and_ps(a, b); }
SIMD_INLINE uint32_t lanes_bits(lane_set lanes) { return (uint32_t)_mm256_movemask_ps(lanes); }
SIMD_INLINE size_t lanes_count(lane_set lanes) { return (size_t)_mm_popcnt_u32(lanes_bits(lanes)); }

SIMD_INLINE lane_set f_at_least(floats a, floats b) { return _mm256_cmp_ps(a, b, _CMP_GE_OQ); }
SIMD_INLINE lane_set f_above(floats a, floats b) { return _mm256_cmp_ps(a, b, _CMP_GT_OQ); }
SIMD_INLINE lane_set f_equal(floats a, floats b) { return _mm256_cmp_ps(a, b, _CMP_EQ_OQ); }
SIMD_INLINE floats f_choose(lane_set lanes, floats a, floats others) {
    TP_OPAQUE(lanes); /* or gcc 12 compares the lanes with 0 once more */
    return _mm256_blendv_ps(others, a, lanes);
}
SIMD_INLINE floats f_only(lane_set lanes, floats a) { return _mm256_and_ps(lanes, a); }
SIMD_INLINE floats f_allowed(floats a, const uint32_t *mask, size_t first) {
    int top = 31 - (int)(first % 32);
    __m256i to_sign =
        _mm256_setr_epi32(top, top - 1, top - 2, top - 3, top - 4, top - 5, top - 6, top - 7);
    __m256i signs = _mm256_sllv_epi32(_mm256_set1_epi32((int)mask[first / 32]), to_sign);
    return _mm256_blendv_ps(f_set(-INFINITY), a, _mm256_castsi256_ps(signs));
}
SIMD_INLINE floats f_compress(lane_set lanes, floats a) {
    /* For each set of lanes, their numbers as hexadecimal digits from the right. */
    static const uint32_t members[256] = {
        0x00000000, 0x00000000, 0x00000001, 0x00000010, 0x00000002, 0x00000020, 0x00000021,
        0x00000210, 0x00000003, 0x00000030, 0x00000031, 0x00000310, 0x00000032, 0x00000320,
        0x00000321, 0x00003210, 0x00000004, 0x00000040, 0x00000041, 0x00000410, 0x00000042,
        0x00000420, 0x00000421, 0x00004210, 0x00000043, 0x00000430, 0x00000431, 0x00004310,
        0x00000432, 0x00004320, 0x00004321, 0x00043210, 0x00000005, 0x00000050, 0x00000051,
        0x00000510, 0x00000052, 0x00000520, 0x00000521, 0x00005210, 0x00000053, 0x00000530,
        0x00000531, 0x00005310, 0x00000532, 0x00005320, 0x00005321, 0x00053210, 0x00000054,
        0x00000540, 0x00000541, 0x00005410, 0x00000542, 0x00005420, 0x00005421, 0x00054210,
        0x00000543, 0x00005430, 0x00005431, 0x00054310, 0x00005432, 0x00054320, 0x00054321,
        0x00543210, 0x00000006, 0x00000060, 0x00000061, 0x00000610, 0x00000062, 0x00000620,
        0x00000621, 0x00006210, 0x00000063, 0x00000630, 0x00000631, 0x00006310, 0x00000632,
        0x00006320, 0x00006321, 0x00063210, 0x00000064, 0x00000640, 0x00000641, 0x00006410,
        0x00000642, 0x00006420, 0x00006421, 0x00064210, 0x00000643, 0x00006430, 0x00006431,
        0x00064310, 0x00006432, 0x00064320, 0x00064321, 0x00643210, 0x00000065, 0x00000650,
        0x00000651, 0x00006510, 0x00000652, 0x00006520, 0x00006521, 0x00065210, 0x00000653,
        0x00006530, 0x00006531, 0x00065310, 0x00006532, 0x00065320, 0x00065321, 0x00653210,
        0x00000654, 0x00006540, 0x00006541, 0x00065410, 0x00006542, 0x00065420, 0x00065421,
        0x00654210, 0x00006543, 0x00065430, 0x00065431, 0x00654310, 0x00065432, 0x00654320,
        0x00654321, 0x06543210, 0x00000007, 0x00000070, 0x00000071, 0x00000710, 0x00000072,
        0x00000720, 0x00000721, 0x00007210, 0x00000073, 0x00000730, 0x00000731, 0x00007310,
        0x00000732, 0x00007320, 0x00007321, 0x00073210, 0x00000074, 0x00000740, 0x00000741,
        0x00007410, 0x00000742, 0x00007420, 0x00007421, 0x00074210, 0x00000743, 0x00007430,
        0x00007431, 0x00074310, 0x00007432, 0x00074320, 0x00074321, 0x00743210, 0x00000075,
        0x00000750, 0x00000751, 0x00007510, 0x00000752, 0x00007520, 0x00007521, 0x00075210,
        0x00000753, 0x00007530, 0x00007531, 0x00075310, 0x00007532, 0x00075320, 0x00075321,
        0x00753210, 0x00000754, 0x00007540, 0x00007541, 0x00075410, 0x00007542, 0x00075420,
        0x00075421, 0x00754210, 0x00007543, 0x00075430, 0x00075431, 0x00754310, 0x00075432,
        0x00754320, 0x00754321, 0x07543210, 0x00000076, 0x00000760, 0x00000761, 0x00007610,
        0x00000762, 0x00007620, 0x00007621, 0x00076210, 0x00000763, 0x00007630, 0x00007631,
        0x00076310, 0x00007632, 0x00076320, 0x00076321, 0x00763210, 0x00000764, 0x00007640,
        0x00007641, 0x00076410, 0x00007642, 0x00076420, 0x00076421, 0x00764210, 0x00007643,
        0x00076430, 0x00076431, 0x00764310, 0x00076432, 0x00764320, 0x00764321, 0x07643210,
        0x00000765, 0x00007650, 0x00007651, 0x00076510, 0x00007652, 0x00076520, 0x00076521,
        0x00765210, 0x00007653, 0x00076530, 0x00076531, 0x00765310, 0x00076532, 0x00765320,
        0x00765321, 0x07653210, 0x00007654, 0x00076540, 0x00076541, 0x00765410, 0x00076542,
        0x00765420, 0x00765421, 0x07654210, 0x00076543, 0x00765430, 0x00765431, 0x07654310,
        0x00765432, 0x07654320, 0x07654321, 0x76543210,
    };
    __m256i digits = _mm256_set1_epi32((int)members[lanes_bits(lanes)]);
    __m256i places = _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28);
    return _mm256_permutevar8x32_ps(a, _mm256_srlv_epi32(digits, places));
}

/* Unlike a comparison, a sum of squares leaves the maximum's ports
 * free on Zen. Starting at 1 keeps it clear of the subnormals. */
SIMD_INLINE nan_watch nan_start(void) {
    nan_watch watch = {f_set(1), f_set(1)};
    return watch;
}
SIMD_INLINE nan_watch nan_note(nan_watch watch, floats a, floats b) {
    nan_watch next = {f_mul_add(a, a, watch.first), f_mul_add(b, b, watch.second)};
    return next;
}
SIMD_INLINE bool nan_seen(nan_watch watch) {
    floats sum = f_add(watch.first, watch.second);
    TP_OPAQUE(sum); /* by its bits, which no flag lets a compiler foresee */
    words magnitude = _mm256_and_si256(_mm256_castps_si256(sum), _mm256_set1_epi32(INT32_MAX));
    return _mm256_movemask_epi8(_mm256_cmpgt_epi32(magnitude, _mm256_set1_epi32(TP_EXPONENT))) != 0;
}

SIMD_INLINE words w_set(uint32_t value) { return _mm256_set1_epi32((int)value); }
SIMD_INLINE words w_lane_numbers(void) { return _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7); }
SIMD_INLINE words w_add(words a, words b) { return _mm256_add_epi32(a, b); }
SIMD_INLINE words w_and(words a, words b) { return _mm256_and_si256(a, b); }
SIMD_INLINE words w_xor(words a, words b) { return _mm256_xor_si256(a, b); }
SIMD_INLINE words w_shift_left(words a, int bits) { return _mm256_slli_epi32(a, bits); }
SIMD_INLINE words w_shift_right(words a, int bits) { return _mm256_srli_epi32(a, bits); }
SIMD_INLINE words w_rotate(words a, int bits) {
    return _mm256_or_si256(w_shift_left(a, bits), w_shift_right(a, 32 - bits));
}
SIMD_INLINE words w_bits_of(floats a) { return _mm256_castps_si256(a); }
SIMD_INLINE floats f_from_bits(words a) { return _mm256_castsi256_ps(a); }
SIMD_INLINE lane_set w_above(words a, words b) { return f_from_bits(_mm256_cmpgt_epi32(a, b)); }
SIMD_INLINE words w_truncate(floats a) { return _mm256_cvttps_epi32(a); }
SIMD_INLINE floats f_convert(words a) { return _mm256_cvtepi32_ps(a); }

SIMD_INLINE words h_max(words a, words b) { return _mm256_max_epi16(a, b); }
SIMD_INLINE words h_min(words a, words b) { return _mm256_min_epi16(a, b); }
SIMD_INLINE words h_max_unsigned(words a, words b) { return _mm256_max_epu16(a, b); }
SIMD_INLINE words h_min_unsigned(words a, words b) { return _mm256_min_epu16(a, b); }

SIMD_INLINE doubles d_set(double value) { return _mm256_set1_pd(value); }
SIMD_INLINE doubles d_load_floats(const float *from) { return _mm256_cvtps_pd(_mm_loadu_ps(from)); }
SIMD_INLINE void d_store_floats(float *to, doubles a) { _mm_storeu_ps(to, _mm256_cvtpd_ps(a)); }
SIMD_INLINE void d_store(double *to, doubles a) { _mm256_storeu_pd(to, a); }
SIMD_INLINE doubles d_add(doubles a, doubles b) { return _mm256_add_pd(a, b); }
SIMD_INLINE doubles d_mul(doubles a, doubles b) { return _mm256_mul_pd(a, b); }

#define SIMD_SLEEF_EXP Sleef_expd4_u10avx2
