#include "labels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "logits.h"
#include "tokpick.h"

enum { MANY = 8, MOST_TYPED = 32 };

/* The part of a grid that is still taken for logits. */
typedef struct body {
    const logits_grid *grid;
    size_t first, rows, length;
} body;

typedef enum side { FIRST_LINE, FIRST_COLUMN, LAST_COLUMN, NO_SIDE } side;

typedef struct edge {
    side side;
    const double *values;
    size_t count, stride;
} edge;

static edge edge_at(const body *body, side side) {
    size_t first = body->first + (side == LAST_COLUMN ? body->length - 1 : 0);
    return side == FIRST_LINE
               ? (edge){side, body->grid->values + first, body->length, 1}
               : (edge){side, body->grid->values + first, body->rows, body->grid->length};
}

static void drop_edge(body *body, side side) {
    body->first += side == FIRST_LINE ? body->grid->length : side == FIRST_COLUMN;
    *(side == FIRST_LINE ? &body->rows : &body->length) -= 1;
}

/* ---- What an edge may be ---- */

bool logits_count_up(const double *values, size_t count, size_t stride) {
    size_t id = 0;
    while (id < count && values[id * stride] == (double)id)
        id++;
    return id == count;
}

/* Logits too can be 0, 1, 2, so a run needs a witness: a label, or its length and a fraction. */
static bool is_surely_ids(const body *body, edge edge) {
    const logits_grid *grid = body->grid;
    return edge.count < body->rows * body->length &&
           logits_count_up(edge.values, edge.count, edge.stride) &&
           (grid->header_lines || (grid->has_fractions && edge.count >= MANY));
}

/* Distinct ids, in digits alone unless they are too many for chance, as numpy.savetxt's are. */
static bool can_be_ids(const logits_grid *grid, edge edge) {
    static uint8_t seen[TOKPICK_MAX_VOCAB / 8];
    memset(seen, 0, sizeof seen);
    for (size_t i = 0; i < edge.count; i++) {
        const double *value = &edge.values[i * edge.stride];
        bool looks_whole =
            grid->is_bare[value - grid->values] || (grid->has_fractions && edge.count >= MANY);
        if (!looks_whole || *value != floor(*value) || *value < 0 || *value >= TOKPICK_MAX_VOCAB)
            return false;
        size_t id = (size_t)*value;
        if (seen[id / 8] >> id % 8 & 1)
            return false;
        seen[id / 8] |= 1u << id % 8;
    }
    return true;
}

/* Whether an edge that can be ids is also unlike the logits that people type. */
static bool raises_doubt(const body *body, edge edge) {
    const logits_grid *grid = body->grid;
    size_t bare = 0, rising = 1;
    for (size_t i = 0; i < grid->count; i++)
        bare += grid->is_bare[i];
    while (rising < edge.count &&
           edge.values[rising * edge.stride] == *edge.values + (double)rising)
        rising++;
    bool stands_out = grid->has_fractions && bare == edge.count;
    bool counts = rising == edge.count && *edge.values <= (edge.count > 1);

    if (edge.count == 1) /* as pandas writes above a series, or before a frame's only row */
        return grid->depth == 0 && !grid->header_lines && body->first == 0 &&
               (grid->count > MOST_TYPED ? counts || stands_out
                                         : counts && grid->has_fractions && body->rows > 1);
    if (edge.count >= MANY || grid->header_lines)
        return grid->depth == 0 || grid->has_fractions;
    return (counts && (grid->has_fractions || grid->count > MOST_TYPED) && grid->depth == 0) ||
           (stands_out && edge.side != FIRST_LINE && body->length == 2);
}

/* The longest edge that can be ids and, if `in_doubt`, may well be. */
static edge find_edge(const body *body, bool in_doubt) {
    edge found = {.side = NO_SIDE};
    for (side side = body->grid->header_lines ? FIRST_COLUMN : FIRST_LINE; side < NO_SIDE; side++) {
        edge edge = edge_at(body, side);
        bool is_edge = edge.count < body->rows * body->length && /* and not all there is */
                       (side != LAST_COLUMN || edge.count > 1);
        if (is_edge && edge.count > found.count && can_be_ids(body->grid, edge) &&
            (!in_doubt || raises_doubt(body, edge)))
            found = edge;
    }
    return found;
}

/* ---- From a grid to a table ---- */

static bool has_id_column(const body *body) {
    return body->length > 1 && body->rows >= MANY &&
           can_be_ids(body->grid, edge_at(body, FIRST_COLUMN));
}

/* pandas' index often repeats a column of ids. */
static bool repeats_first_column(const body *body) {
    edge first = edge_at(body, FIRST_COLUMN);
    for (size_t i = 0; body->length > 2 && i < first.count; i++)
        if (first.values[i * first.stride] != first.values[i * first.stride + 1])
            return false;
    return body->length > 2 && has_id_column(body);
}

/* True if a line of ids heads the columns. Above pairs of id and logit, pandas' is only "0,1". */
static bool drop_sure_ids(body *self) {
    body below = *self;
    drop_edge(&below, FIRST_LINE);
    edge line = edge_at(self, FIRST_LINE);
    bool heads_pairs = line.count == 2 && logits_count_up(line.values, 2, 1) &&
                       has_id_column(&below) && !has_id_column(self);
    if (!self->grid->header_lines && (is_surely_ids(self, line) || heads_pairs)) {
        *self = below;
        return true;
    }
    if (self->grid->header_ids > 1 && self->length > 1) {
        drop_edge(self, FIRST_COLUMN); /* whatever stands under the corner names the rows */
        return true;
    }
    if (repeats_first_column(self))
        drop_edge(self, FIRST_COLUMN);
    for (side side = FIRST_COLUMN; side < NO_SIDE; side++)
        while (is_surely_ids(self, edge_at(self, side)))
            drop_edge(self, side);
    return false;
}

/* Under a line of ids each column is a token's, unless it is plainly ids itself. */
static edge find_doubt(const body *body, bool is_headed) {
    if (!is_headed)
        return find_edge(body, true);
    return has_id_column(body) ? edge_at(body, FIRST_COLUMN) : (edge){.side = NO_SIDE};
}

static bool refuse_edge(edge edge, logits_error *error) {
    static const char *const names[] = {"first line", "first column", "last column"};
    if (edge.count == 1)
        return LOGITS_FAIL(error, "its first number may be a label, as pandas writes; give "
                                  "--labels skip if it is, or --labels logits if not");
    return LOGITS_FAIL(error,
                       "its %s may be labels; give --labels ids if they are the tokens' ids, "
                       "--labels skip to number the tokens from 0, or --labels logits",
                       names[edge.side]);
}

/* Whether the columns that are left are what the header announces. A column without ids has no
 * check on its place, so a second line of words above it may be a missing logit. */
static bool check_header(const body *body, logits_labels labels, logits_error *error) {
    const logits_grid *grid = body->grid;
    if (grid->header_cells > grid->length && !grid->header_ids)
        return LOGITS_FAIL(error, "its header names more columns than hold numbers; if that is a "
                                  "title, begin it with '# '");
    bool fits = grid->header_ids > 0
                    ? body->length == grid->header_ids && grid->length == body->length + 1
                    : body->length == 1 && (grid->length > 1 || grid->header_lines == 1);
    if (!fits)
        return LOGITS_FAIL(error, "its labels fit neither columns headed 0, 1, 2, ... nor one "
                                  "column of logits; if it has a title, begin that with '# '");
    return labels || grid->length > 1 || body->rows < MANY ||
           !can_be_ids(grid, edge_at(body, FIRST_COLUMN)) ||
           LOGITS_FAIL(error, "its one column may be ids; give --labels logits if it is not");
}

/* Puts each logit at its id, and bans the tokens that have none. */
static bool scatter(const body *body, edge ids, logits_table *table, logits_error *error) {
    bool is_line = ids.side == FIRST_LINE;
    if (ids.count == 1 || (!is_line && body->length > 1))
        return LOGITS_FAIL(error, "--labels ids needs one id for each logit of a row");
    size_t rows = is_line ? body->rows : 1, length = 1;
    for (size_t i = 0; i < ids.count; i++)
        length = (size_t)fmax((double)length, ids.values[i * ids.stride] + 1);
    if (rows > ((size_t)LOGITS_MAX_FILE_MIB << 20) / sizeof(double) / length)
        return LOGITS_FAIL(error, "its rows would pass the limit of %d MiB", LOGITS_MAX_FILE_MIB);
    double *values = malloc(rows * length * sizeof *values);
    if (!values)
        return LOGITS_FAIL(error, "out of memory");
    for (size_t r = 0; r < rows; r++) {
        const double *logits = body->grid->values + body->first + r * body->grid->length;
        for (size_t id = 0; id < length; id++)
            values[r * length + id] = -INFINITY;
        for (size_t i = 0; i < ids.count; i++)
            values[r * length + (size_t)ids.values[i * ids.stride]] = logits[i * ids.stride];
    }
    free(body->grid->values);
    *table = (logits_table){LOGITS_F64, rows, length, values};
    return true;
}

static bool compact(const body *body, logits_table *table, logits_error *error) {
    const logits_grid *grid = body->grid;
    bool is_column = body->length == 1 && (grid->depth == 0 || grid->length > 1);
    size_t rows = is_column ? 1 : body->rows, length = is_column ? body->rows : body->length;
    if (length > TOKPICK_MAX_VOCAB)
        return LOGITS_FAIL(error, "the row is past the limit of %d logits", TOKPICK_MAX_VOCAB);
    for (size_t r = 0; r < body->rows; r++)
        memmove(grid->values + r * body->length, grid->values + body->first + r * grid->length,
                body->length * sizeof(double));
    *table = (logits_table){LOGITS_F64, rows, length, grid->values};
    return true;
}

bool logits_drop_labels(logits_grid grid, logits_labels labels, logits_table *table,
                        logits_error *error) {
    body body = {&grid, 0, grid.count / grid.length, grid.length};
    edge told = {.side = NO_SIDE};
    if (labels != LOGITS_LABELS_LOGITS) {
        bool is_headed = drop_sure_ids(&body);
        bool had_sure_ids = body.rows * body.length < grid.count;
        if (labels)
            told = find_doubt(&body, is_headed);
        if (labels && told.side == NO_SIDE && !had_sure_ids)
            told = find_edge(&body, false);
        if (told.side != NO_SIDE)
            drop_edge(&body, told.side);
        else if (labels && !had_sure_ids)
            return LOGITS_FAIL(error, "--labels needs a first line, or a first or last column, "
                                      "of distinct whole numbers from 0 up");
        edge doubted = find_doubt(&body, is_headed);
        if (doubted.side != NO_SIDE && !labels)
            return refuse_edge(doubted, error);
        if (doubted.count >= MANY && doubted.side != FIRST_LINE)
            return LOGITS_FAIL(error, "it may have two sets of labels; save it with only the ids");
    }
    bool is_told = told.side != NO_SIDE && grid.header_ids > 1;
    if (grid.header_lines && !is_told && !check_header(&body, labels, error))
        return false;
    return labels == LOGITS_LABELS_IDS && told.side != NO_SIDE ? scatter(&body, told, table, error)
                                                               : compact(&body, table, error);
}
