#include "dispatch/cpu.h"

#if defined(TP_X86_64) && defined(_MSC_VER) && !defined(__clang__)
static void read_cpuid(uint32_t leaf, uint32_t *out) { __cpuidex((int *)out, (int)leaf, 0); }
static uint64_t read_xcr0(void) { return _xgetbv(0); }
#define TP_LOAD(variable) (unsigned)__iso_volatile_load32((const volatile int *)&(variable))
#define TP_STORE(variable, value) __iso_volatile_store32((volatile int *)&(variable), (int)(value))

#elif defined(TP_X86_64)
static void read_cpuid(uint32_t leaf, uint32_t *out) {
    __asm__("cpuid" : "=a"(out[0]), "=b"(out[1]), "=c"(out[2]), "=d"(out[3]) : "a"(leaf), "c"(0));
}
static uint64_t read_xcr0(void) {
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return (uint64_t)high << 32 | low;
}
#define TP_LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define TP_STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)
#endif

#if defined(TP_X86_64)
static tp_x86_registers read_x86_registers(void) {
    tp_x86_registers registers = {0, 0, 0};
    uint32_t out[4];
    read_cpuid(0, out);
    if (out[0] < 7)
        return registers;
    read_cpuid(7, out);
    registers.leaf7_ebx = out[1];
    read_cpuid(1, out);
    registers.leaf1_ecx = out[2];
    if (registers.leaf1_ecx >> 27 & 1) /* without OSXSAVE, XGETBV faults */
        registers.xcr0 = read_xcr0();
    return registers;
}

/* CPUID traps under a hypervisor, so the answer is kept. Racing threads store the same one. */
unsigned tp_host_isas(void) {
    static unsigned known;
    unsigned isas = TP_LOAD(known);
    if (!isas) {
        isas = tp_x86_isas(read_x86_registers());
        TP_STORE(known, isas);
    }
    return isas;
}
#elif defined(TP_AARCH64)
unsigned tp_host_isas(void) {
    return TP_ISA_BIT(TOKPICK_ISA_SCALAR) | TP_ISA_BIT(TOKPICK_ISA_NEON);
}
#else
unsigned tp_host_isas(void) { return TP_ISA_BIT(TOKPICK_ISA_SCALAR); }
#endif
