/* From the bytes of a text file to characters that each have one meaning. */
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "reader.h"

#define DIGITS "0123456789"
#define BETWEEN_RUNS " \t\n;[]()\"'"

/* What editors, shells and web pages do to pasted numbers. */
static const char *const replacements[][2] = {
    {"\r\n", "\n"},  {"\r", "\n"},    {"\f", " "},      {"\x1a", " "},    {"\ufeff", ""},
    {"\u00a0", " "}, {"\u2003", " "}, {"\u200b", " "},  {"\u3000", " "},  {"\uff0c", ","},
    {"\u2212", "-"}, {"\u2013", "-"}, {"\u201c", "\""}, {"\u201d", "\""}, {"\u2018", "'"},
    {"\u2019", "'"}, {NULL, NULL}};

static void simplify(char *text) {
    char *to = text;
    for (const char *from = text; *from;) {
        size_t r = 0;
        bool ordinary = *from >= ' ' && *from <= '~';
        while (!ordinary && replacements[r][0] &&
               strncmp(from, replacements[r][0], strlen(replacements[r][0])) != 0)
            r++;
        /* The blank tells a comment from a spreadsheet's #N/A, which stands for a number. */
        if (from[0] == '#' && strchr(" \t\r\n", from[1])) {
            from += strcspn(from, "\r\n");
        } else if (ordinary || !replacements[r][0]) {
            *to++ = *from++;
        } else {
            from += strlen(replacements[r][0]);
            if (*replacements[r][1])
                *to++ = *replacements[r][1];
        }
    }
    *to = '\0';
}

/* Tabs separate cells if nothing else does, and one follows a cell. Otherwise they only indent. */
static void blank_indenting_tabs(char *text) {
    const char *c = text;
    do
        c += strspn(c, " \t\n");
    while (*(c += strcspn(c, "\t\n")) == '\n');
    bool separate = *c == '\t' && !strpbrk(text, ",;:=[(");
    while (!separate && (text = strchr(text, '\t')))
        *text = ' ';
}

/* Whether a run with one comma is a single number in some locale: 1,5 or 1,234.5 or 1.234,5. */
static bool may_be_one_number(const char *run, const char *comma) {
    const char *whole = run + strspn(run, "+-");
    const char *after_whole = whole + strspn(whole, DIGITS);
    if (*after_whole == '.' && strspn(after_whole + 1, DIGITS) == 3 && *whole != '0')
        after_whole += 4;
    size_t digits = strspn(comma + 1, DIGITS);
    bool point_follows = comma[1 + digits] == '.';
    bool point_precedes = memchr(run, '.', (size_t)(comma - run)) != NULL;
    return after_whole == comma && digits > 0 &&
           (!point_follows || (digits == 3 && !point_precedes));
}

/* "1,5" is two numbers or one and a half. It is taken as two only when the text settles it. */
static bool check_commas(const char *text, logits_error *error) {
    bool doubtful = false;
    for (const char *run = text, *end; *(run += strspn(run, "," BETWEEN_RUNS)); run = end) {
        end = run + strcspn(run, BETWEEN_RUNS);
        while (end[-1] == ',')
            end--;
        const char *comma = memchr(run, ',', (size_t)(end - run));
        bool whole_list = run > text && strchr("[(", run[-1]) && *end && strchr("])", *end);
        if (!comma || whole_list)
            continue;
        /* "2,1,0" and "1.5,2.5" show that this writer puts bare commas between numbers. */
        if (memchr(comma + 1, ',', (size_t)(end - comma - 1)) || !may_be_one_number(run, comma))
            return true;
        if (!doubtful)
            logits_report(error, text, run,
                          "the comma in '%s' is ambiguous; write a decimal comma as a point, and "
                          "a space after a comma between numbers",
                          logits_quote(run, (size_t)(end - run)).text);
        doubtful = true;
    }
    return !doubtful;
}

/* Returns the length of the UTF-8, or -1. */
static ptrdiff_t from_utf16(const char *bytes, size_t size, char *text, size_t room) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1)
        return -1;
    char *from = (char *)bytes, *to = text;
    size_t result = iconv(converter, &from, &size, &to, &room);
    iconv_close(converter);
    return result == (size_t)-1 ? -1 : to - text;
}

bool logits_plain_text(const char *bytes, size_t size, char **text, logits_error *error) {
    bool utf16 = size >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2));
    size_t room = utf16 ? size / 2 * 3 : size;
    if (!(*text = calloc(room + 1, 1)))
        return FAIL(error, "out of memory");
    ptrdiff_t length = utf16 ? from_utf16(bytes, size, *text, room) : (ptrdiff_t)size;
    if (!utf16)
        memcpy(*text, bytes, size);
    if ((ptrdiff_t)strlen(*text) != length)
        return FAIL(error, "neither .npy nor text (UTF-8, or UTF-16 with a byte-order "
                           "mark); for bare floats, give tokpick --raw float32");
    simplify(*text);
    blank_indenting_tabs(*text);
    return check_commas(*text, error);
}
