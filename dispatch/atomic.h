/* A count that threads share. C11's atomics are neither C++'s nor in every MSVC. Each operation
 * acquires what it reads and releases what it writes, and none ever waits. */
#ifndef TOKPICK_DISPATCH_ATOMIC_H
#define TOKPICK_DISPATCH_ATOMIC_H

#include "kernels/base.h"

typedef struct tp_atomic {
    size_t value;
} tp_atomic;

#if defined(TP_GNU_C)
TP_INLINE size_t tp_load(const tp_atomic *atomic) {
    return __atomic_load_n(&atomic->value, __ATOMIC_ACQUIRE);
}

/* Whether it was `from`, and is now `to`. */
TP_INLINE bool tp_change(tp_atomic *atomic, size_t from, size_t to) {
    return __atomic_compare_exchange_n(&atomic->value, &from, to, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_ACQUIRE);
}
#else
TP_INLINE size_t tp_load(const tp_atomic *atomic) {
    return (size_t)_InterlockedCompareExchangePointer((void *volatile *)atomic, NULL, NULL);
}

TP_INLINE bool tp_change(tp_atomic *atomic, size_t from, size_t to) {
    return from == (size_t)_InterlockedCompareExchangePointer((void *volatile *)atomic, (void *)to,
                                                              (void *)from);
}
#endif

/* Returns the value before. */
TP_INLINE size_t tp_add(tp_atomic *atomic, size_t amount) {
    size_t before;
    do
        before = tp_load(atomic);
    while (!tp_change(atomic, before, before + amount));
    return before;
}

TP_INLINE void tp_store(tp_atomic *atomic, size_t value) {
    while (!tp_change(atomic, tp_load(atomic), value))
        continue;
}

#endif
