/* Numbers as people type them and as Python, JSON, numpy and torch print them. Each innermost list
 * is a row. Outside lists each line is a row, but a column of single numbers is one row. */
#include "formats.h"
#include "tokpick.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 16 };

typedef struct bracket {
    const char *at;
    bool is_call;        /* "tensor(" wraps values, and makes no row of them */
    bool negates;        /* as -float('inf') does */
    size_t count_before; /* of numbers */
} bracket;

typedef struct parser {
    const char *text, *at;
    logits_error *error;
    bool commas_join_lines; /* unless the last line ends in one too, as in a spreadsheet's export */

    bracket open[MAX_NESTING];
    size_t nesting, list_depth;
    size_t number_depth; /* the list_depth of every number */

    double *values;
    size_t count, capacity;
    size_t length; /* of the first row */

    const char *row_at;
    size_t row_size;
    bool row_has_semicolons;
    size_t separator_count; /* since the latest number */
    char separator;
} parser;

static void report_at(const parser *p, const char *at, const logits_error cause) {
    size_t line = 1, column = 1;
    for (const char *c = p->text; c < at; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + ((*c & 0xc0) != 0x80);
    }
    logits_report(p->error, "line %zu, column %zu: %s", line, column, cause.message);
}

#define FAIL_AT(p, at, ...)                                                                        \
    (logits_report((p)->error, __VA_ARGS__), report_at(p, at, *(p)->error), false)

static bool equals(const char *word, size_t length, const char *name) {
    return strlen(name) == length && memcmp(word, name, length) == 0;
}

/* Whether a Python name, after any sign and module, is one of `names`. */
static bool is_named(const char *word, size_t length, const char *const *names) {
    size_t begin = length;
    while (begin > 0 && !strchr(".+-", word[begin - 1]))
        begin--;
    size_t sign = *word == '-' || *word == '+';
    if (begin > sign && strspn(word + sign, "abcdefghijklmnopqrstuvwxyz.") < begin - sign)
        return false;
    while (*names && !equals(word + begin, length - begin, *names))
        names++;
    return *names != NULL;
}

static bool end_row(parser *p) {
    if (p->length == 0)
        p->length = p->row_size;
    if (p->row_size != 0 && p->row_size != p->length)
        return FAIL_AT(p, p->row_at, "this row's length is %zu, but the first row's is %zu%s",
                       p->row_size, p->length,
                       p->number_depth ? "" : "; if the lines are one row, put [ ] around them");
    p->row_size = p->separator_count = 0;
    return true;
}

static bool check_place_of_number(parser *p) {
    if (p->count == 0)
        p->number_depth = p->list_depth;
    if (p->list_depth != p->number_depth)
        return FAIL_AT(p, p->at, "this number and the first are at different depths of brackets");
    if (p->separator_count > (p->row_size > 0))
        return FAIL_AT(p, p->at, "a number is missing before this one");

    bool after_semicolon = p->separator_count > 0 && p->separator == ';';
    if (p->row_size == 1)
        p->row_has_semicolons = after_semicolon;
    if (p->row_size > 1 && after_semicolon != p->row_has_semicolons)
        return FAIL_AT(p, p->at,
                       "semicolons are mixed with other separators; give each row a line");

    bool is_column = p->list_depth == 0 && p->length == 1;
    if ((is_column ? p->count : p->row_size) == TOKPICK_MAX_VOCAB)
        return FAIL_AT(p, p->at, "the row is past the limit of %d logits", TOKPICK_MAX_VOCAB);
    return true;
}

static bool add_number(parser *p, double value) {
    if (!check_place_of_number(p))
        return false;
    if (p->count == p->capacity) {
        p->capacity = p->capacity * 2 + 64;
        double *grown = realloc(p->values, p->capacity * sizeof *grown);
        if (!grown)
            return LOGITS_FAIL(p->error, "out of memory");
        p->values = grown;
    }
    if (p->row_size++ == 0)
        p->row_at = p->at;
    p->separator_count = 0;
    p->values[p->count++] = p->nesting > 0 && p->open[p->nesting - 1].negates ? -value : value;
    return true;
}

static bool read_number(parser *p, size_t length) {
    static const char *const infinities[] = {"inf", "\u221e", NULL};
    const char *word = p->at;
    char *end;
    errno = 0;
    double value = strtod(word, &end);
    if (end == word + length && errno == ERANGE && isinf(value))
        return FAIL_AT(p, word, "'%s' is too large for float64", logits_quote(word, length).text);
    if (end == word + length)
        return add_number(p, value);
    if (is_named(word, length, infinities))
        return add_number(p, *word == '-' ? -INFINITY : INFINITY);
    if (equals(word, length, "...") || equals(word, length, "\u2026"))
        return FAIL_AT(p, word, "'...' stands for logits that were not printed; use numpy.save");
    return FAIL_AT(p, word, "'%s' is not a number", logits_quote(word, length).text);
}

static bool open_bracket(parser *p, bool is_call, bool negates) {
    if (p->nesting == MAX_NESTING)
        return FAIL_AT(p, p->at, "brackets are nested more than %d deep", MAX_NESTING);
    negates ^= p->nesting > 0 && p->open[p->nesting - 1].negates;
    p->open[p->nesting++] = (bracket){p->at++, is_call, negates, p->count};
    if (!is_call) {
        p->list_depth++;
        p->separator_count = 0;
    }
    return true;
}

static bool close_bracket(parser *p) {
    if (p->nesting == 0 || *p->open[p->nesting - 1].at != (*p->at == ']' ? '[' : '('))
        return FAIL_AT(p, p->at, "this '%c' closes nothing", *p->at);
    bracket opened = p->open[--p->nesting];
    if (opened.count_before == p->count)
        return FAIL_AT(p, opened.at, "these brackets hold no numbers");
    p->at++;
    p->list_depth -= !opened.is_call;
    return opened.is_call || end_row(p);
}

/* Moves to the end of a call, past the likes of "dtype=float32, shape=(2, 3)". */
static bool skip_keyword_arguments(parser *p) {
    for (size_t depth = 0; *p->at && (depth > 0 || *p->at != ')'); p->at++)
        depth += (*p->at == '(') - (*p->at == ')');
    return true;
}

/* A quote between two characters, as in 1'000, is part of its word. */
static size_t word_length(const char *word) {
    size_t length = 1 + strcspn(word + 1, " \n,;[]()=");
    while (length > 1 && strchr("'\"", word[length - 1]))
        length--;
    return length;
}

static bool read_word(parser *p) {
    static const char *const wrappers[] = {"array",   "Array",   "tensor",  "Tensor", "float",
                                           "float16", "float32", "float64", NULL};
    const char *word = p->at;
    size_t length = word_length(word);
    const char *next = word + length + strspn(word + length, " ");
    if (*next == '(' && is_named(word, length, wrappers)) {
        p->at = next;
        return open_bracket(p, true, *word == '-');
    }
    bool is_assigned = *next == '=' && isalpha((unsigned char)*word);
    if (is_assigned && p->nesting > 0 && p->open[p->nesting - 1].is_call)
        return skip_keyword_arguments(p);
    if (is_assigned && p->nesting == 0 && p->count == 0) { /* logits = [...] */
        p->at = next + 1;
        return true;
    }
    bool ok = read_number(p, length);
    p->at += length;
    return ok;
}

static bool read_next(parser *p) {
    switch (*p->at) {
    case '[':
    case '(':
        return open_bracket(p, false, false);
    case ']':
    case ')':
        return close_bracket(p);
    case ',':
    case ';':
        p->separator = *p->at++;
        p->separator_count++;
        return true;
    case '\n': {
        p->at++;
        bool joined = p->commas_join_lines && p->separator == ',' && p->separator_count == 1;
        return p->nesting > 0 || (joined && p->row_size > 0) || end_row(p);
    }
    case ' ':
    case '"':
    case '\'':
        p->at++;
        return true;
    default:
        return read_word(p);
    }
}

static bool read_rows(parser *p) {
    size_t length;
    const char *doubtful = logits_doubtful_comma(p->text, &length);
    if (doubtful)
        return FAIL_AT(p, doubtful,
                       "the comma in '%s' is ambiguous; write a decimal comma as a point, and a "
                       "space after a comma between numbers",
                       logits_quote(doubtful, length).text);

    const char *last_comma = strrchr(p->text, ',');
    p->commas_join_lines = last_comma && last_comma[1 + strspn(last_comma + 1, " \n")];
    while (*p->at)
        if (!read_next(p))
            return false;
    if (p->nesting > 0) {
        const char *at = p->open[p->nesting - 1].at;
        return FAIL_AT(p, at, "this '%c' is never closed; the text may be truncated", *at);
    }
    return end_row(p) && (p->length > 0 || LOGITS_FAIL(p->error, "there are no numbers in it"));
}

bool logits_parse_text(const char *bytes, size_t size, logits_table *table, logits_error *error) {
    char *text = logits_plain_text(bytes, size, error);
    parser p = {.text = text, .at = text, .error = error};
    bool ok = text && read_rows(&p);
    if (ok) {
        size_t length = p.number_depth == 0 && p.length == 1 ? p.count : p.length;
        *table = (logits_table){LOGITS_F64, p.count / length, length, p.values};
    } else {
        free(p.values);
    }
    free(text);
    return ok;
}
