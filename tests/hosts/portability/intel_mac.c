/* `intel_mac HAS_AVX512 RELEASE` plays a Mac's kernel to dispatch/cpu.c, compiled with __APPLE__,
 * and prints whether a Skylake server under it would get AVX-512. */
#include <stdio.h>

#include "dispatch/cpu.c" /* NOLINT(bugprone-suspicious-include): its reading is static */

static char **arguments;

int sysctlbyname(const char *name, void *value, size_t *size, void *new_value, size_t new_size) {
    if (new_value || new_size)
        return -1;
    if (strcmp(name, "kern.osrelease") == 0)
        return snprintf((char *)value, *size, "%s", arguments[2]) < 0 ? -1 : 0;
    if (strcmp(name, "hw.optional.avx512f") != 0 || *size != sizeof(int))
        return -1;
    *(int *)value = strcmp(arguments[1], "yes") == 0;
    return 0;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return EXIT_FAILURE;
    arguments = argv;
    tp_x86_registers registers = read_x86_registers();
    registers.leaf7_ebx = 0xd39ffffb;
    puts(tp_x86_isas(registers) & TP_ISA_BIT(TOKPICK_ISA_AVX512) ? "avx512" : "avx2");
    return EXIT_SUCCESS;
}
