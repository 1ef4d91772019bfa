/* How a call fails, and the checks that every entry point shares. */
#ifndef TOKPICK_DISPATCH_STATUS_H
#define TOKPICK_DISPATCH_STATUS_H

#include "kernels/base.h"

/* Returns from the calling function unless `call` gives TOKPICK_OK. */
#define TP_TRY(call)                                                                               \
    do {                                                                                           \
        tokpick_status tp_tried = (call);                                                          \
        if (tp_tried != TOKPICK_OK)                                                                \
            return tp_tried;                                                                       \
    } while (0)

/* Each returns a failure from the calling function unless `condition` holds. */
#define TP_DEMAND(condition, status, cause)                                                        \
    TP_TRY((condition) ? TOKPICK_OK : tp_fail(status, cause))
#define TP_REQUIRE(condition, cause) TP_DEMAND(condition, TOKPICK_BAD_ARGUMENT, cause)
#define TP_LIMIT(condition, cause) TP_DEMAND(condition, TOKPICK_TOO_LARGE, cause)
#define TP_ALLOCATED(condition, what)                                                              \
    TP_DEMAND(condition, TOKPICK_OUT_OF_MEMORY, "no memory for " what)

/* Requires an output, and gives it the value that a failed call leaves. */
#define TP_CLEAR(output, value)                                                                    \
    TP_REQUIRE((output) && (*(output) = (value), true), #output " is NULL")

TP_INTERNAL void tp_set_last_error(const char *cause);

/* `cause` is a string literal that names the argument at fault. */
TP_INLINE tokpick_status tp_fail(tokpick_status status, const char *cause) {
    tp_set_last_error(cause);
    return status;
}

/* The size of a struct that ends with `field`. The first release's stays valid for ever. */
#define TP_SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

/* Ends a *_create or *_restore: gives the caller `object`, or destroys it if `building` fails. */
#define TP_HAND_OVER(building, object, destroy, out)                                               \
    tokpick_status tp_built = (building);                                                          \
    if (tp_built == TOKPICK_OK)                                                                    \
        *(out) = (object);                                                                         \
    else                                                                                           \
        destroy(object);                                                                           \
    return tp_built

/* Copies a caller's size-prefixed struct over `defaults`, which keeps the fields that an older
 * caller lacks. False for NULL, a size below `oldest_size`, or a struct newer than this library. */
TP_INTERNAL bool tp_read_struct(void *defaults, const void *given, size_t oldest_size);

/* The same for the structs of every step, where a cold memcpy or a slow start would show. If the
 * caller's is of this release, this copies it whole, in halves that gcc leaves as plain moves. */
TP_INLINE bool tp_read_current_struct(void *own, const void *given, size_t size) {
    if (!given || memcmp(given, &size, sizeof size) != 0)
        return false;
    size_t half = size / 2;
    memcpy(own, given, half);
    memcpy((char *)own + half, (const char *)given + half, size - half);
    return true;
}

/* The body of a *_init: writes the first `size` bytes of `defaults`, and that size, to `out`. */
TP_INTERNAL tokpick_status tp_init_struct(void *out, size_t size, const void *defaults,
                                          size_t oldest_size);

#endif
