/* From a caller's row to its candidates. */
#ifndef TOKPICK_SAMPLER_SCAN_H
#define TOKPICK_SAMPLER_SCAN_H

#include "sampler/candidates.h"

TP_INTERNAL tokpick_status tp_check_row(const tokpick_row *row, const tokpick_workspace *ws);

/* Of an array of rows, only its stride. */
TP_INLINE tokpick_status tp_check_row_array(const tokpick_row *rows, size_t stride, size_t count) {
    TP_REQUIRE(rows, "rows is NULL");
    TP_REQUIRE(count == 1 || (stride >= sizeof *rows && stride % sizeof(size_t) == 0),
               "row_stride must be the bytes from one tokpick_row to the next");
    return TOKPICK_OK;
}

TP_INLINE const tokpick_row *tp_row_at(const tokpick_row *rows, size_t stride, size_t index) {
    return (const tokpick_row *)(const void *)((const char *)rows + index * stride);
}

/* Masks all but `ids` in a row that has been checked. */
TP_INTERNAL void tp_allow_only(tokpick_row *row, tokpick_workspace *ws, const int32_t *ids,
                               size_t count);

/* The one pass over such a row, which leaves each block's maximum. Edits come next. */
TP_INTERNAL void tp_scan_row(tp_candidates *set, tokpick_workspace *ws, const tokpick_row *row);
/* Makes every token that is not banned a candidate, at temperature 1. */
TP_INTERNAL tokpick_status tp_find_top(tp_candidates *set);
/* Checks and scans a caller's row behind its grammar's full mask, and finds its top. */
TP_INTERNAL tokpick_status tp_open_row(tp_candidates *set, tokpick_workspace *ws,
                                       const tokpick_row *row);
/* If there are logits of +inf, leaves only them. Nothing may be weighed before this. */
TP_INTERNAL void tp_keep_forced(tp_candidates *set);

#endif
