/* What surrounds a public call: IEEE's default arithmetic whatever the host has set, and a note of
 * any failure in the call's object. */
#ifndef TOKPICK_DISPATCH_GUARD_H
#define TOKPICK_DISPATCH_GUARD_H

#include "dispatch/status.h"

/* The body of a public function. `object` is its first argument if that is one of the library's
 * objects, each of which begins with a `const char *cause`; otherwise NULL. */
#define TP_GUARDED(object, call)                                                                   \
    tp_float_mode tp_host_mode = tp_enter_default_mode();                                          \
    tokpick_status tp_status = (call);                                                             \
    tp_leave_default_mode(tp_host_mode);                                                           \
    return tp_note_failure(object, tp_status)

TP_INLINE tokpick_status tp_note_failure(const void *object, tokpick_status status) {
    if (status != TOKPICK_OK && object)
        *(const char **)(uintptr_t)object = tokpick_last_error();
    return status;
}

/* Reading the control register is cheap, and it is written only for a host that has changed the
 * rounding or turned on a trap. Flushing to zero changes no answer, so it stays as it is. */
#if defined(TP_X86_64)
typedef uint32_t tp_float_mode;
#define TP_DEFAULT_MODE(mode) (((mode) & ~0x6000u) | 0x1f80u) /* to nearest; six traps masked */
#define TP_FLUSH_BITS 0x8040u
#define TP_READ_MODE TP_READ_MXCSR
#define TP_WRITE_MODE TP_WRITE_MXCSR
#elif defined(TP_AARCH64) && defined(TP_GNU_C)
typedef uint64_t tp_float_mode;
#define TP_DEFAULT_MODE(mode) ((mode) & ~(uint64_t)0xc09f00) /* to nearest; six traps off */
#define TP_FLUSH_BITS ((uint64_t)0x1080001)
#define TP_READ_MODE(mode) __asm__ volatile("mrs %0, fpcr" : "=r"(mode) : : "memory")
#define TP_WRITE_MODE(mode) __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory")
#elif defined(__wasm__) /* which has one rounding mode and no traps */
typedef int tp_float_mode;
#define TP_DEFAULT_MODE(mode) 0
#define TP_FLUSH_BITS 0
#define TP_READ_MODE(mode) ((mode) = 0)
#define TP_WRITE_MODE(mode) (void)(mode)
#endif

#if defined(TP_READ_MODE)
TP_INLINE tp_float_mode tp_enter_default_mode(void) {
    tp_float_mode host;
    TP_READ_MODE(host);
    tp_float_mode own = TP_DEFAULT_MODE(host);
    if (own != host)
        TP_WRITE_MODE(own);
    return host;
}

TP_INLINE void tp_leave_default_mode(tp_float_mode host) {
    if (TP_DEFAULT_MODE(host) != host)
        TP_WRITE_MODE(host);
}

/* The same without flushing, for a head's exact logits, whose products may be subnormal. */
TP_INLINE tp_float_mode tp_enter_strict_mode(void) {
    tp_float_mode host;
    TP_READ_MODE(host);
    tp_float_mode own = TP_DEFAULT_MODE(host) & ~TP_FLUSH_BITS;
    TP_WRITE_MODE(own);
    return host;
}

TP_INLINE void tp_leave_strict_mode(tp_float_mode host) { TP_WRITE_MODE(host); }

#else /* Elsewhere, the standard's slower way. */
#include <fenv.h>

typedef fenv_t tp_float_mode;

TP_INLINE tp_float_mode tp_enter_default_mode(void) {
    fenv_t host;
    fegetenv(&host);
    fesetenv(FE_DFL_ENV);
    return host;
}

TP_INLINE void tp_leave_default_mode(tp_float_mode host) { fesetenv(&host); }

#define tp_enter_strict_mode tp_enter_default_mode
#define tp_leave_strict_mode tp_leave_default_mode
#endif

#endif
