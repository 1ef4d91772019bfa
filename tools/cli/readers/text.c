/* Numbers as people type them and as Python, JSON, numpy and torch print them. Each innermost list
 * is a row, and outside lists each line is. */
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "reader.h"

enum { MAX_NESTING = 16 };

typedef struct bracket {
    const char *at;
    bool is_call;               /* "tensor(" wraps values, and makes no row of them */
    bool negates;               /* as -float('inf') does */
    size_t depth, count_before; /* of lists; of numbers */
} bracket;

/* The row that is being read. */
typedef struct row {
    const char *first; /* of its numbers */
    size_t size;
    bool has_semicolons;
    char separator;         /* the latest comma, semicolon, colon or tab */
    size_t separator_count; /* since the latest number */

    const char *label;     /* its first word or empty cell, which makes it a header or an error */
    size_t label_length;   /* 0 for an empty cell */
    size_t label_cells;    /* up to its last word */
    size_t words, r_names; /* R names the columns V1, V2, ... or X1, X2, ... */
} row;

typedef struct parser {
    char *text;
    const char *at;
    logits_error *error;
    logits_grid grid;
    size_t capacity;               /* of the grid */
    bracket open[1 + MAX_NESTING]; /* after one that stands for the whole text */
    size_t nesting;
    row row;
} parser;

#define FAIL_AT(p, at, ...) (logits_report((p)->error, (p)->text, at, __VA_ARGS__), false)

/* Whether a word is in `names`, each of which ends in a space. A sign and a Python module before
 * the name do not count, so "-np.inf" is named "inf". */
static bool is_named(const char *word, size_t length, const char *names) {
    const char *name = word + (*word == '-' || *word == '+');
    for (const char *c = name; islower((unsigned char)*c) || (*c == '.' && c > name); c++)
        name = *c == '.' ? c + 1 : name;
    length -= (size_t)(name - word);
    while (*names && (strcspn(names, " ") != length || memcmp(names, name, length) != 0))
        names = strchr(names, ' ') + 1;
    return *names != '\0';
}

static bool refuse_label(const parser *p) {
    return FAIL_AT(p, p->row.label,
                   p->row.label_length ? "'%s' is not a number"
                                       : "a number is missing before this one",
                   logits_quote(p->row.label, p->row.label_length).text);
}

/* Above the first row, a name or an empty corner may belong to a header, which end_header decides.
 */
static bool add_label(parser *p, size_t length, bool suits_header) {
    if (!p->row.label) {
        p->row.label = p->at;
        p->row.label_length = length;
    }
    p->row.label_cells = p->row.separator_count + 1;
    return (suits_header && p->grid.length == 0 && p->nesting == 0) || refuse_label(p);
}

/* Makes a header of the first `ids` numbers, which count from 0, and of any words before them. */
static void take_header(parser *p, size_t ids, size_t cells) {
    logits_grid *grid = &p->grid;
    grid->count -= ids;
    if (grid->count > 0)
        memmove(grid->values, grid->values + ids, grid->count * sizeof *grid->values);
    grid->length = 0;
    grid->header_lines++;
    grid->header_cells = cells;
    grid->header_ids = ids;
}

/* A row with a label is a header if its numbers, if any, count from 0: "token,logit" or ",0,1,2".
 */
static bool end_header(parser *p) {
    size_t ids = p->row.size;
    if (!logits_count_from(0, p->grid.values, ids, 1))
        return refuse_label(p);
    take_header(p, ids, ids ? ids + 1 : p->row.label_cells);
    if (!ids && p->row.r_names == p->row.words)
        p->grid.header_ids = p->row.r_names;
    p->row = (row){0};
    return true;
}

static bool end_row(parser *p) {
    logits_grid *grid = &p->grid;
    size_t size = p->row.size, length = grid->length;
    if (p->row.label)
        return end_header(p);
    /* pandas prints a table with nothing above its index. */
    if (length && size == length + 1 && grid->count == length + size && !grid->depth &&
        !grid->header_ids && logits_count_from(0, grid->values, length, 1))
        take_header(p, length, size);
    if (grid->length == 0)
        grid->length = size;
    bool may_be_wrapped = size < length && !grid->depth && !grid->header_lines;
    if (size != 0 && size != grid->length)
        return FAIL_AT(p, p->row.first, "this row's length is %zu, but the first row's is %zu%s",
                       size, length,
                       may_be_wrapped ? "; if the lines are one row, put [ ] around them" : "");
    p->row = (row){0};
    return true;
}

static bool make_room(parser *p) {
    logits_grid *grid = &p->grid;
    if (grid->count < p->capacity)
        return true;
    p->capacity = 2 * p->capacity + 64;
    double *values = realloc(grid->values, p->capacity * sizeof *values);
    grid->values = values ? values : grid->values;
    return values || FAIL(p->error, "out of memory");
}

static bool add_number(parser *p, double value) {
    logits_grid *grid = &p->grid;
    const bracket *inside = &p->open[p->nesting];
    bool after_semicolon = p->row.separator_count > 0 && p->row.separator == ';';
    if (grid->count == 0)
        grid->depth = inside->depth;
    if (inside->depth != grid->depth)
        return FAIL_AT(p, p->at, "this number and the first are at different depths of brackets");
    bool after_empty_cell = p->row.separator_count > (p->row.size > 0);
    if (after_empty_cell && !add_label(p, 0, p->row.size == 0))
        return false;
    if (p->row.size > 1 && after_semicolon != p->row.has_semicolons)
        return FAIL_AT(p, p->at,
                       "semicolons are mixed with other separators; give each row a line");
    bool is_column = grid->length == 1 && grid->depth == 0; /* which becomes one row */
    if ((is_column ? grid->count : p->row.size) > TOKPICK_MAX_VOCAB)
        return FAIL_AT(p, p->at, "the row is past the limit of %d logits", TOKPICK_MAX_VOCAB);
    if (!make_room(p))
        return false;
    grid->has_fractions |= value > floor(value);
    grid->largest = fmax(grid->largest, isfinite(value) ? fabs(value) : 0);
    grid->values[grid->count++] = inside->negates ? -value : value;
    if (p->row.size++ == 0)
        p->row.first = p->at;
    p->row.has_semicolons = after_semicolon;
    p->row.separator_count = 0;
    return true;
}

/* A number in any spelling, or else a label. */
static bool read_cell(parser *p, const char *word, size_t length) {
    char *end;
    errno = 0;
    double value = strtod(word, &end);
    if (*word == '{')
        return FAIL(p->error,
                    "a JSON object" CONVERT_WITH(
                        ", json", "np.array(json.load(open(sys.argv[1], 'rb'))['logits'], float)"));
    if (end == word + length && errno == ERANGE && isinf(value))
        return FAIL_AT(p, word, "'%s' is too large for float64", logits_quote(word, length).text);
    if (end == word + length)
        return add_number(p, value);
    if (is_named(word, length, "inf \u221e "))
        return add_number(p, *word == '-' ? -INFINITY : INFINITY);
    if (is_named(word, length, "... \u2026 "))
        return FAIL_AT(p, word, "'...' stands for logits that were not printed; use numpy.save");
    p->row.words++;
    p->row.r_names += strchr("VXvx", *word) && strtoul(word + 1, &end, 10) == p->row.words &&
                      end == word + length;
    bool is_missing = is_named(word, length, "NA N/A n/a None null NULL ");
    return add_label(p, length, isalpha((unsigned char)*word) && !is_missing);
}

static bool open_bracket(parser *p, bool is_call, bool negates) {
    const bracket *outer = &p->open[p->nesting];
    if (p->nesting == MAX_NESTING)
        return FAIL_AT(p, p->at, "brackets are nested more than %d deep", MAX_NESTING);
    p->open[++p->nesting] = (bracket){p->at++, is_call, negates != outer->negates,
                                      outer->depth + !is_call, p->grid.count};
    if (!is_call)
        p->row.separator_count = 0;
    return true;
}

static bool close_bracket(parser *p) {
    bracket opened = p->open[p->nesting];
    if (p->nesting == 0 || *opened.at != (*p->at == ']' ? '[' : '('))
        return FAIL_AT(p, p->at, "this '%c' closes nothing", *p->at);
    if (opened.count_before == p->grid.count)
        return FAIL_AT(p, opened.at, "these brackets hold no numbers");
    p->nesting--;
    p->at++;
    return opened.is_call || end_row(p);
}

/* A cell, or a piece of the Python around the numbers. */
static bool read_word(parser *p) {
    const char *word = p->at;
    size_t length = 1 + strcspn(word + 1, " \t\n,;:[]()=");
    while (length > 1 && strchr("'\"", word[length - 1])) /* a quote inside, as in 1'000, stays */
        length--;
    const char *next = word + length + strspn(word + length, " ");
    bool is_assigned = *next == '=' && isalpha((unsigned char)*word);
    if (*next == '(' &&
        is_named(word, length, "array Array tensor Tensor float float16 float32 float64 ")) {
        p->at = next;
        return open_bracket(p, true, *word == '-');
    }
    if (is_assigned && p->open[p->nesting].is_call) { /* dtype=float32, shape=(2, 3) */
        for (size_t depth = 0; *p->at && (depth > 0 || *p->at != ')'); p->at++)
            depth += (*p->at == '(') - (*p->at == ')');
        return true;
    }
    bool names_all = is_assigned && p->nesting == 0 && p->grid.count == 0; /* logits = [...] */
    if (!names_all && !read_cell(p, word, length))
        return false;
    p->at = names_all ? next + 1 : word + length;
    return true;
}

static bool read_newline(parser *p, bool commas_join_lines) {
    p->at++;
    if (strncmp(p->at, "\"\"\n", 3) == 0) /* a missing value, in pandas' column */
        return add_label(p, 2, false);
    bool ends_in_comma = p->row.size > 0 && p->row.separator == ',' && p->row.separator_count == 1;
    return p->nesting > 0 || (commas_join_lines && ends_in_comma) || end_row(p);
}

static bool read_next(parser *p, bool commas_join_lines) {
    char c = *p->at;
    if (strchr("[(", c))
        return open_bracket(p, false, false);
    if (strchr("])", c))
        return close_bracket(p);
    if (c == '\n')
        return read_newline(p, commas_join_lines);
    if (!strchr(",;:\t \"'", c))
        return read_word(p);
    if (c == ':') /* "7: 1.5" says what the header ",0" says of "7,1.5" */
        p->grid.header_lines = p->grid.header_ids = 1;
    if (strchr(",;:\t", c)) {
        p->row.separator = c;
        p->row.separator_count++;
    }
    p->at++;
    return true;
}

static bool read_rows(parser *p) {
    /* A spreadsheet's export may end every line in a comma. Otherwise it continues the row. */
    const char *last_comma = strrchr(p->text, ',');
    bool commas_join_lines = last_comma && last_comma[1 + strspn(last_comma + 1, " \n")];
    for (p->at = p->text; *p->at;)
        if (!read_next(p, commas_join_lines))
            return false;
    const char *at = p->open[p->nesting].at;
    if (at)
        return FAIL_AT(p, at, "this '%c' is never closed; the text may be truncated", *at);
    return end_row(p) && (p->grid.length > 0 || FAIL(p->error, "there are no numbers in it"));
}

bool logits_parse_text(const char *bytes, size_t size, logits_labels labels, logits_table *table,
                       logits_error *error) {
    parser p = {.error = error};
    bool ok = logits_plain_text(bytes, size, &p.text, error) && read_rows(&p) &&
              logits_drop_labels(&p.grid, labels, table, error);
    if (!ok)
        free(p.grid.values);
    free(p.text);
    return ok;
}
