/* From an instruction set to a head's kernels, with the CPU's dot product of bytes if it has one.
 */
#include "dispatch/cpu.h"

#if defined(TOKPICK_HEAD)
const tp_head_kernels *tp_choose_head_kernels(tokpick_isa isa, bool byte_dot) {
#if defined(TP_BUILDS_AVX512)
    if (isa == TOKPICK_ISA_AVX512)
        return byte_dot ? tp_head_kernels_avx512_vnni() : tp_head_kernels_avx512();
#endif
#if defined(TP_BUILDS_AVX2)
    if (isa == TOKPICK_ISA_AVX2)
        return tp_head_kernels_avx2();
#elif defined(TP_NEON_DOT)
    if (isa == TOKPICK_ISA_NEON)
        return byte_dot ? tp_head_kernels_neon_dot() : tp_head_kernels_neon();
#elif defined(TP_AARCH64)
    if (isa == TOKPICK_ISA_NEON)
        return tp_head_kernels_neon();
#elif defined(__wasm_simd128__)
    if (isa == TOKPICK_ISA_SIMD128)
        return tp_head_kernels_simd128();
#endif
    (void)isa, (void)byte_dot;
#if defined(TP_BUILDS_SCALAR)
    return tp_head_kernels_scalar();
#else
    return NULL; /* tp_choose_kernels has refused it */
#endif
}
#endif
