#include "allocations.h"

#include <stdbool.h>

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void __real_free(void *block);

/* Volatile, because a link-time optimiser assumes that malloc touches no variable of ours. */
static volatile allocation_counts counts;
static volatile size_t call_to_fail;

void allocations_watch(size_t failing_call) {
    counts = (allocation_counts){0, 0, 0};
    call_to_fail = failing_call;
}

allocation_counts allocations_seen(void) { return counts; }

static bool granted(size_t bytes) {
    counts.bytes += bytes;
    if (++counts.calls == call_to_fail)
        return false;
    counts.live++;
    return true;
}

__attribute__((used)) void *__wrap_malloc(size_t size) {
    return granted(size) ? __real_malloc(size) : NULL;
}

__attribute__((used)) void *__wrap_calloc(size_t count, size_t size) {
    return granted(count * size) ? __real_calloc(count, size) : NULL;
}

__attribute__((used)) void __wrap_free(void *block) {
    counts.live -= block != NULL;
    __real_free(block);
}
