#include "read.h"

#include <string.h>

#include "support.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

/* Volatile loads need no arithmetic to keep them alive, so nothing but the caches limits them. */
#define READ_IN_VECTORS(width, bytes, count)                                                       \
    typedef uint32_t vector __attribute__((vector_size(width), aligned(1), may_alias));            \
    const volatile vector *next = (bytes), *end = next + (count) / (width);                        \
    for (; end - next >= 4; next += 4) {                                                           \
        vector a = next[0], b = next[1], c = next[2], d = next[3];                                 \
        (void)a, (void)b, (void)c, (void)d;                                                        \
    }

static void read_128(const void *bytes, size_t count) { READ_IN_VECTORS(16, bytes, count) }

#if defined(__x86_64__)
__attribute__((target("avx2"))) static void read_256(const void *bytes, size_t count) {
    READ_IN_VECTORS(32, bytes, count)
}

__attribute__((target("avx512f"))) static void read_512(const void *bytes, size_t count) {
    READ_IN_VECTORS(64, bytes, count)
}
#endif

void read_bytes(tokpick_isa isa, const void *bytes, size_t count) {
    void (*read)(const void *, size_t) = read_128;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2"))
        read = __builtin_cpu_supports("avx512f") && isa != TOKPICK_ISA_AVX2 ? read_512 : read_256;
#endif
    (void)isa;
    read(bytes, count);
}

void evict_bytes(const void *bytes, size_t count) {
    for (const char *line = bytes; line < (const char *)bytes + count; line += 64) {
#if defined(__x86_64__)
        _mm_clflush(line);
#elif defined(__aarch64__)
        __asm__ volatile("dc civac, %0" : : "r"(line) : "memory");
#endif
    }
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
#if defined(__x86_64__)
    _mm_mfence();
#endif
}

void read_weights(tokpick_isa isa) {
    static void *weights;
    size_t bytes = (size_t)MODEL_MEGABYTES << 20;
    if (!weights) /* written, or every page could be the system's one page of zeros */
        weights = memset(bench_allocate(bytes), 1, bytes);
    read_bytes(isa, weights, bytes);
}
