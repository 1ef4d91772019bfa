/* What every source file of the library assumes about the compiler and its arithmetic. */
#ifndef TOKPICK_KERNELS_BASE_H
#define TOKPICK_KERNELS_BASE_H

/* clang has no macro for most parts of -ffast-math, so they are turned off, before any header. The
 * amalgamation restores the host's setting at its end. */
#if defined(__clang__)
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wignored-pragmas"
#pragma float_control(precise, on, push)
#pragma clang diagnostic pop
#endif

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#if defined(_MSC_VER)
#include <intrin.h>
#endif

#include "tokpick.h"

/* Bans are -inf and tokens depend on every rounding, so flags that may drop either are refused. */
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) ||     \
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || defined(_M_FP_FAST)
#error "tokpick needs IEEE arithmetic, not -ffast-math, -Ofast or /fp:fast: add -fno-fast-math"
#endif
#if defined(FLT_EVAL_METHOD) && FLT_EVAL_METHOD == 2
#error "tokpick cannot use x87 arithmetic: add -msse2 -mfpmath=sse"
#endif

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define TP_X86_64 1
#elif defined(__aarch64__) || defined(_M_ARM64)
#define TP_AARCH64 1
#endif

/* Marks a function that other files of the library call. The amalgamation makes it static. */
#ifndef TP_INTERNAL
#define TP_INTERNAL
#endif

/* Without optimisation, inlining would give every temporary its own place in one huge frame. */
#if defined(__GNUC__) && !defined(__OPTIMIZE__)
#define TP_INLINE static inline __attribute__((unused))
#elif defined(__GNUC__)
#define TP_INLINE static inline __attribute__((always_inline, unused))
#else
#define TP_INLINE static __forceinline
#endif

#if defined(__clang__)
#define TP_UNROLL _Pragma("unroll")
#define TP_NO_UNROLL _Pragma("nounroll")
#elif defined(__GNUC__)
#define TP_UNROLL _Pragma("GCC unroll 32")
#define TP_NO_UNROLL _Pragma("GCC unroll 1")
#else
#define TP_UNROLL
#define TP_NO_UNROLL
#endif

/* Hides a variable's origin, so that a product in it is never fused into a later sum. */
#if defined(__GNUC__) && defined(TP_X86_64)
#define TP_OPAQUE(x) __asm__("" : "+v"(x))
#elif defined(__GNUC__) && defined(TP_AARCH64)
#define TP_OPAQUE(x) __asm__("" : "+w"(x))
#elif defined(__GNUC__)
#define TP_OPAQUE(x) __asm__("" : "+m"(x))
#else
#pragma fp_contract(off)
#define TP_OPAQUE(x) (void)(x)
#endif

/* The same, and also keeps the compiler from moving such places past each other. */
#if defined(__GNUC__) && defined(TP_X86_64)
#define TP_IN_ORDER(x) __asm__ volatile("" : "+v"(x))
#elif defined(__GNUC__) && defined(TP_AARCH64)
#define TP_IN_ORDER(x) __asm__ volatile("" : "+w"(x))
#else
#define TP_IN_ORDER(x) (void)(x)
#endif

/* a * b, rounded before anything is added to it. */
TP_INLINE double tp_product(double a, double b) {
    double product = a * b;
    TP_OPAQUE(product);
    return product;
}

/* Rounded to float even if it is widened again, which gcc 12's vectoriser would take for a no-op.
 */
TP_INLINE float tp_narrowed(double wide) {
    float narrow = (float)wide;
    TP_OPAQUE(narrow);
    return narrow;
}

/* `bits` is not 0. */
TP_INLINE size_t tp_lowest_bit(uint64_t bits) {
#if defined(__GNUC__)
    return (size_t)__builtin_ctzll(bits);
#else
    unsigned long index;
    _BitScanForward64(&index, bits);
    return index;
#endif
}

/* Invariants are checked only where TP_CHECKS is defined, as in Meson's debug and sanitizer builds,
 * since a host's build must never abort. */
#if defined(TP_CHECKS)
#include <assert.h>
#define TP_ASSERT(condition) assert(condition)
#else
#define TP_ASSERT(condition) (void)0
#endif
#define TP_STATIC_ASSERT(condition, name) enum { tp_assert_##name = 1 / (int)(condition) }

#define TP_COUNT(array) (sizeof(array) / sizeof((array)[0]))

TP_INLINE size_t tp_min_size(size_t a, size_t b) { return a < b ? a : b; }

#endif
