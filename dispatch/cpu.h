/* Which instruction sets this CPU and its operating system can run, and their kernels. */
#ifndef TOKPICK_DISPATCH_CPU_H
#define TOKPICK_DISPATCH_CPU_H

#include "dispatch/status.h"
#include "kernels/kernels.h"

/* A set of instruction sets has bit `isa` for each. */
#define TP_ISA_BIT(isa) (1u << (isa))

/* What CPUID and XGETBV report; 0 where the CPU has no such leaf or register. */
typedef struct tp_x86_registers {
    uint32_t leaf1_ecx, leaf7_ebx;
    uint64_t xcr0;
} tp_x86_registers;

/* The bits of XCR0 that say which registers the OS saves. */
#define TP_YMM_STATE UINT64_C(0x06)
#define TP_ZMM_STATE UINT64_C(0xe0)

TP_INLINE bool tp_has_all(uint64_t bits, uint64_t needed) { return (bits & needed) == needed; }

/* Checks each feature that the kernels are compiled with, and that the OS saves the registers. */
TP_INLINE unsigned tp_x86_isas(tp_x86_registers registers) {
    const uint32_t fma = 1u << 12, popcnt = 1u << 23, osxsave = 1u << 27, avx = 1u << 28;
    const uint32_t f16c = 1u << 29, avx2 = 1u << 5;
    const uint32_t avx512_f_dq_bw_vl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31;

    unsigned isas = TP_ISA_BIT(TOKPICK_ISA_SCALAR);
    if (!tp_has_all(registers.leaf1_ecx, osxsave | avx | fma | f16c | popcnt) ||
        !tp_has_all(registers.xcr0, TP_YMM_STATE) || !tp_has_all(registers.leaf7_ebx, avx2))
        return isas;
    isas |= TP_ISA_BIT(TOKPICK_ISA_AVX2);
    if (tp_has_all(registers.xcr0, TP_ZMM_STATE) &&
        tp_has_all(registers.leaf7_ebx, avx512_f_dq_bw_vl))
        isas |= TP_ISA_BIT(TOKPICK_ISA_AVX512);
    return isas;
}

TP_INTERNAL unsigned tp_host_isas(void);

/* isa.c: checks *isa, and replaces TOKPICK_ISA_AUTO by the fastest that runs here. */
TP_INTERNAL tokpick_status tp_choose_kernels(tokpick_isa *isa, const tp_kernels **kernels);

#endif
