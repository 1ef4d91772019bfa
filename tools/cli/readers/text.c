/* Numbers as people type them and as Python, JSON, numpy and torch print them. Each innermost list
 * is a row, and outside lists each line is. */
#include "text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "labels.h"
#include "plain_text.h"
#include "tokpick.h"

enum { MAX_NESTING = 16 };

typedef struct bracket {
    const char *at;
    bool is_call;               /* "tensor(" wraps values, and makes no row of them */
    bool negates;               /* as -float('inf') does */
    size_t depth, count_before; /* of lists; of numbers */
} bracket;

typedef struct parser {
    char *text;
    const char *at;
    logits_error *error;
    logits_grid grid;
    size_t capacity;
    bracket open[1 + MAX_NESTING]; /* after one that stands for the whole text */
    size_t nesting;

    const char *row_at, *label; /* the row's first number; its first word or empty cell */
    size_t row_size, label_length, label_cells;
    size_t separator_count; /* since the latest number */
    char separator;
    bool row_has_semicolons, first_has_point;
} parser;

#define FAIL_AT(p, at, ...) LOGITS_FAIL_AT((p)->error, (p)->text, at, __VA_ARGS__)

/* Whether a word, after any sign and Python module, is in `names`. A space ends each name. */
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
    return FAIL_AT(p, p->label,
                   p->label_length ? "'%s' is not a number" : "a number is missing before this one",
                   logits_quote(p->label, p->label_length).text);
}

/* Above the first row, a name or an empty corner may belong to a header, which end_row decides. */
static bool add_label(parser *p, size_t length, bool suits_header) {
    if (!p->label) {
        p->label = p->at;
        p->label_length = length;
    }
    p->label_cells = p->separator_count + 1;
    return (suits_header && p->grid.length == 0 && p->nesting == 0) || refuse_label(p);
}

static bool end_row(parser *p) {
    logits_grid *grid = &p->grid;
    if (p->label) {
        if (!logits_count_up(grid->values, p->row_size, 1))
            return refuse_label(p);
        *grid = (logits_grid){grid->values, grid->is_bare, .header_lines = grid->header_lines + 1,
                              .header_cells = p->label_cells, .header_ids = p->row_size};
    } else if (grid->length == 0) {
        grid->length = p->row_size;
    } else if (p->row_size != 0 && p->row_size != grid->length) {
        return FAIL_AT(p, p->row_at, "this row's length is %zu, but the first row's is %zu%s",
                       p->row_size, grid->length,
                       grid->depth ? "" : "; if the lines are one row, put [ ] around them");
    }
    p->row_size = p->separator_count = 0;
    p->label = NULL;
    return true;
}

static bool make_room(parser *p) {
    logits_grid *grid = &p->grid;
    if (grid->count < p->capacity)
        return true;
    p->capacity = 2 * p->capacity + 64;
    double *values = realloc(grid->values, p->capacity * sizeof *values);
    grid->values = values ? values : grid->values;
    bool *is_bare = realloc(grid->is_bare, p->capacity * sizeof *is_bare);
    grid->is_bare = is_bare ? is_bare : grid->is_bare;
    return (values && is_bare) || LOGITS_FAIL(p->error, "out of memory");
}

/* The number is written in the `length` bytes at p->at. */
static bool add_number(parser *p, double value, size_t length) {
    logits_grid *grid = &p->grid;
    bool has_point = memchr(p->at, '.', length) && isfinite(value);
    const bracket *inside = &p->open[p->nesting];
    bool after_semicolon = p->separator_count > 0 && p->separator == ';';
    if (grid->count == 0) {
        grid->depth = inside->depth;
        p->first_has_point = has_point;
    }
    if (inside->depth != grid->depth)
        return FAIL_AT(p, p->at, "this number and the first are at different depths of brackets");
    if (p->separator_count > (p->row_size > 0) && !add_label(p, 0, p->row_size == 0))
        return false;
    if (p->row_size > 1 && after_semicolon != p->row_has_semicolons)
        return FAIL_AT(p, p->at,
                       "semicolons are mixed with other separators; give each row a line");
    if ((grid->length == 1 && grid->depth == 0 ? grid->count : p->row_size) > TOKPICK_MAX_VOCAB)
        return FAIL_AT(p, p->at, "the row is past the limit of %d logits", TOKPICK_MAX_VOCAB);
    if (!make_room(p))
        return false;
    grid->is_bare[grid->count] = strspn(p->at, "0123456789") >= length;
    grid->has_fractions |= value > floor(value) || (has_point && !p->first_has_point);
    grid->values[grid->count++] = inside->negates ? -value : value;
    if (p->row_size++ == 0)
        p->row_at = p->at;
    p->row_has_semicolons = after_semicolon;
    p->separator_count = 0;
    return true;
}

static bool read_cell(parser *p, const char *word, size_t length) {
    char *end;
    errno = 0;
    double value = strtod(word, &end);
    if (*word == '{')
        return LOGITS_FAIL(
            p->error,
            "a JSON object" LOGITS_CONVERT_WITH(
                ", json", "np.array(json.load(open(sys.argv[1], 'rb'))['logits'], float)"));
    if (end == word + length && errno == ERANGE && isinf(value))
        return FAIL_AT(p, word, "'%s' is too large for float64", logits_quote(word, length).text);
    if (end == word + length)
        return add_number(p, value, length);
    if (is_named(word, length, "inf \u221e "))
        return add_number(p, *word == '-' ? -INFINITY : INFINITY, length);
    if (is_named(word, length, "... \u2026 "))
        return FAIL_AT(p, word, "'...' stands for logits that were not printed; use numpy.save");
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
        p->separator_count = 0;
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
    } else if (is_assigned && p->nesting == 0 && p->grid.count == 0) { /* logits = [...] */
        p->at = next + 1;
    } else if (read_cell(p, word, length)) {
        p->at += length;
    }
    return p->at > word;
}

static bool read_next(parser *p, bool commas_join_lines) {
    char c = *p->at;
    if (strchr("[(", c))
        return open_bracket(p, false, false);
    if (strchr("])", c))
        return close_bracket(p);
    if (!strchr(",;:\t\n \"'", c))
        return read_word(p);
    p->at++;
    if (c == '\n' && strncmp(p->at, "\"\"\n", 3) == 0) /* a missing value, in pandas' column */
        return add_label(p, 2, false);
    if (c == ':') /* "7: 1.5" says what the header ",0" says of "7,1.5" */
        p->grid.header_lines = p->grid.header_ids = 1;
    if (strchr(",;:\t", c)) {
        p->separator = c;
        p->separator_count++;
    }
    bool joined = commas_join_lines && p->separator == ',' && p->separator_count == 1;
    return c != '\n' || p->nesting > 0 || (joined && p->row_size > 0) || end_row(p);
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
    return end_row(p) &&
           (p->grid.length > 0 || LOGITS_FAIL(p->error, "there are no numbers in it"));
}

bool logits_parse_text(const char *bytes, size_t size, logits_labels labels, logits_table *table,
                       logits_error *error) {
    parser p = {.error = error};
    bool ok = logits_plain_text(bytes, size, &p.text, error) && read_rows(&p) &&
              logits_drop_labels(p.grid, labels, table, error);
    if (!ok)
        free(p.grid.values);
    free(p.grid.is_bare);
    free(p.text);
    return ok;
}
