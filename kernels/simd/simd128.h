/* The primitives for WebAssembly's SIMD128. scalar.h says what each does.
 *
 * A browser compiles these again for its own CPU, so each is the operation that is cheap on both
 * x86 and Arm. None is from relaxed SIMD, whose results depend on the CPU. */
#include <wasm_simd128.h>

#include "kernels/four_lanes.h"

#if defined(TOKPICK_SLEEF)
#error "SLEEF has no SIMD128 functions: leave TOKPICK_SLEEF undefined"
#endif

#define SIMD_TARGET /* -msimd128 has turned it on */
#define SIMD_LANES 4
#define SIMD_DOUBLE_LANES 2
/* V8 does all of a loop's loads before its arithmetic, so more than eight vectors would spill. */
#define SIMD_SCAN_UNROLLED 32

typedef v128_t floats;
typedef v128_t words;
typedef v128_t doubles;
typedef v128_t lane_mask;
typedef v128_t nan_watch;

SIMD_INLINE void simd_leave(void) {}

SIMD_INLINE words w_set(uint32_t value) { return wasm_u32x4_splat(value); }
SIMD_INLINE words w_lane_numbers(void) { return wasm_i32x4_const(0, 1, 2, 3); }
SIMD_INLINE words w_add(words a, words b) { return wasm_i32x4_add(a, b); }
SIMD_INLINE words w_sub(words a, words b) { return wasm_i32x4_sub(a, b); }
SIMD_INLINE words w_and(words a, words b) { return wasm_v128_and(a, b); }
SIMD_INLINE words w_or(words a, words b) { return wasm_v128_or(a, b); }
SIMD_INLINE words w_xor(words a, words b) { return wasm_v128_xor(a, b); }
SIMD_INLINE words w_shift_left(words a, uint32_t bits) { return wasm_i32x4_shl(a, bits); }
SIMD_INLINE words w_shift_right(words a, uint32_t bits) { return wasm_u32x4_shr(a, bits); }
SIMD_INLINE words w_rotate(words a, uint32_t bits) {
    return wasm_v128_or(w_shift_left(a, bits), w_shift_right(a, 32 - bits));
}
SIMD_INLINE words w_bits_of(floats a) { return a; }
SIMD_INLINE floats f_from_bits(words a) { return a; }
SIMD_INLINE lane_mask w_above(words a, words b) { return wasm_i32x4_gt(a, b); }
SIMD_INLINE words w_truncate(floats a) { return wasm_i32x4_trunc_sat_f32x4(a); }
SIMD_INLINE floats f_convert(words a) { return wasm_f32x4_convert_i32x4(a); }

SIMD_INLINE words h_max(words a, words b) { return wasm_i16x8_max(a, b); }
SIMD_INLINE words h_min(words a, words b) { return wasm_i16x8_min(a, b); }
SIMD_INLINE words h_max_unsigned(words a, words b) { return wasm_u16x8_max(a, b); }
SIMD_INLINE words h_min_unsigned(words a, words b) { return wasm_u16x8_min(a, b); }

SIMD_INLINE words b_look_up(const uint8_t *table, words indices) {
    return wasm_i8x16_swizzle(wasm_v128_load(table), indices);
}
SIMD_INLINE words b_odd(words a) { return wasm_u16x8_shr(a, 8); }

SIMD_INLINE doubles d_set(double value) { return wasm_f64x2_splat(value); }
SIMD_INLINE doubles d_load_floats(const float *from) {
    return wasm_f64x2_promote_low_f32x4(wasm_v128_load64_zero(from));
}
SIMD_INLINE void d_store_floats(float *to, doubles a) {
    wasm_v128_store64_lane(to, wasm_f32x4_demote_f64x2_zero(a), 0);
}
SIMD_INLINE void d_store(double *to, doubles a) { wasm_v128_store(to, a); }
SIMD_INLINE doubles d_add(doubles a, doubles b) { return wasm_f64x2_add(a, b); }
SIMD_INLINE doubles d_mul(doubles a, doubles b) { return wasm_f64x2_mul(a, b); }

SIMD_INLINE floats f_set(float value) { return wasm_f32x4_splat(value); }
SIMD_INLINE floats f_load(const void *from) { return wasm_v128_load(from); }
/* With a half's fields moved to a float's places, only the exponent's bias is wrong. The product
 * corrects it exactly, for subnormals too, since WebAssembly never flushes them. Infinity and NaN
 * come out as finite numbers of their own fraction, and then get their exponent back. */
SIMD_INLINE floats f_load_f16(const void *from) {
    const words top_exponent = w_set(0x7c00u << 13);
    words moved = w_and(w_shift_left(wasm_i32x4_load16x4(from), 13), w_set(0x8fffe000u));
    lane_mask special = wasm_i32x4_eq(w_and(moved, top_exponent), top_exponent);
    return wasm_v128_or(wasm_f32x4_mul(moved, f_set(0x1p112f)), w_and(special, w_set(TP_EXPONENT)));
}
SIMD_INLINE floats f_load_bf16(const void *from) {
    return w_shift_left(wasm_u32x4_load16x4(from), 16);
}
SIMD_INLINE void f_store(void *to, floats a) { wasm_v128_store(to, a); }

SIMD_INLINE floats f_add(floats a, floats b) { return wasm_f32x4_add(a, b); }
SIMD_INLINE floats f_sub(floats a, floats b) { return wasm_f32x4_sub(a, b); }
SIMD_INLINE floats f_mul(floats a, floats b) { return wasm_f32x4_mul(a, b); }
SIMD_INLINE floats f_fma_relaxed(floats a, floats b, floats c) { return f_add(f_mul(a, b), c); }

SIMD_INLINE floats f_high_lanes(floats a) { return wasm_i64x2_shuffle(a, a, 1, 1); }
SIMD_INLINE floats f_fma_low_lanes(floats a, floats b, floats c) {
    doubles product = d_mul(wasm_f64x2_promote_low_f32x4(a), wasm_f64x2_promote_low_f32x4(b));
    return wasm_f32x4_demote_f64x2_zero(d_add(product, wasm_f64x2_promote_low_f32x4(c)));
}
SIMD_INLINE floats f_fma_exact(floats a, floats b, floats c) {
    floats high = f_fma_low_lanes(f_high_lanes(a), f_high_lanes(b), f_high_lanes(c));
    return wasm_i64x2_shuffle(f_fma_low_lanes(a, b, c), high, 0, 2);
}

/* The "pseudo" ones are one instruction on x86, where those that keep NaN are eight. */
SIMD_INLINE floats f_max(floats a, floats b) { return wasm_f32x4_pmax(a, b); }
SIMD_INLINE floats f_min(floats a, floats b) { return wasm_f32x4_pmin(a, b); }
SIMD_INLINE float f_largest(floats a) {
    floats two = f_max(a, f_high_lanes(a));
    return wasm_f32x4_extract_lane(f_max(two, wasm_i32x4_shuffle(two, two, 1, 1, 1, 1)), 0);
}

SIMD_INLINE void f_store_largest(float *to, floats a, floats b, floats c, floats d) {
    floats ab = f_max(wasm_i32x4_shuffle(a, b, 0, 4, 1, 5), wasm_i32x4_shuffle(a, b, 2, 6, 3, 7));
    floats cd = f_max(wasm_i32x4_shuffle(c, d, 0, 4, 1, 5), wasm_i32x4_shuffle(c, d, 2, 6, 3, 7));
    f_store(to, f_max(wasm_i64x2_shuffle(ab, cd, 0, 2), wasm_i64x2_shuffle(ab, cd, 1, 3)));
}

SIMD_INLINE lane_mask lanes_and(lane_mask a, lane_mask b) { return w_and(a, b); }
SIMD_INLINE uint32_t lanes_bits(lane_mask lanes) { return wasm_i32x4_bitmask(lanes); }
#define SIMD_HAS_GROUP_BITS 1
SIMD_INLINE uint64_t group_bits(const lane_mask *four) {
    return wasm_i8x16_bitmask(wasm_i8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(four[0], four[1]),
                                                      wasm_i16x8_narrow_i32x4(four[2], four[3])));
}
SIMD_INLINE size_t lanes_count(lane_mask lanes) {
    return (size_t)__builtin_popcount(lanes_bits(lanes));
}

SIMD_INLINE lane_mask f_at_least(floats a, floats b) { return wasm_f32x4_ge(a, b); }
SIMD_INLINE lane_mask f_above(floats a, floats b) { return wasm_f32x4_gt(a, b); }
SIMD_INLINE lane_mask f_equal(floats a, floats b) { return wasm_f32x4_eq(a, b); }
SIMD_INLINE floats f_select(lane_mask lanes, floats a, floats others) {
    return wasm_v128_bitselect(a, others, lanes);
}
SIMD_INLINE floats f_maskz(lane_mask lanes, floats a) { return w_and(lanes, a); }
SIMD_INLINE floats f_allowed(floats a, const uint32_t *mask, size_t first) {
#define SIMD_LANE_MASK(bits)                                                                       \
    { -((bits)&1), -((bits) >> 1 & 1), -((bits) >> 2 & 1), -((bits) >> 3) }
#define SIMD_LANE_MASKS(n)                                                                         \
    SIMD_LANE_MASK(n), SIMD_LANE_MASK((n) + 1), SIMD_LANE_MASK((n) + 2), SIMD_LANE_MASK((n) + 3)
    static const int32_t lane_masks[16][4] = {SIMD_LANE_MASKS(0), SIMD_LANE_MASKS(4),
                                              SIMD_LANE_MASKS(8), SIMD_LANE_MASKS(12)};
    return f_select(f_load(lane_masks[mask[first / 32] >> first % 32 & 15]), a, f_set(-INFINITY));
}
SIMD_INLINE floats f_compress(lane_mask lanes, floats a) {
    return wasm_i8x16_swizzle(a, f_load(tp_compress_order(lanes_bits(lanes))));
}

SIMD_INLINE nan_watch nan_start(void) { return f_set(1); }
SIMD_INLINE nan_watch nan_note(nan_watch watch, floats a, floats b) {
    return f_add(watch, f_add(a, b));
}
SIMD_INLINE bool nan_seen(nan_watch watch) {
    return wasm_v128_any_true(w_above(w_and(watch, w_set(~TP_SIGN)), w_set(TP_EXPONENT)));
}
