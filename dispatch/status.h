/* How a call fails, and the checks that every entry point shares. */
#ifndef TOKPICK_DISPATCH_STATUS_H
#define TOKPICK_DISPATCH_STATUS_H

#include "kernels/base.h"

/* Returns from the calling function unless `call` gives TOKPICK_OK. */
#define TP_TRY(call)                                                                               \
    do {                                                                                           \
        tokpick_status tp_tried = (call);                                                          \
        if (!TP_LIKELY(tp_tried == TOKPICK_OK))                                                    \
            return tp_tried;                                                                       \
    } while (0)

/* Each returns a failure from the calling function unless `condition` holds. */
#define TP_DEMAND(condition, status, cause)                                                        \
    TP_TRY(TP_LIKELY(condition) ? TOKPICK_OK : tp_fail(status, cause))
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

/* Requires a caller's struct, whose size shows that it was compiled with this header. */
#define TP_REQUIRE_STRUCT(given, initialiser)                                                      \
    TP_REQUIRE((given) && (given)->size == sizeof *(given),                                        \
               #given " is NULL or did not start from this release's " initialiser)

/* Ends a *_create or *_restore: gives the caller `object`, or destroys it if `building` fails. */
#define TP_HAND_OVER(building, object, destroy, out)                                               \
    tokpick_status tp_built = (building);                                                          \
    if (tp_built == TOKPICK_OK)                                                                    \
        *(out) = (object);                                                                         \
    else                                                                                           \
        destroy(object);                                                                           \
    return tp_built

/* The body of a *_init: copies `defaults`, which begins with its size, if that is `size`. */
TP_INTERNAL tokpick_status tp_init_struct(void *out, size_t size, const void *defaults);

#endif
