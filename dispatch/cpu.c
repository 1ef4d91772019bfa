#include "dispatch/cpu.h"

#include <stdlib.h>

#if defined(TP_X86_64) && !defined(TP_GNU_C)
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

#if defined(TP_X86_64) && defined(__APPLE__)
/* sys/sysctl.h does not compile for a host that defines _POSIX_C_SOURCE. */
#if defined(__cplusplus)
extern "C" {
#endif
int sysctlbyname(const char *, void *, size_t *, void *, size_t);
#if defined(__cplusplus)
}
#endif

/* macOS leaves AVX-512 out of a thread's XCR0 until the thread first uses it, so the kernel is
 * asked instead. Before Darwin 21.3 (macOS 12.2), a signal could clear the mask registers. */
static uint64_t saved_registers(void) {
    int has_avx512 = 0;
    char release[32] = "", *rest;
    size_t flag_size = sizeof has_avx512, release_size = sizeof release - 1;
    sysctlbyname("hw.optional.avx512f", &has_avx512, &flag_size, NULL, 0);
    sysctlbyname("kern.osrelease", release, &release_size, NULL, 0);
    long major = strtol(release, &rest, 10), minor = *rest ? strtol(rest + 1, NULL, 10) : 0;
    bool is_sound = major > 21 || (major == 21 && minor >= 3);
    return (read_xcr0() & ~TP_ZMM_STATE) | (has_avx512 && is_sound ? TP_ZMM_STATE : 0);
}
#elif defined(TP_X86_64)
static uint64_t saved_registers(void) { return read_xcr0(); }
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
        registers.xcr0 = saved_registers();
    return registers;
}

/* CPUID traps under a hypervisor, so the answer is kept. Racing threads store the same one. */
unsigned tp_host_isas(void) {
    static unsigned known;
    unsigned isas = TP_LOAD(known);
    if (!isas) {
        isas = tp_x86_isas(read_x86_registers());
#if defined(TP_EMULATED_AVX512)
        isas |= TP_ISA_BIT(TOKPICK_ISA_AVX512);
#endif
        TP_STORE(known, isas);
    }
    return isas;
}
#elif defined(TP_AARCH64)
unsigned tp_host_isas(void) {
    return TP_ISA_BIT(TOKPICK_ISA_SCALAR) | TP_ISA_BIT(TOKPICK_ISA_NEON);
}
#elif defined(__wasm_simd128__)
/* A host without SIMD128 refuses the whole module, so there is nothing to detect. */
unsigned tp_host_isas(void) {
    return TP_ISA_BIT(TOKPICK_ISA_SCALAR) | TP_ISA_BIT(TOKPICK_ISA_SIMD128);
}
#else
unsigned tp_host_isas(void) { return TP_ISA_BIT(TOKPICK_ISA_SCALAR); }
#endif
