/* A model's run leaves none of this library in any cache, so each jump to a new line of code waits
 * for memory. The functions of the usual steps are therefore gathered in two groups, and a step
 * prefetches a whole group before it needs it. The lines then arrive together, during the scan. */
#ifndef TOKPICK_KERNELS_HOT_H
#define TOKPICK_KERNELS_HOT_H

#include "kernels/base.h"

#define TP_CACHE_LINE ((size_t)64)

typedef struct tp_span {
    const char *start, *end;
} tp_span;

/* The groups of one owner, which is the sampler or an instruction set. */
typedef struct tp_hot_code {
    tp_span top;  /* from the call to the top token */
    tp_span draw; /* the temperature, min-p and the draw */
} tp_hot_code;

/* A group is a section, since an ELF linker marks the ends of any whose name is an identifier. The
 * marks are weak, as a compiler may drop a whole group. Without ELF, the groups are empty. */
/* clang-format off */
#if defined(TP_GNU_C) && defined(__ELF__)
#define TP_IN_GROUP(owner, group) __attribute__((hot, section(#owner "_" #group "_code")))
#define TP_SPAN_OF(owner, group) {__start_##owner##_##group##_code, __stop_##owner##_##group##_code}
#define TP_DECLARE_GROUP(owner, group)                                                             \
    extern __attribute__((weak, visibility("hidden")))                                             \
    const char __start_##owner##_##group##_code[], __stop_##owner##_##group##_code[];
#else
#define TP_IN_GROUP(owner, group)
#define TP_SPAN_OF(owner, group) {NULL, NULL}
#define TP_DECLARE_GROUP(owner, group)
#endif

/* In these three, `owner` may be a macro. */
#define TP_HOT_IN(owner, group) TP_IN_GROUP(owner, group)
#define TP_DECLARE_HOT_CODE(owner) TP_DECLARE_GROUP(owner, top) TP_DECLARE_GROUP(owner, draw)
#define TP_HOT_CODE(owner) {TP_SPAN_OF(owner, top), TP_SPAN_OF(owner, draw)}
/* clang-format on */

/* These put a function of the sampler, or a kernel, in one of its owner's groups. */
#define TP_HOT TP_HOT_IN(tp_sampler, top)
#define TP_HOT_DRAW TP_HOT_IN(tp_sampler, draw)
#define SIMD_HOT TP_HOT_IN(SIMD_KERNELS, top)
#define SIMD_HOT_DRAW TP_HOT_IN(SIMD_KERNELS, draw)

TP_DECLARE_HOT_CODE(tp_sampler)

TP_INLINE tp_hot_code tp_sampler_code(void) {
    tp_hot_code code = TP_HOT_CODE(tp_sampler);
    return code;
}

TP_INLINE void tp_prefetch_bytes(const void *start, size_t bytes) {
    for (size_t at = 0; at < bytes; at += TP_CACHE_LINE)
        TP_PREFETCH(start, at);
}

TP_INLINE void tp_prefetch_span(tp_span span) {
    tp_prefetch_bytes(span.start, (size_t)((uintptr_t)span.end - (uintptr_t)span.start));
}

#endif
