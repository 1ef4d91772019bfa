/* The primitives for AArch64's NEON. scalar.h says what each does. */
#include <arm_neon.h>

#include "kernels/four_lanes.h"

#define SIMD_TARGET /* the baseline will do */
#define SIMD_LANES 4
#define SIMD_DOUBLE_LANES 2
#define SIMD_MAX_KEEPS_NAN 1 /* so a scan need look for NaN only in its maxima */

typedef float32x4_t floats;
typedef uint32x4_t words;
typedef float64x2_t doubles;
typedef uint32x4_t lane_mask;
typedef float32x4_t nan_watch;

SIMD_INLINE void simd_leave(void) {}

SIMD_INLINE floats f_set(float value) { return vdupq_n_f32(value); }
SIMD_INLINE floats f_load(const void *from) {
    return vreinterpretq_f32_u8(vld1q_u8((const uint8_t *)from));
}
SIMD_INLINE floats f_load_f16(const void *from) {
    return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8((const uint8_t *)from)));
}
SIMD_INLINE floats f_load_bf16(const void *from) {
    uint16x4_t halves = vreinterpret_u16_u8(vld1_u8((const uint8_t *)from));
    return vreinterpretq_f32_u32(vshll_n_u16(halves, 16));
}
SIMD_INLINE void f_store(void *to, floats a) { vst1q_u8((uint8_t *)to, vreinterpretq_u8_f32(a)); }

SIMD_INLINE floats f_add(floats a, floats b) { return vaddq_f32(a, b); }
SIMD_INLINE floats f_sub(floats a, floats b) { return vsubq_f32(a, b); }
SIMD_INLINE floats f_mul(floats a, floats b) { return vmulq_f32(a, b); }
SIMD_INLINE floats f_fma_relaxed(floats a, floats b, floats c) { return vfmaq_f32(c, a, b); }
SIMD_INLINE floats f_fma_exact(floats a, floats b, floats c) { return f_fma_relaxed(a, b, c); }
SIMD_INLINE floats f_max(floats a, floats b) { return vmaxq_f32(a, b); }
SIMD_INLINE floats f_min(floats a, floats b) { return vminq_f32(a, b); }
SIMD_INLINE float f_largest(floats a) { return vmaxvq_f32(a); }

SIMD_INLINE void f_store_largest(float *to, floats a, floats b, floats c, floats d) {
    vst1q_f32(to, vpmaxq_f32(vpmaxq_f32(a, b), vpmaxq_f32(c, d)));
}

SIMD_INLINE words w_set(uint32_t value) { return vdupq_n_u32(value); }
SIMD_INLINE words w_lane_numbers(void) {
    static const uint32_t numbers[4] = {0, 1, 2, 3};
    return vld1q_u32(numbers);
}
SIMD_INLINE words w_add(words a, words b) { return vaddq_u32(a, b); }
SIMD_INLINE words w_sub(words a, words b) { return vsubq_u32(a, b); }
SIMD_INLINE words w_and(words a, words b) { return vandq_u32(a, b); }
SIMD_INLINE words w_or(words a, words b) { return vorrq_u32(a, b); }
SIMD_INLINE words w_xor(words a, words b) { return veorq_u32(a, b); }
/* Macros, since the counts must be constants even without optimisation. */
#define w_shift_left(a, bits) vshlq_n_u32(a, bits)
#define w_shift_right(a, bits) vshrq_n_u32(a, bits)
#define w_rotate(a, bits) vsriq_n_u32(vshlq_n_u32(a, bits), a, 32 - (bits))
SIMD_INLINE words w_bits_of(floats a) { return vreinterpretq_u32_f32(a); }
SIMD_INLINE floats f_from_bits(words a) { return vreinterpretq_f32_u32(a); }
SIMD_INLINE lane_mask w_above(words a, words b) { return vcgtq_u32(a, b); }
SIMD_INLINE words w_truncate(floats a) { return vcvtq_u32_f32(a); }
SIMD_INLINE floats f_convert(words a) { return vcvtq_f32_u32(a); }

/* Bits `first` to `first` + 3, one in each lane. */
SIMD_INLINE words w_lane_bits(size_t first) {
    static const uint32_t bits[4] = {1, 2, 4, 8};
    return vshlq_u32(vld1q_u32(bits), vdupq_n_s32((int32_t)first));
}

SIMD_INLINE lane_mask lanes_and(lane_mask a, lane_mask b) { return vandq_u32(a, b); }
SIMD_INLINE uint32_t lanes_bits(lane_mask lanes) {
    return vaddvq_u32(w_and(lanes, w_lane_bits(0)));
}
/* Narrowing to bytes first leaves one sum across lanes, where there would be four. */
#define SIMD_HAS_GROUP_BITS 1
SIMD_INLINE uint64_t group_bits(const lane_mask *four) {
    uint16x8_t low = vuzp1q_u16(vreinterpretq_u16_u32(four[0]), vreinterpretq_u16_u32(four[1]));
    uint16x8_t high = vuzp1q_u16(vreinterpretq_u16_u32(four[2]), vreinterpretq_u16_u32(four[3]));
    uint8x16_t bytes = vuzp1q_u8(vreinterpretq_u8_u16(low), vreinterpretq_u8_u16(high));
    uint8x16_t bits = vandq_u8(bytes, vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201u)));
    return vaddvq_u16(vreinterpretq_u16_u8(vzip1q_u8(bits, vextq_u8(bits, bits, 8))));
}
/* From the bits, which a compression has already moved out of the vector unit. */
SIMD_INLINE size_t lanes_count(lane_mask lanes) {
    return 0x4332322132212110u >> 4 * lanes_bits(lanes) & 7;
}

SIMD_INLINE lane_mask f_at_least(floats a, floats b) { return vcgeq_f32(a, b); }
SIMD_INLINE lane_mask f_above(floats a, floats b) { return vcgtq_f32(a, b); }
SIMD_INLINE lane_mask f_equal(floats a, floats b) { return vceqq_f32(a, b); }
SIMD_INLINE floats f_select(lane_mask lanes, floats a, floats others) {
    return vbslq_f32(lanes, a, others);
}
SIMD_INLINE floats f_maskz(lane_mask lanes, floats a) {
    return f_from_bits(w_and(lanes, w_bits_of(a)));
}
SIMD_INLINE floats f_allowed(floats a, const uint32_t *mask, size_t first) {
    lane_mask allowed = vtstq_u32(w_set(mask[first / 32]), w_lane_bits(first % 32));
    return f_select(allowed, a, f_set(-INFINITY));
}
SIMD_INLINE floats f_compress(lane_mask lanes, floats a) {
    uint8x16_t order = vreinterpretq_u8_u32(vld1q_u32(tp_compress_order(lanes_bits(lanes))));
    return vreinterpretq_f32_u8(vqtbl1q_u8(vreinterpretq_u8_f32(a), order));
}

SIMD_INLINE nan_watch nan_start(void) { return f_set(0); }
SIMD_INLINE nan_watch nan_note(nan_watch watch, floats a, floats b) {
    return f_max(watch, f_max(a, b));
}
SIMD_INLINE bool nan_seen(nan_watch watch) { return tp_is_nan(f_largest(watch)); }

SIMD_INLINE words h_max(words a, words b) {
    return vreinterpretq_u32_s16(vmaxq_s16(vreinterpretq_s16_u32(a), vreinterpretq_s16_u32(b)));
}
SIMD_INLINE words h_min(words a, words b) {
    return vreinterpretq_u32_s16(vminq_s16(vreinterpretq_s16_u32(a), vreinterpretq_s16_u32(b)));
}
SIMD_INLINE words h_max_unsigned(words a, words b) {
    return vreinterpretq_u32_u16(vmaxq_u16(vreinterpretq_u16_u32(a), vreinterpretq_u16_u32(b)));
}
SIMD_INLINE words h_min_unsigned(words a, words b) {
    return vreinterpretq_u32_u16(vminq_u16(vreinterpretq_u16_u32(a), vreinterpretq_u16_u32(b)));
}

SIMD_INLINE words b_look_up(const uint8_t *table, words indices) {
    return vreinterpretq_u32_u8(vqtbl1q_u8(vld1q_u8(table), vreinterpretq_u8_u32(indices)));
}
SIMD_INLINE words b_odd(words a) {
    return vreinterpretq_u32_u16(vshrq_n_u16(vreinterpretq_u16_u32(a), 8));
}

SIMD_INLINE doubles d_set(double value) { return vdupq_n_f64(value); }
SIMD_INLINE doubles d_load_floats(const float *from) { return vcvt_f64_f32(vld1_f32(from)); }
SIMD_INLINE void d_store_floats(float *to, doubles a) { vst1_f32(to, vcvt_f32_f64(a)); }
SIMD_INLINE void d_store(double *to, doubles a) { vst1q_f64(to, a); }
SIMD_INLINE doubles d_add(doubles a, doubles b) { return vaddq_f64(a, b); }
SIMD_INLINE doubles d_mul(doubles a, doubles b) { return vmulq_f64(a, b); }

#define SIMD_SLEEF_EXP Sleef_expd2_u10advsimd
