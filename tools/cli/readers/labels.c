/* Tells a grid's token ids from its logits. Ids can only be an edge of the grid: its first line, or
 * its first or last column. An edge that surely just numbers the others is dropped. Any other that
 * may be ids is refused until --labels says what it is, since a wrong guess would give wrong tokens
 * in silence. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "reader.h"

enum { LONG_COUNT = 8 }; /* so many logits do not count 0, 1, 2, ... by chance */

/* The part of a grid that is still taken for logits. */
typedef struct body {
    const logits_grid *grid;
    const double *first;
    size_t rows, columns;
} body;

typedef enum side { FIRST_COLUMN, LAST_COLUMN, FIRST_LINE, SIDE_COUNT } side;

/* A count of 0 stands for no edge. */
typedef struct edge {
    side side;
    const double *values;
    size_t count, stride;
} edge;

static size_t size_of(body body) { return body.rows * body.columns; }

static double value_at(edge edge, size_t i) { return edge.values[i * edge.stride]; }

static edge edge_of(body body, side side) {
    const double *first = body.first + (side == LAST_COLUMN ? body.columns - 1 : 0);
    return side == FIRST_LINE ? (edge){side, first, body.columns, 1}
                              : (edge){side, first, body.rows, body.grid->length};
}

static body without(body whole, side side) {
    return side == FIRST_LINE
               ? (body){whole.grid, whole.first + whole.grid->length, whole.rows - 1, whole.columns}
               : (body){whole.grid, whole.first + (side == FIRST_COLUMN), whole.rows,
                        whole.columns - 1};
}

/* ---- What an edge may be ---- */

/* Distinct whole numbers in the range of ids, however they are spelt. */
static bool are_ids(edge edge) {
    static uint8_t seen[TOKPICK_MAX_VOCAB / 8];
    memset(seen, 0, sizeof seen);
    for (size_t i = 0; i < edge.count; i++) {
        double value = value_at(edge, i);
        if (value != floor(value) || value < 0 || value >= TOKPICK_MAX_VOCAB)
            return false;
        size_t id = (size_t)value;
        if (seen[id / 8] >> id % 8 & 1)
            return false;
        seen[id / 8] |= 1u << id % 8;
    }
    return true;
}

static bool counts(edge edge) { return logits_count_from(0, edge.values, edge.count, edge.stride); }

static bool is_numbering(body body, edge edge) {
    const logits_grid *grid = body.grid;
    bool is_shown = grid->header_lines || (grid->has_fractions && edge.count >= LONG_COUNT);
    return is_shown && grid->header_ids <= 1 && counts(edge);
}

static bool is_typed_line(const logits_grid *grid) {
    bool is_short = grid->count <= 32;
    for (size_t i = 0; is_short && i < grid->count; i++) {
        char digits[32];
        snprintf(digits, sizeof digits, "%.7g", grid->values[i]);
        is_short = !islessgreater(strtod(digits, NULL), grid->values[i]);
    }
    return is_short;
}

/* Whether the text is an example that someone made up, in a form that no index comes in. */
static bool is_made_up(const logits_grid *grid) {
    bool is_toy = !grid->has_fractions && grid->largest < 100;
    if (grid->depth > 0 || grid->header_ids > 2)
        return is_toy;
    if (grid->length == 1) /* pandas writes a 0 above a series */
        return is_toy && grid->values[0] != 0;
    return grid->count == grid->length && is_typed_line(grid);
}

static bool can_be_ids(body body, edge edge) {
    const logits_grid *grid = body.grid;
    bool is_bare_row = size_of(body) == grid->count && !grid->depth && !grid->header_lines;
    return (edge.count > 1 || is_bare_row) && are_ids(edge);
}

static bool is_doubtful(body body, edge edge) {
    return !is_made_up(body.grid) && can_be_ids(body, edge);
}

/* Of those that qualify, one that counts from 0, since writers put theirs outermost; or else the
 * longest. */
static edge find_edge(body body, bool (*qualifies)(struct body, edge)) {
    bool has_names = body.grid->header_lines && body.grid->header_ids <= 1;
    edge found = {0};
    for (side side = FIRST_COLUMN; side < (has_names ? FIRST_LINE : SIDE_COUNT); side++) {
        edge edge = edge_of(body, side);
        bool is_better =
            found.count && counts(edge) != counts(found) ? counts(edge) : edge.count > found.count;
        if (edge.count < size_of(body) && is_better && qualifies(body, edge))
            found = edge;
    }
    return found;
}

static bool are_equal(edge a, edge b) {
    size_t same = 0;
    while (same < a.count && same < b.count && value_at(a, same) == value_at(b, same))
        same++;
    return same == a.count && same == b.count;
}

/* ---- Dropping the ids ---- */

/* Drops the edge *ids. Around one column of logits, it may only number or repeat the real ids,
 * which then take its place. False if any other edge is left in doubt. */
static bool drop_edge(body *body, edge *ids) {
    *body = without(*body, ids->side);
    edge inner = find_edge(*body, is_doubtful);
    if (!inner.count)
        return true;
    bool is_redundant = counts(*ids) || are_equal(*ids, inner) ||
                        logits_count_from(1, ids->values, ids->count, ids->stride);
    *ids = inner;
    return is_redundant && inner.side != FIRST_LINE && drop_edge(body, ids) && body->columns == 1;
}

/* Names can only head one column of logits. A column without ids has no check on its place, so a
 * second line of words above it may be a missing logit. */
static bool fits_header(body body) {
    const logits_grid *grid = body.grid;
    if (grid->header_ids > 1)
        return grid->length >= grid->header_cells && grid->length <= grid->header_ids + 1;
    return !grid->header_lines || (grid->length >= grid->header_cells && body.columns == 1 &&
                                   (grid->length > 1 || grid->header_lines == 1));
}

static bool refuse_header(logits_error *error) {
    return FAIL(error, "its header fits neither one column of logits nor columns headed 0, 1, 2, "
                       "...; if it is only a title, begin it with '# '");
}

static bool has_id_for_each(body body, edge ids) {
    return ids.count > 1 && (ids.side == FIRST_LINE || body.columns == 1);
}

/* Offers only the flags that would be taken. */
static bool refuse_edge(body whole, edge ids, logits_error *error) {
    static const char *const names[][SIDE_COUNT] = {{"first number", "last number", "first number"},
                                                    {"first column", "last column", "first line"}};
    body rest = whole;
    bool can_drop = drop_edge(&rest, &ids);
    if (can_drop && !fits_header(rest))
        return refuse_header(error);
    return FAIL(
        error, "its %s may label the logits%s%s%s", names[ids.count > 1][ids.side],
        can_drop && has_id_for_each(rest, ids) ? "; give --labels ids if it holds tokens' ids" : "",
        can_drop ? "; give --labels skip to drop it and number the tokens from 0"
                 : ", and so may others; save the logits alone with numpy.save",
        fits_header(whole) ? "; give --labels logits if it does not" : "");
}

/* Drops what surely is labels, and then what --labels says is, which it gives in *ids. */
static bool drop_labels(body *rest, logits_labels labels, edge *ids, logits_error *error) {
    const logits_grid *grid = rest->grid;
    if (grid->header_ids > 1 && grid->length > grid->header_ids)
        *rest = without(*rest, FIRST_COLUMN); /* whatever stands under the corner names the rows */
    body inside = *rest;
    for (edge numbers; (numbers = find_edge(inside, is_numbering)).count;)
        inside = without(inside, numbers.side);
    edge doubtful = find_edge(inside, is_doubtful);
    if (labels == LOGITS_LABELS_LOGITS) { /* which speaks of the numbering if nothing is in doubt */
        *rest = doubtful.count ? inside : *rest;
        return true;
    }
    *rest = inside;
    if (labels && !doubtful.count && size_of(inside) == grid->count &&
        !(doubtful = find_edge(inside, can_be_ids)).count)
        return FAIL(error, "--labels needs a first line, or a first or last column, "
                           "of distinct whole numbers from 0 up");
    *ids = doubtful;
    return !ids->count || (drop_edge(rest, ids) && (labels || is_numbering(*rest, *ids))) ||
           refuse_edge(inside, doubtful, error);
}

/* ---- From what is left to a table ---- */

/* Puts each logit at its id, and bans the tokens that have none. */
static bool scatter(body body, edge ids, logits_table *table, logits_error *error) {
    if (!has_id_for_each(body, ids))
        return FAIL(error, "--labels ids needs one id for each logit of a row");
    size_t rows = ids.side == FIRST_LINE ? body.rows : 1, length = 1;
    for (size_t i = 0; i < ids.count; i++)
        length = (size_t)fmax((double)length, value_at(ids, i) + 1);
    if (rows > MAX_FILE_BYTES / sizeof(double) / length)
        return FAIL(error, "its rows would pass the limit of %d MiB", MAX_FILE_MIB);
    double *values = malloc(rows * length * sizeof *values);
    if (!values)
        return FAIL(error, "out of memory");
    for (size_t r = 0; r < rows; r++) {
        const double *logits = body.first + r * body.grid->length;
        for (size_t id = 0; id < length; id++)
            values[r * length + id] = -INFINITY;
        for (size_t i = 0; i < ids.count; i++)
            values[r * length + (size_t)value_at(ids, i)] = logits[i * ids.stride];
    }
    free(body.grid->values);
    *table = (logits_table){LOGITS_F64, rows, length, values};
    return true;
}

/* Closes the gaps that the ids left. A single column is one row. */
static bool compact(body body, logits_table *table, logits_error *error) {
    const logits_grid *grid = body.grid;
    bool is_column = body.columns == 1 && (grid->depth == 0 || grid->length > 1);
    size_t rows = is_column ? 1 : body.rows, length = is_column ? body.rows : body.columns;
    if (length > TOKPICK_MAX_VOCAB)
        return FAIL(error, "the row is past the limit of %d logits", TOKPICK_MAX_VOCAB);
    for (size_t r = 0; r < body.rows; r++)
        memmove(grid->values + r * body.columns, body.first + r * grid->length,
                body.columns * sizeof(double));
    *table = (logits_table){LOGITS_F64, rows, length, grid->values};
    return true;
}

bool logits_drop_labels(const logits_grid *grid, logits_labels labels, logits_table *table,
                        logits_error *error) {
    body body = {grid, grid->values, grid->count / grid->length, grid->length};
    edge ids = {0};
    if (!drop_labels(&body, labels, &ids, error))
        return false;
    if (!fits_header(body))
        return refuse_header(error);
    if (!labels && grid->length == 1 && grid->header_lines && !is_made_up(grid) &&
        are_ids(edge_of(body, FIRST_COLUMN)))
        return FAIL(error, "its one column may be ids; give --labels logits if it is not");
    return labels == LOGITS_LABELS_IDS && ids.count ? scatter(body, ids, table, error)
                                                    : compact(body, table, error);
}
