/* Builds the structs that JavaScript passes, so that it need not know their sizes. */
#include <stdlib.h>

#include "tokpick.h"

/* What src/params.js takes for granted. */
_Static_assert(
    offsetof(tokpick_param_info, type) == 4 && offsetof(tokpick_param_info, offset) == 8 &&
        offsetof(tokpick_param_info, initial) == 16 && offsetof(tokpick_param_info, lowest) == 24 &&
        offsetof(tokpick_param_info, highest) == 32 && offsetof(tokpick_param_info, range) == 40 &&
        offsetof(tokpick_param_info, help) == 44 && offsetof(tokpick_param_info, names) == 48 &&
        offsetof(tokpick_param_info, stage) == 52,
    "the layout of tokpick_param_info");

/* Both results go to free(), and are NULL without memory. */

tokpick_row *new_row(tokpick_dtype dtype, const void *logits, size_t length, const uint32_t *mask,
                     size_t mask_words) {
    tokpick_row *row = malloc(sizeof *row);
    if (row) {
        *row = tokpick_row_of(dtype, logits, length);
        row->mask = mask;
        row->mask_words = mask_words;
    }
    return row;
}

/* A copy of `from`, or of the defaults if it is NULL. */
tokpick_params *new_params(const tokpick_params *from) {
    tokpick_params *params = malloc(sizeof *params);
    if (params)
        *params = from ? *from : (tokpick_params)TOKPICK_PARAMS_INIT;
    return params;
}
