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

#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
#endif

#include "tokpick.h"

/* Bans are -inf and tokens depend on every rounding, so flags that may drop either are refused. */
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) ||     \
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || defined(_M_FP_FAST)
#error "tokpick needs IEEE arithmetic: add -fno-fast-math or /fp:precise for tokpick's file alone"
#endif

/* The x87 rounds twice. gcc's -1 means that it is used at times, as under -mfpmath=both; clang 15's
 * means only that parts of -ffast-math were asked for. */
#if FLT_EVAL_METHOD == 2 || (FLT_EVAL_METHOD == -1 && !defined(__clang__)) ||                      \
    (defined(__i386__) && !defined(__SSE2_MATH__))
#error "tokpick cannot use x87 arithmetic: add -msse2 -mfpmath=sse, or /arch:SSE2"
#endif

/* GNU attributes, builtins and asm. For the MSVC ABI, clang has them but leaves out __GNUC__. */
#if defined(__GNUC__) || defined(__clang__)
#define TP_GNU_C 1
#endif

/* Arm comes first, since ARM64EC also defines the macros of x86-64. */
#if defined(__aarch64__) || defined(__arm64ec__) || defined(_M_ARM64) || defined(_M_ARM64EC)
#define TP_AARCH64 1
#elif defined(__x86_64__) || defined(_M_X64)
#define TP_X86_64 1
#endif

/* What is compiled: all that the architecture may have, unless the host has left it out. */
#if defined(TP_X86_64) && !defined(TOKPICK_NO_AVX512)
#define TP_BUILDS_AVX512 1
#endif
#if defined(TP_X86_64) && !defined(TOKPICK_NO_AVX2)
#define TP_BUILDS_AVX2 1
#endif
#if !defined(TOKPICK_NO_SCALAR)
#define TP_BUILDS_SCALAR 1
#elif !defined(TP_BUILDS_AVX512) && !defined(TP_BUILDS_AVX2) && !defined(TP_AARCH64) &&            \
    !defined(__wasm_simd128__)
#error "TOKPICK_NO_SCALAR leaves this target with no instruction set"
#endif

/* Marks a function that other files of the library call. The amalgamation makes it static, and
 * keeps it out of line as it is here, since copies cost more to compile and fetch than they save.
 */
#ifndef TP_INTERNAL
#define TP_INTERNAL
#endif

/* Without optimisation, inlining would give every temporary its own place in one huge frame. */
#if defined(TP_GNU_C) && !defined(__OPTIMIZE__)
#define TP_INLINE static inline __attribute__((unused))
#elif defined(TP_GNU_C)
#define TP_INLINE static inline __attribute__((always_inline, unused))
#else
#define TP_INLINE static __forceinline
#endif

/* TP_LIKELY lays the usual path out straight, so that it takes few lines of a cold cache. */
#if defined(TP_GNU_C)
#define TP_NOINLINE __attribute__((noinline))
#define TP_LIKELY(condition) __builtin_expect(!!(condition), 1)
#else
#define TP_NOINLINE __declspec(noinline)
#define TP_LIKELY(condition) (condition)
#endif

/* With a sanitizer's checks in them, unrolled loops take minutes to compile. */
#if defined(__clang__) && !defined(TP_CHECKS)
#define TP_UNROLL _Pragma("unroll")
#define TP_NO_UNROLL _Pragma("nounroll")
#elif defined(__GNUC__) && !defined(TP_CHECKS)
#define TP_UNROLL _Pragma("GCC unroll 64")
#define TP_NO_UNROLL _Pragma("GCC unroll 1")
#else
#define TP_UNROLL
#define TP_NO_UNROLL
#endif

/* asm's name for a register that holds a float or a vector. Tests define TP_EMULATED_AVX512 to run
 * those kernels on a CPU that lacks them, where no register is wide enough. */
#if defined(TP_GNU_C) && defined(TP_X86_64) && !defined(TP_EMULATED_AVX512)
#define TP_VECTOR_REGISTER "+v"
#elif defined(TP_GNU_C) && defined(TP_AARCH64)
#define TP_VECTOR_REGISTER "+w"
#endif

/* Hides a variable's origin, so that a product in it is never fused into a later sum. */
#if defined(TP_VECTOR_REGISTER)
#define TP_OPAQUE(x) __asm__("" : TP_VECTOR_REGISTER(x))
#elif defined(__wasm__) && !defined(__wasm_relaxed_simd__) /* which has nothing to fuse with */
#define TP_OPAQUE(x) (void)(x)
#elif defined(TP_GNU_C)
#define TP_OPAQUE(x) __asm__("" : "+m"(x))
#else
#pragma fp_contract(off)
#define TP_OPAQUE(x) (void)(x)
#endif

/* The same, and also keeps the compiler from moving such places past each other. */
#if defined(TP_VECTOR_REGISTER)
#define TP_IN_ORDER(x) __asm__ volatile("" : TP_VECTOR_REGISTER(x))
#else
#define TP_IN_ORDER(x) (void)(x)
#endif

/* Asks for the cache line `ahead` bytes past `address`, which need not exist. */
#if defined(TP_GNU_C)
#define TP_PREFETCH(address, ahead)                                                                \
    __builtin_prefetch((const void *)((uintptr_t)(address) + (ahead)))
#elif defined(TP_X86_64)
#define TP_PREFETCH(address, ahead) _mm_prefetch((const char *)(address) + (ahead), _MM_HINT_T0)
#else
#define TP_PREFETCH(address, ahead) ((void)(address), (void)(ahead))
#endif

/* The register that holds x86's floating-point mode and flags. */
#if defined(TP_GNU_C) && defined(TP_X86_64)
#define TP_READ_MXCSR(bits) __asm__ volatile("stmxcsr %0" : "=m"(bits) : : "memory")
#define TP_WRITE_MXCSR(bits) __asm__ volatile("ldmxcsr %0" : : "m"(bits) : "memory")
#elif defined(TP_X86_64)
#define TP_READ_MXCSR(bits) ((bits) = _mm_getcsr())
#define TP_WRITE_MXCSR(bits) _mm_setcsr(bits)
#endif

/* a * b, rounded before anything is added to it. */
TP_INLINE double tp_product(double a, double b) {
    double product = a * b;
    TP_OPAQUE(product);
    return product;
}

/* Rounded to float even if it is widened again, which gcc 12's vectoriser takes for a no-op. */
TP_INLINE float tp_narrowed(double wide) {
    float narrow = (float)wide;
    TP_OPAQUE(narrow);
    return narrow;
}

/* `bits` is not 0. */
TP_INLINE size_t tp_lowest_bit(uint64_t bits) {
#if defined(TP_GNU_C)
    return (size_t)__builtin_ctzll(bits);
#elif defined(_WIN64)
    unsigned long index;
    _BitScanForward64(&index, bits);
    return index;
#else
    unsigned long index;
    if (_BitScanForward(&index, (unsigned long)bits))
        return index;
    _BitScanForward(&index, (unsigned long)(bits >> 32));
    return 32 + index;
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
TP_INLINE size_t tp_max_size(size_t a, size_t b) { return a > b ? a : b; }

#endif
