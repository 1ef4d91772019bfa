/* Zeroed arrays that are freed together. Each starts at a cache line, and a long one takes no
 * memory until it is written. */
#ifndef TOKPICK_SAMPLER_HEAD_ARENA_H
#define TOKPICK_SAMPLER_HEAD_ARENA_H

#include <stdlib.h>

#include "kernels/hot.h"

typedef struct tp_arena {
    void **latest; /* each allocation begins with the one before it */
    size_t bytes;
    bool has_failed; /* some array is NULL */
} tp_arena;

#define TP_TAKE(arena, count, type) ((type *)tp_take_bytes(arena, sizeof(type) * (uint64_t)(count)))

TP_INLINE void *tp_take_bytes(tp_arena *arena, uint64_t bytes) {
    void **own = bytes < SIZE_MAX / 2 ? (void **)calloc((size_t)bytes + TP_CACHE_LINE, 1) : NULL;
    arena->has_failed |= !own;
    if (!own)
        return NULL;
    *own = arena->latest;
    arena->latest = own;
    arena->bytes += (size_t)bytes;
    return (char *)own + TP_CACHE_LINE - (uintptr_t)own % TP_CACHE_LINE;
}

TP_INLINE void tp_free_arena(const tp_arena *arena) {
    for (void **own = arena->latest, **before; own; own = before) {
        before = (void **)*own;
        free(own);
    }
}

#endif
