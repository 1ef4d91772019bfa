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
#include <avx512vnniintrin.h>
/* clang-format on */
#endif

#if defined(TP_GNU_C) && !defined(TP_EMULATED_AVX512)
#define TP_TARGET(features) __attribute__((target(features)))
#else
#define TP_TARGET(features)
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
