/* Linked into a program, makes it a host that rounds as $ROUNDING says and has every trap on that
 * the CPU offers. The program fails if those settings have changed when it ends. */
#define _GNU_SOURCE
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct float_mode {
    int rounding, traps;
    unsigned sse; /* on x86, glibc reads those two from the x87 alone */
} float_mode;

static float_mode chosen;

static float_mode present_mode(void) {
    float_mode mode = {fegetround(), fegetexcept(), 0};
#if defined(__SSE2__)
    const unsigned raised_flags = 0x3f;
    mode.sse = __builtin_ia32_stmxcsr() & ~raised_flags;
#endif
    return mode;
}

__attribute__((constructor)) static void choose_mode(void) {
    static const char *const names[] = {"nearest", "upward", "downward", "towardzero"};
    static const int roundings[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    const char *name = getenv("ROUNDING");
    size_t i = 0;
    while (name && i < 4 && strcmp(name, names[i]) != 0)
        i++;
    if (i == 4 || fesetround(roundings[i]) != 0)
        abort();
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_ALL_EXCEPT);
    chosen = present_mode();
}

__attribute__((destructor)) static void check_mode(void) {
    float_mode mode = present_mode();
    if (memcmp(&mode, &chosen, sizeof mode) != 0) {
        fputs("the host's floating-point settings have changed\n", stderr);
        _Exit(EXIT_FAILURE);
    }
}
