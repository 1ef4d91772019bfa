/* What stoppers, choices and beams share to keep their parameters and to be restored. Each is built
 * again from its saved parameters, with the checks that a caller's get. */
#ifndef TOKPICK_DECODE_SAVING_H
#define TOKPICK_DECODE_SAVING_H

#include <stdlib.h>

#include "sampler/codec.h"

/* A copy with room for `spare` more ids, or NULL if there is no memory. */
TP_INLINE int32_t *tp_copy_of_ids(const int32_t *ids, size_t count, size_t spare) {
    int32_t *copy = (int32_t *)malloc((count + spare + 1) * sizeof *copy);
    if (copy && count > 0)
        memcpy(copy, ids, count * sizeof *copy);
    return copy;
}

/* A reader, with room for all the lists of ids that it can hold. */
typedef struct tp_restorer {
    tp_reader fields;
    int32_t *ids;
    size_t used;
} tp_restorer;

TP_INLINE tokpick_status tp_begin_restoring(tp_restorer *saved, const tp_saved_kind *kind,
                                            const void *bytes, size_t length) {
    TP_TRY(tp_open_saved(&saved->fields, kind, bytes, length));
    saved->ids = (int32_t *)malloc(length);
    saved->used = 0;
    TP_ALLOCATED(saved->ids, "the saved lists of ids");
    return TOKPICK_OK;
}

/* What tp_put_ids wrote. */
TP_INLINE const int32_t *tp_next_ids(tp_restorer *saved, size_t *count) {
    int32_t *ids = saved->ids + saved->used;
    *count = tp_get_count(&saved->fields, sizeof *ids);
    tp_get_ids(&saved->fields, ids, *count);
    saved->used += *count;
    return ids;
}

/* Frees the lists, once they have been `created` into an object. Saved parameters were once
 * accepted, so a refusal means damage. */
TP_INLINE tokpick_status tp_end_restoring(tp_restorer *saved, tokpick_status created) {
    free(saved->ids);
    TP_INTACT(created == TOKPICK_OK || created == TOKPICK_OUT_OF_MEMORY);
    return created;
}

#endif
