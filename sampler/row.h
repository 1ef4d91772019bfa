/* Checking a caller's row. */
#ifndef TOKPICK_SAMPLER_ROW_H
#define TOKPICK_SAMPLER_ROW_H

#include "sampler/workspace.h"

TP_INLINE tokpick_status tp_read_row(tokpick_row *own, const tokpick_row *given,
                                     const tokpick_workspace *ws) {
    TP_REQUIRE(ws, "ws is NULL");
    *own = tokpick_row_f32(NULL, 0);
    TP_REQUIRE(tp_read_struct(own, given, TP_SIZE_THROUGH(tokpick_row, mask_words)),
               "row is NULL or did not come from tokpick_row_f32 or its like");
    TP_REQUIRE((unsigned)own->dtype <= TOKPICK_BF16, "the row's dtype is not a tokpick_dtype");
    TP_REQUIRE(own->length > 0, "the row is empty");
    TP_REQUIRE(own->logits, "the row's logits are NULL");
    TP_REQUIRE(own->mask || own->mask_words == 0,
               "the row's mask is NULL, but mask_words is not 0");
    TP_REQUIRE((uintptr_t)own->mask % sizeof(uint32_t) == 0, "the row's mask is not aligned");
    if (own->length > ws->max_vocab)
        return tp_fail(TOKPICK_TOO_LARGE, "the row is longer than the workspace's max_vocab");
    return TOKPICK_OK;
}

#endif
