/* A caller's array of rows, whose items may be shorter than this library's tokpick_row. */
#ifndef TOKPICK_DECODE_ROWS_H
#define TOKPICK_DECODE_ROWS_H

#include "dispatch/status.h"

TP_INLINE tokpick_status tp_check_row_array(const tokpick_row *rows, size_t stride, size_t count) {
    TP_REQUIRE(rows, "rows is NULL");
    TP_REQUIRE(count == 1 || (stride >= rows->size && stride % sizeof(size_t) == 0),
               "row_stride must be the bytes from one tokpick_row to the next");
    return TOKPICK_OK;
}

TP_INLINE const tokpick_row *tp_row_at(const tokpick_row *rows, size_t stride, size_t index) {
    return (const tokpick_row *)(const void *)((const char *)rows + index * stride);
}

#endif
