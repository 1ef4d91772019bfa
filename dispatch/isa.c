/* From an instruction set's number to its name and its kernels. */
#include "dispatch/cpu.h"

static const char *const isa_names[] = {"auto", "scalar", "avx2", "avx512", "neon", "simd128"};

/* The fastest first. */
static const struct {
    tokpick_isa isa;
    const tp_kernels *(*kernels)(void);
} built_isas[] = {
#if defined(TP_X86_64)
    {TOKPICK_ISA_AVX512, tp_kernels_avx512},
    {TOKPICK_ISA_AVX2, tp_kernels_avx2},
#elif defined(TP_AARCH64)
    {TOKPICK_ISA_NEON, tp_kernels_neon},
#elif defined(__wasm_simd128__)
    {TOKPICK_ISA_SIMD128, tp_kernels_simd128},
#endif
    {TOKPICK_ISA_SCALAR, tp_kernels_scalar},
};

const char *tokpick_isa_name(tokpick_isa isa) {
    return (size_t)isa < TP_COUNT(isa_names) ? isa_names[isa] : NULL;
}

tokpick_status tokpick_isa_from_name(const char *name, tokpick_isa *isa) {
    TP_REQUIRE(name && isa, "name or isa is NULL");
    for (size_t i = 0; i < TP_COUNT(isa_names); i++) {
        if (strcmp(name, isa_names[i]) == 0) {
            *isa = (tokpick_isa)i;
            return TOKPICK_OK;
        }
    }
    return tp_fail(TOKPICK_BAD_ARGUMENT, "isa must be auto, scalar, avx2, avx512, neon or simd128");
}

int tokpick_isa_supported(tokpick_isa isa) {
    return isa == TOKPICK_ISA_AUTO || (tokpick_isa_name(isa) && tp_host_isas() & TP_ISA_BIT(isa));
}

tokpick_status tp_choose_kernels(tokpick_isa *isa, const tp_kernels **kernels) {
    TP_REQUIRE(tokpick_isa_name(*isa), "isa is not a tokpick_isa");
    for (size_t i = 0; i < TP_COUNT(built_isas); i++) {
        tokpick_isa built = built_isas[i].isa;
        if ((*isa == TOKPICK_ISA_AUTO || *isa == built) && tokpick_isa_supported(built)) {
            *isa = built;
            *kernels = built_isas[i].kernels();
            return TOKPICK_OK;
        }
    }
    return tp_fail(TOKPICK_UNSUPPORTED_ISA, "this CPU or build lacks the instruction set");
}
