/* Counts, and can fail, the library's allocations. Link with allocations_dep, which has the linker
 * route malloc, calloc and free through here; a test's own calls count too. */
#ifndef TOKPICK_TESTS_ALLOCATIONS_H
#define TOKPICK_TESTS_ALLOCATIONS_H

#include <stddef.h>

typedef struct allocation_counts {
    size_t calls;   /* to malloc and calloc, failed ones included */
    size_t bytes;   /* that those calls asked for */
    ptrdiff_t live; /* blocks allocated less blocks freed */
} allocation_counts;

/* Zeroes the counts. Call number `failing_call`, counted from 1, will fail; none does at 0. */
void allocations_watch(size_t failing_call);

/* The counts since allocations_watch. */
allocation_counts allocations_seen(void);

#endif
