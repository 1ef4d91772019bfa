/* From an instruction set to a head's kernels. */
#include "dispatch/cpu.h"

#if defined(TOKPICK_HEAD)
const tp_head_kernels *tp_choose_head_kernels(tokpick_isa isa) {
#if defined(TP_BUILDS_AVX512)
    if (isa == TOKPICK_ISA_AVX512)
        return tp_head_kernels_avx512();
#endif
#if defined(TP_BUILDS_AVX2)
    if (isa == TOKPICK_ISA_AVX2)
        return tp_head_kernels_avx2();
#elif defined(TP_AARCH64)
    if (isa == TOKPICK_ISA_NEON)
        return tp_head_kernels_neon();
#elif defined(__wasm_simd128__)
    if (isa == TOKPICK_ISA_SIMD128)
        return tp_head_kernels_simd128();
#endif
    (void)isa;
#if defined(TP_BUILDS_SCALAR)
    return tp_head_kernels_scalar();
#else
    return NULL; /* tp_choose_kernels has refused it */
#endif
}
#endif
