/* A model's run leaves none of this library in any cache, so each jump to a new line of code waits
 * for memory. The functions of the usual steps are therefore gathered in two groups, and a step
 * prefetches a whole group before it needs it. The lines then arrive together, during the scan. */
#ifndef TOKPICK_KERNELS_HOT_H
#define TOKPICK_KERNELS_HOT_H

#include "kernels/base.h"

#define TP_CACHE_LINE ((size_t)64)

typedef struct tp_span {
    void (*start)(void), (*end)(void); /* places in the code, never to be called */
} tp_span;

/* The groups of one owner, which is the sampler or an instruction set. */
typedef struct tp_hot_code {
    tp_span top;  /* from the call to the top token */
    tp_span draw; /* the temperature, min-p and the draw */
} tp_hot_code;

/* A group is a section, since an ELF linker marks the ends of any whose name is an identifier. The
 * marks are weak, as a linker may drop a whole group. Without ELF, the groups are empty.
 *
 * GNU ld lists the marks among a shared library's symbols, hidden though they are, unless some code
 * calls them. So each owner has a function that does, and that never runs. */
/* clang-format off */
#if defined(TP_GNU_C) && defined(__ELF__)
#define TP_IN_GROUP(owner, group) __attribute__((hot, section(#owner "_" #group "_code")))
#define TP_SPAN_OF(owner, group) {__start_##owner##_##group##_code, __stop_##owner##_##group##_code}
#if defined(__cplusplus)
#define TP_UNMANGLED "C"
#else
#define TP_UNMANGLED
#endif
#define TP_DECLARE_MARKS(owner)                                                                    \
    extern TP_UNMANGLED __attribute__((weak, visibility("hidden"))) void                           \
        __start_##owner##_top_code(void), __stop_##owner##_top_code(void),                         \
        __start_##owner##_draw_code(void), __stop_##owner##_draw_code(void);
#define TP_CALL_MARKS(owner)                                                                       \
    static __attribute__((used)) TP_IN_GROUP(owner, draw) void owner##_call_marks(void) {          \
        __start_##owner##_top_code(), __stop_##owner##_top_code();                                 \
        __start_##owner##_draw_code(), __stop_##owner##_draw_code();                               \
    }
#else
#define TP_IN_GROUP(owner, group)
#define TP_SPAN_OF(owner, group) {NULL, NULL}
#define TP_DECLARE_MARKS(owner)
#define TP_CALL_MARKS(owner)
#endif

/* In these three, `owner` may be a macro. */
#define TP_HOT_IN(owner, group) TP_IN_GROUP(owner, group)
#define TP_DECLARE_HOT_CODE(owner) TP_DECLARE_MARKS(owner) TP_CALL_MARKS(owner)
#define TP_HOT_CODE(owner) {TP_SPAN_OF(owner, top), TP_SPAN_OF(owner, draw)}
/* clang-format on */

/* These put a function of the sampler, or a kernel, in one of its owner's groups. */
#define TP_HOT TP_HOT_IN(tp_sampler, top)
#define TP_HOT_DRAW TP_HOT_IN(tp_sampler, draw)
#define SIMD_HOT TP_HOT_IN(SIMD_KERNELS, top)
#define SIMD_HOT_DRAW TP_HOT_IN(SIMD_KERNELS, draw)

TP_DECLARE_MARKS(tp_sampler)

TP_INLINE tp_hot_code tp_sampler_code(void) {
    tp_hot_code code = TP_HOT_CODE(tp_sampler);
    return code;
}

TP_INLINE void tp_prefetch_bytes(const void *start, size_t bytes) {
    for (size_t at = 0; at < bytes; at += TP_CACHE_LINE)
        TP_PREFETCH(start, at);
}

TP_INLINE void tp_prefetch_span(tp_span span) {
    uintptr_t start = (uintptr_t)span.start;
    tp_prefetch_bytes((const void *)start, (size_t)((uintptr_t)span.end - start));
}

#endif
