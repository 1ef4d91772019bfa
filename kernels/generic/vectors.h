/* Small operations that are built from the primitives. */

/* A polynomial or a cipher is one long chain of dependent operations, too long for a CPU to overlap
 * with the next. So an unroll group of this many vectors goes through it in step. */
#define SIMD_GROUP 4
#define SIMD_GROUP_LANES (SIMD_GROUP * SIMD_LANES)
#define SIMD_EACH(k, count) TP_UNROLL for (size_t k = 0; k < (count); k++)

#if SIMD_GROUP_LANES > TP_PADDING
#error "a kernel reads a whole group past the end of a list, so the padding must cover one"
#endif

/* The first holds a group in step; scalar code is left free, so that the compiler may vectorise it.
 * The second covers a fixed number of floats, which would be many copies of scalar code. */
#if SIMD_LANES > 1
#define SIMD_IN_ORDER(a) TP_IN_ORDER(a)
#define SIMD_EACH_VECTOR SIMD_EACH
#else
#define SIMD_IN_ORDER(a) (void)(a)
#define SIMD_EACH_VECTOR(v, count) TP_NO_UNROLL for (size_t v = 0; v < (count); v++)
#endif

SIMD_INLINE words w_load(const void *from) { return w_bits_of(f_load(from)); }

SIMD_INLINE floats f_load_as(tokpick_dtype dtype, const void *from) {
    return dtype == TOKPICK_F32   ? f_load(from)
           : dtype == TOKPICK_F16 ? f_load_f16(from)
                                  : f_load_bf16(from);
}

SIMD_INLINE words w_sequence(size_t first) {
    return w_add(w_set((uint32_t)first), w_lane_numbers());
}

#ifndef SIMD_HAS_GROUP_BITS
SIMD_INLINE uint64_t group_bits(const lane_mask *group) {
    uint64_t bits = 0;
    SIMD_EACH (k, SIMD_GROUP)
        bits |= (uint64_t)lanes_bits(group[k]) << k * SIMD_LANES;
    return bits;
}
#endif

SIMD_INLINE floats group_sum(const floats *group) {
    return f_add(f_add(group[0], group[1]), f_add(group[2], group[3]));
}

/* a * b, rounded before anything is added to it. */
SIMD_INLINE floats f_product(floats a, floats b) {
    floats product = f_mul(a, b);
    TP_OPAQUE(product);
    return product;
}

SIMD_INLINE floats f_flush(floats a) {
    return f_maskz(w_above(w_and(w_bits_of(a), w_set(TP_EXPONENT)), w_set(0)), a);
}

SIMD_INLINE void store_padding(float *end) {
    for (size_t i = 0; i < TP_PADDING; i += SIMD_LANES)
        f_store(end + i, f_set(-INFINITY));
}

SIMD_INLINE void flush_and_pad(float *values, size_t count) {
    store_padding(values + count);
    for (size_t i = 0; i < count; i += SIMD_LANES)
        f_store(values + i, f_flush(f_load(values + i)));
}

/* Of the lanes as signed numbers. */
SIMD_INLINE int64_t w_sum(words a) {
    int32_t lanes[SIMD_LANES];
    f_store(lanes, f_from_bits(a));
    int64_t sum = 0;
    for (size_t i = 0; i < SIMD_LANES; i++)
        sum += lanes[i];
    return sum;
}

/* Adds the lanes of `a` to a total that is too fine for floats. */
SIMD_INLINE doubles d_accumulate(doubles total, floats a) {
    float lanes[SIMD_LANES];
    f_store(lanes, a);
    for (size_t i = 0; i < SIMD_LANES; i += SIMD_DOUBLE_LANES)
        total = d_add(total, d_load_floats(lanes + i));
    return total;
}

SIMD_INLINE double d_sum(doubles a) {
    double lanes[SIMD_DOUBLE_LANES], sum = 0;
    d_store(lanes, a);
    for (size_t i = 0; i < SIMD_DOUBLE_LANES; i++)
        sum += lanes[i];
    return sum;
}
