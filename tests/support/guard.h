/* Memory between two pages that fault when touched, so that a stray lane crashes the test. */
#ifndef TOKPICK_TESTS_GUARD_H
#define TOKPICK_TESTS_GUARD_H

#include <stddef.h>

/* Bytes from `begin` to `end` are usable. The last `n` of them start at `end - n`. */
typedef struct guarded {
    unsigned char *begin, *end;
} guarded;

/* Room for at least `bytes`, rounded up to whole pages. */
guarded guarded_create(size_t bytes);
void guarded_destroy(guarded memory);

#endif
