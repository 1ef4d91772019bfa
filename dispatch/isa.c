/* From an instruction set's number to its name and its kernels. */
#include "dispatch/cpu.h"

static const char *const isa_names[] = {"auto", "scalar", "avx2", "avx512", "neon", "simd128"};

/* The fastest first. */
static const struct {
    tokpick_isa isa;
    const tp_kernels *(*kernels)(void);
} built_isas[] = {
#if defined(TP_BUILDS_AVX512)
    {TOKPICK_ISA_AVX512, tp_kernels_avx512},
#endif
#if defined(TP_BUILDS_AVX2)
    {TOKPICK_ISA_AVX2, tp_kernels_avx2},
#elif defined(TP_AARCH64)
    {TOKPICK_ISA_NEON, tp_kernels_neon},
#elif defined(__wasm_simd128__)
    {TOKPICK_ISA_SIMD128, tp_kernels_simd128},
#endif
#if defined(TP_BUILDS_SCALAR)
    {TOKPICK_ISA_SCALAR, tp_kernels_scalar},
#endif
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

/* The first of built_isas that `isa` names and this CPU runs, or their count. */
static size_t find_built(tokpick_isa isa) {
    size_t i = 0;
    while (i < TP_COUNT(built_isas) && !((isa == TOKPICK_ISA_AUTO || isa == built_isas[i].isa) &&
                                         tp_host_isas() & TP_ISA_BIT(built_isas[i].isa)))
        i++;
    return i;
}

int tokpick_isa_supported(tokpick_isa isa) { return find_built(isa) < TP_COUNT(built_isas); }

tokpick_status tp_choose_kernels(tokpick_isa *isa, const tp_kernels **kernels) {
    TP_REQUIRE(tokpick_isa_name(*isa), "isa is not a tokpick_isa");
    size_t found = find_built(*isa);
    TP_DEMAND(found < TP_COUNT(built_isas), TOKPICK_UNSUPPORTED_ISA,
              *isa == TOKPICK_ISA_AUTO
                  ? "this CPU needs what TOKPICK_NO_SCALAR left out of this build"
              : tp_host_isas() & TP_ISA_BIT(*isa)
                  ? "a TOKPICK_NO_ define left the instruction set out of this build"
                  : "this CPU or build lacks the instruction set");
    *isa = built_isas[found].isa;
    *kernels = built_isas[found].kernels();
    return TOKPICK_OK;
}
