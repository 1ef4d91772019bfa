/* Tells a grid's token ids from its logits. Ids can only be an edge of the grid: its first line, or
 * its first or last column. An edge that is surely ids is dropped. One that may be ids is refused
 * until --labels says what it is, since a wrong guess would give wrong tokens in silence. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "reader.h"

enum {
    MANY = 8,       /* so many numbers do not look like ids by chance */
    MOST_TYPED = 32 /* numbers that a person would type; a larger grid was exported */
};

/* The part of a grid that is still taken for logits. */
typedef struct body {
    const logits_grid *grid;
    const double *first;
    size_t rows, columns;
} body;

typedef enum side { FIRST_LINE, FIRST_COLUMN, LAST_COLUMN, SIDE_COUNT } side;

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

static bool counts_from(edge edge, double start) {
    for (size_t i = 0; i < edge.count; i++)
        if (value_at(edge, i) != start + (double)i)
            return false;
    return true;
}

/* Logits too can be 0, 1, 2, so counting is not enough. The text must also have a header, or the
 * count must be long and stand beside logits with fractions. */
static bool is_surely_ids(body body, edge edge) {
    return edge.count < size_of(body) && counts_from(edge, 0) &&
           (body.grid->header_lines || (body.grid->has_fractions && edge.count >= MANY));
}

/* Distinct whole numbers in the range of ids. "7.0" is taken for a logit, unless there are many
 * such beside fractions: numpy.savetxt writes the id 7 as 7.000e+00. */
static bool can_be_ids(body body, edge edge) {
    static uint8_t seen[TOKPICK_MAX_VOCAB / 8];
    memset(seen, 0, sizeof seen);
    const bool *is_bare = body.grid->is_bare + (edge.values - body.grid->values);
    bool must_be_bare = !body.grid->has_fractions || edge.count < MANY;
    for (size_t i = 0; i < edge.count; i++) {
        double value = value_at(edge, i);
        if (value != floor(value) || value < 0 || value >= TOKPICK_MAX_VOCAB ||
            (must_be_bare && !is_bare[i * edge.stride]))
            return false;
        size_t id = (size_t)value;
        if (seen[id / 8] >> id % 8 & 1)
            return false;
        seen[id / 8] |= 1u << id % 8;
    }
    return true;
}

/* Whether an edge can be ids, and is also unlike the logits that people type. */
static bool may_well_be_ids(body body, edge edge) {
    if (!can_be_ids(body, edge))
        return false;
    const logits_grid *grid = body.grid;
    size_t bare_numbers = 0;
    for (size_t i = 0; i < grid->count; i++)
        bare_numbers += grid->is_bare[i];
    bool stands_out = grid->has_fractions && bare_numbers == edge.count;
    bool in_brackets = grid->depth > 0, is_exported = grid->count > MOST_TYPED;

    if (edge.count == 1) { /* pandas writes a 0 above a series, and before a frame's only row */
        bool is_zero = value_at(edge, 0) == 0;
        if (in_brackets || grid->header_lines || body.first != grid->values)
            return false;
        return is_exported ? is_zero || stands_out
                           : is_zero && grid->has_fractions && body.rows > 1;
    }
    if (edge.count >= MANY || grid->header_lines) /* but a list of whole numbers is all logits */
        return !in_brackets || grid->has_fractions;
    bool is_numbering = (counts_from(edge, 0) || counts_from(edge, 1)) && !in_brackets &&
                        (grid->has_fractions || is_exported);
    bool is_in_pairs = stands_out && edge.side != FIRST_LINE && body.columns == 2; /* "7,2.5" */
    return is_numbering || is_in_pairs;
}

static edge longest_edge(body whole, bool (*qualifies)(body, edge)) {
    edge found = {0};
    for (side side = whole.grid->header_lines ? FIRST_COLUMN : FIRST_LINE; side < SIDE_COUNT;
         side++) {
        edge edge = edge_of(whole, side);
        bool is_edge = edge.count < size_of(whole) && /* and not all that there is */
                       (side != LAST_COLUMN || edge.count > 1);
        if (is_edge && edge.count > found.count && qualifies(whole, edge))
            found = edge;
    }
    return found;
}

static bool has_id_column(body body) {
    return body.rows >= MANY && can_be_ids(body, edge_of(body, FIRST_COLUMN));
}

static bool are_equal(edge a, edge b) {
    size_t same = 0;
    while (same < a.count && same < b.count && value_at(a, same) == value_at(b, same))
        same++;
    return same == a.count && same == b.count;
}

/* ---- Dropping the ids ---- */

/* Returns whether a line of ids heads the columns. */
static bool drop_sure_ids(body *body) {
    edge line = edge_of(*body, FIRST_LINE);
    bool heads_pairs = line.count == 2 && counts_from(line, 0) && /* pandas' "0,1" */
                       has_id_column(without(*body, FIRST_LINE)) && !has_id_column(*body);
    if (!body->grid->header_lines && (is_surely_ids(*body, line) || heads_pairs)) {
        *body = without(*body, FIRST_LINE);
        return true;
    }
    if (body->grid->header_ids > 1 && body->columns > 1) {
        *body = without(*body, FIRST_COLUMN); /* whatever stands under the corner names the rows */
        return true;
    }
    for (side side = FIRST_COLUMN; side < SIDE_COUNT; side++)
        while (is_surely_ids(*body, edge_of(*body, side)))
            *body = without(*body, side);
    return false;
}

/* Under a line of ids each column is a token's, unless it is plainly ids itself. */
static edge doubtful_edge(body body, bool is_under_ids) {
    if (!is_under_ids)
        return longest_edge(body, may_well_be_ids);
    return body.columns > 1 && has_id_column(body) ? edge_of(body, FIRST_COLUMN) : (edge){0};
}

static bool refuse_edge(edge edge, logits_error *error) {
    static const char *const names[] = {"first line", "first column", "last column"};
    if (edge.count == 1)
        return FAIL(error, "its first number may be a label, as pandas writes; give "
                           "--labels skip if it is, or --labels logits if not");
    return FAIL(error,
                "its %s may be labels; give --labels ids if they are the tokens' ids, "
                "--labels skip to number the tokens from 0, or --labels logits",
                names[edge.side]);
}

/* Drops the sure ids, and then the edge that --labels speaks of, which it gives in *labelled. */
static bool drop_ids(body *body, logits_labels labels, edge *labelled, logits_error *error) {
    bool is_under_ids = drop_sure_ids(body);
    bool had_sure_ids = size_of(*body) < body->grid->count;
    edge doubtful = doubtful_edge(*body, is_under_ids);
    if (labels == LOGITS_LABELS_UNSAID)
        return !doubtful.count || refuse_edge(doubtful, error);
    if (!doubtful.count && had_sure_ids)
        return true;

    *labelled = doubtful.count ? doubtful : longest_edge(*body, can_be_ids);
    if (!labelled->count)
        return FAIL(error, "--labels needs a first line, or a first or last column, "
                           "of distinct whole numbers from 0 up");
    *body = without(*body, labelled->side);
    edge another = doubtful_edge(*body, is_under_ids);
    if (another.count < MANY || another.side == FIRST_LINE)
        return true;
    *body = without(*body, another.side); /* pandas' index often repeats a column of ids */
    return are_equal(*labelled, another) ||
           FAIL(error, "it may have two sets of labels; save it with only the ids");
}

/* Whether the columns that are left are what the header announces. A column without ids has no
 * check on its place, so a second line of words above it may be a missing logit. */
static bool check_header(body body, logits_labels labels, logits_error *error) {
    const logits_grid *grid = body.grid;
    if (grid->header_cells > grid->length && !grid->header_ids)
        return FAIL(error, "its header names more columns than hold numbers; if that is a "
                           "title, begin it with '# '");
    bool fits = grid->header_ids > 0
                    ? body.columns == grid->header_ids && grid->length == body.columns + 1
                    : body.columns == 1 && (grid->length > 1 || grid->header_lines == 1);
    if (!fits)
        return FAIL(error, "its labels fit neither columns headed 0, 1, 2, ... nor one "
                           "column of logits; if it has a title, begin that with '# '");
    if (!labels && grid->length == 1 && has_id_column(body))
        return FAIL(error, "its one column may be ids; give --labels logits if it is not");
    return true;
}

/* ---- From what is left to a table ---- */

/* Puts each logit at its id, and bans the tokens that have none. */
static bool scatter(body body, edge ids, logits_table *table, logits_error *error) {
    bool is_line = ids.side == FIRST_LINE;
    if (ids.count == 1 || (!is_line && body.columns > 1))
        return FAIL(error, "--labels ids needs one id for each logit of a row");
    size_t rows = is_line ? body.rows : 1, length = 1;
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
    edge labelled = {0};
    if (labels != LOGITS_LABELS_LOGITS && !drop_ids(&body, labels, &labelled, error))
        return false;
    /* pandas heads pairs of id and logit with ",0,1", which then numbers no tokens. */
    bool overrules_header = labelled.count && grid->header_ids > 1;
    if (grid->header_lines && !overrules_header && !check_header(body, labels, error))
        return false;
    return labels == LOGITS_LABELS_IDS && labelled.count ? scatter(body, labelled, table, error)
                                                         : compact(body, table, error);
}
