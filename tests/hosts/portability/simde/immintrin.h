/* Stands in for immintrin.h on a CPU that has only AVX2: SIMDe, and what SIMDe 0.8 lacks. */
#ifndef TOKPICK_TESTS_SIMDE_IMMINTRIN_H
#define TOKPICK_TESTS_SIMDE_IMMINTRIN_H

#include_next <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#define _cvtmask16_u32(mask) ((uint32_t)(mask))
#define _kand_mask16(a, b) ((__mmask16)((a) & (b)))
#define _mm512_mask_cmp_ps_mask(mask, a, b, how) _kand_mask16(mask, _mm512_cmp_ps_mask(a, b, how))
#define _mm512_cvtps_pd(floats) __builtin_convertvector(floats, simde__m512d)
#define _mm512_cvtpd_ps(doubles) __builtin_convertvector(doubles, __m256)

#endif
