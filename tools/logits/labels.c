#include "labels.h"

#include <string.h>

#include "tokpick.h"

enum { SURE_RUN = 8 };

bool logits_count_up(const double *values, size_t count, size_t stride) {
    size_t id = 0;
    while (id < count && values[id * stride] == (double)id)
        id++;
    return id == count;
}

/* Logits too can be 0, 1, 2, so a run needs a witness: a label, or its length and a fraction. */
static bool are_ids(const logits_grid *grid, const double *run, size_t count, size_t stride,
                    const char **warning) {
    if (count == grid->count || !logits_count_up(run, count, stride))
        return false;
    bool sure = grid->header_lines || (grid->has_fractions && count >= SURE_RUN);
    if (!sure && grid->has_fractions && grid->depth == 0)
        *warning = "the first line or column counts from 0 and may be ids, but is read as logits; "
                   "if it is ids, save it with pandas' header and index, or with neither";
    return sure;
}

/* Whether the `length` columns that are left are what the header announces. A column without ids
 * has no check on its place, so a second line of words above it may be a missing logit. */
static bool fits_header(const logits_grid *grid, size_t length) {
    if (grid->header_ids > 0)
        return length == grid->header_ids && grid->length == length + 1;
    bool only_ids = grid->count >= SURE_RUN && logits_count_up(grid->values, grid->count, 1);
    return length == 1 && (grid->length > 1 || (grid->header_lines == 1 && !only_ids));
}

bool logits_drop_labels(logits_grid grid, logits_table *table, logits_error *error) {
    const char *warning = NULL;
    const double *first = grid.values;
    size_t rows = grid.count / grid.length, length = grid.length;
    if (!grid.header_lines && are_ids(&grid, first, length, 1, &warning)) {
        first += length;
        rows--;
    } else if (grid.header_ids > 1) { /* whatever stands under the corner names the rows */
        first++;
        length--;
    } else {
        for (; length > 1 && are_ids(&grid, first, rows, grid.length, &warning); length--)
            first++;
        const char *unsaid; /* a last column that counts briefly is too common to mention */
        length -= length > 1 && are_ids(&grid, first + length - 1, rows, grid.length, &unsaid);
    }
    if (grid.header_lines && !fits_header(&grid, length))
        return LOGITS_FAIL(
            error, "its labels fit neither columns headed 0, 1, 2, ... nor one column of logits "
                   "beside the ids 0, 1, 2, ...; if it has a title, begin that with '# '");
    for (size_t r = 0; r < rows; r++)
        memmove(grid.values + r * length, first + r * grid.length, length * sizeof *first);
    if (length == 1 && (grid.depth == 0 || grid.length > 1)) { /* a column is one row */
        length = rows;
        rows = 1;
    }
    if (length > TOKPICK_MAX_VOCAB)
        return LOGITS_FAIL(error, "the row is past the limit of %d logits", TOKPICK_MAX_VOCAB);
    *table = (logits_table){LOGITS_F64, rows, length, grid.values,
                            first == grid.values ? warning : NULL};
    return true;
}
