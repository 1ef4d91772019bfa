/* The primitives in portable C, as vectors of one lane. This file is also their specification:
 * every other instruction set defines the same names, and does the same in each lane. */

#define SIMD_TARGET /* the baseline will do */
#define SIMD_LANES 1
#define SIMD_DOUBLE_LANES 1
#define SIMD_SCAN_UNROLLED 8

typedef float floats;
typedef uint32_t words;
typedef double doubles;
typedef bool lane_mask;
typedef float nan_watch;

/* Called before a kernel returns to code that was compiled for the baseline. */
SIMD_INLINE void simd_leave(void) {}

/* Loads and stores take any alignment. */
SIMD_INLINE floats f_set(float value) { return value; }
SIMD_INLINE floats f_load(const void *from) { return tp_raw_logit(from, TOKPICK_F32, 0); }
SIMD_INLINE floats f_load_f16(const void *from) { return tp_raw_logit(from, TOKPICK_F16, 0); }
SIMD_INLINE floats f_load_bf16(const void *from) { return tp_raw_logit(from, TOKPICK_BF16, 0); }
SIMD_INLINE void f_store(void *to, floats a) { memcpy(to, &a, sizeof a); }

SIMD_INLINE floats f_add(floats a, floats b) { return a + b; }
SIMD_INLINE floats f_sub(floats a, floats b) { return a - b; }
SIMD_INLINE floats f_mul(floats a, floats b) { return a * b; }
/* Rounded once or twice, whichever is quicker. */
SIMD_INLINE floats f_fma_relaxed(floats a, floats b, floats c) { return a * b + c; }
/* Rounded once, provided that the unrounded result fits a double. */
SIMD_INLINE floats f_fma_exact(floats a, floats b, floats c) {
    return tp_narrowed((double)a * b + c);
}
/* Either operand, if one is NaN. */
SIMD_INLINE floats f_max(floats a, floats b) { return a > b ? a : b; }
SIMD_INLINE floats f_min(floats a, floats b) { return a < b ? a : b; }
SIMD_INLINE float f_largest(floats a) { return a; }

/* Stores the largest lane of each. */
SIMD_INLINE void f_store_largest(float *to, floats a, floats b, floats c, floats d) {
    to[0] = a;
    to[1] = b;
    to[2] = c;
    to[3] = d;
}

SIMD_INLINE lane_mask f_at_least(floats a, floats b) { return a >= b; }
SIMD_INLINE lane_mask f_above(floats a, floats b) { return a > b; }
SIMD_INLINE lane_mask f_equal(floats a, floats b) { return a == b; }
SIMD_INLINE floats f_select(lane_mask lanes, floats a, floats others) { return lanes ? a : others; }
/* 0 in the other lanes. */
SIMD_INLINE floats f_maskz(lane_mask lanes, floats a) {
    return tp_float_of(tp_bits_of(a) & (0u - lanes));
}
/* -inf where the mask's bit is 0. Lane 0 has bit `first`, a multiple of SIMD_LANES. */
SIMD_INLINE floats f_allowed(floats a, const uint32_t *mask, size_t first) {
    uint32_t allowed = 0u - tp_bit(mask, first);
    return tp_float_of((tp_bits_of(a) & allowed) | ((TP_SIGN | TP_EXPONENT) & ~allowed));
}
/* Moves the lanes to the front, and leaves anything behind them. */
SIMD_INLINE floats f_compress(lane_mask lanes, floats a) {
    (void)lanes;
    return a;
}

SIMD_INLINE lane_mask lanes_and(lane_mask a, lane_mask b) { return a & b; }
SIMD_INLINE uint32_t lanes_bits(lane_mask lanes) { return lanes; }
SIMD_INLINE size_t lanes_count(lane_mask lanes) { return lanes; }

/* A watch never misses a NaN, but may cry wolf where large values of both signs meet. This one is a
 * sum, whose bits no compiler flag can foresee. */
SIMD_INLINE nan_watch nan_start(void) { return 1; }
SIMD_INLINE nan_watch nan_note(nan_watch watch, floats a, floats b) { return watch + (a + b); }
SIMD_INLINE bool nan_seen(nan_watch watch) {
    TP_OPAQUE(watch);
    return tp_is_nan(watch);
}

SIMD_INLINE words w_set(uint32_t value) { return value; }
SIMD_INLINE words w_lane_numbers(void) { return 0; }
SIMD_INLINE words w_add(words a, words b) { return a + b; }
SIMD_INLINE words w_sub(words a, words b) { return a - b; }
SIMD_INLINE words w_and(words a, words b) { return a & b; }
SIMD_INLINE words w_or(words a, words b) { return a | b; }
SIMD_INLINE words w_xor(words a, words b) { return a ^ b; }
SIMD_INLINE words w_shift_left(words a, int bits) { return a << bits; }
SIMD_INLINE words w_shift_right(words a, int bits) { return a >> bits; }
SIMD_INLINE words w_rotate(words a, int bits) { return a << bits | a >> (32 - bits); }
SIMD_INLINE words w_bits_of(floats a) { return tp_bits_of(a); }
SIMD_INLINE floats f_from_bits(words a) { return tp_float_of(a); }
/* These three take values from 0 to 2^31 - 1, or floats that truncate to one. */
SIMD_INLINE lane_mask w_above(words a, words b) { return a > b; }
SIMD_INLINE words w_truncate(floats a) { return (words)(int32_t)a; }
SIMD_INLINE floats f_convert(words a) { return (floats)(int32_t)a; }

/* Real vectors also have h_max, h_min, h_max_unsigned and h_min_unsigned, on words as pairs of
 * 16-bit integers. */

/* On words as four bytes: the entry of a table of 16 for each; and bytes 1 and 3 as 16-bit halves.
 */
SIMD_INLINE words b_look_up(const uint8_t *table, words indices) {
    words entries = 0;
    for (int shift = 0; shift < 32; shift += 8)
        entries |= (words)table[indices >> shift & 0xff] << shift;
    return entries;
}
SIMD_INLINE words b_odd(words a) { return a >> 8 & 0x00ff00ff; }

SIMD_INLINE doubles d_set(double value) { return value; }
SIMD_INLINE doubles d_load_floats(const float *from) { return *from; }
SIMD_INLINE void d_store_floats(float *to, doubles a) { *to = (float)a; }
SIMD_INLINE void d_store(double *to, doubles a) { *to = a; }
SIMD_INLINE doubles d_add(doubles a, doubles b) { return a + b; }
SIMD_INLINE doubles d_mul(doubles a, doubles b) { return a * b; }

/* SLEEF's 1-ULP exp on doubles. */
#define SIMD_SLEEF_EXP Sleef_exp_u10
