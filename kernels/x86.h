/* What the x86 instruction sets share. */
#ifndef TOKPICK_KERNELS_X86_H
#define TOKPICK_KERNELS_X86_H

#include "kernels/base.h"

#if defined(TP_X86_64)
#if defined(__GNUC__) && !defined(__clang__) && defined(__cplusplus)
/* g++ 12 warns about its own _mm512_undefined_ps. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include <immintrin.h>
#pragma GCC diagnostic pop
#else
#include <immintrin.h>
#endif

#if defined(_MSC_VER) && defined(__clang__)
/* For the MSVC ABI, an older clang's immintrin.h has only what the whole file is compiled for. */
/* clang-format off */
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#include <f16cintrin.h>
#include <fmaintrin.h>
#include <avx512fintrin.h>
#include <avx512vlintrin.h>
#include <avx512bwintrin.h>
#include <avx512dqintrin.h>
#include <avx512vlbwintrin.h>
#include <avx512vldqintrin.h>
/* clang-format on */
#endif

#if defined(TP_GNU_C) && !defined(TP_EMULATED_AVX512)
#define TP_TARGET(features) __attribute__((target(features)))
#else
#define TP_TARGET(features)
#endif

/* x86's max drops a NaN, but raises the "invalid" flag. So a scan need only look at that flag when
 * it ends, where comparing every logit would take a third of its time. A compiler may not move the
 * maxima past these two, since they come from memory and go to it; MSVC gives no such promise. */
#if defined(TP_GNU_C) && !defined(TP_EMULATED_AVX512)
#define TP_MAX_FLAGS_NAN 1
#define TP_INVALID_FLAG 1u

/* Returns what tp_nan_was_flagged puts back. */
TP_INLINE uint32_t tp_lower_nan_flag(void) {
    uint32_t before;
    TP_READ_MXCSR(before);
    uint32_t lowered = before & ~TP_INVALID_FLAG;
    if (lowered != before)
        TP_WRITE_MXCSR(lowered);
    return before;
}

/* An emulator may keep no flags, as valgrind keeps none. A NaN of our own shows that, and then
 * every row counts as flagged. */
TP_INLINE bool tp_nan_was_flagged(uint32_t before) {
    uint32_t after_scan, after_own;
    float own = NAN;
    TP_READ_MXCSR(after_scan);
    __asm__ volatile("vmaxps %0, %0, %0" : "+x"(own));
    TP_READ_MXCSR(after_own);
    TP_WRITE_MXCSR(before);
    return (after_scan | ~after_own) & TP_INVALID_FLAG;
}
#endif

#if defined(_WIN32) && defined(__GNUC__) && !defined(__clang__)
/* MinGW spills vectors with aligned moves to a stack that it does not align (gcc bug 54412). */
#define TP_UNALIGN(from, to) ".macro " from " operands:vararg\n" to " \\operands\n.endm\n"
__asm__(TP_UNALIGN("vmovaps", "vmovups") TP_UNALIGN("vmovapd", "vmovupd"));
__asm__(TP_UNALIGN("vmovdqa", "vmovdqu"));
__asm__(TP_UNALIGN("vmovdqa32", "vmovdqu32") TP_UNALIGN("vmovdqa64", "vmovdqu64"));
#endif
#endif

#endif
