/* Undoes what editors, shells and web pages do to pasted numbers. */
#include "formats.h"

#include <iconv.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *fancy, *plain;
} replacements[] = {
    {"\r\n", "\n"},   {"\r", "\n"},     {"\t", " "},     {"\f", " "},
    {"\x1a", " "},                                                        /* DOS's end of file */
    {"\ufeff", ""},                                                       /* byte-order mark */
    {"\u00a0", " "},  {"\u2003", " "},  {"\u200b", " "}, {"\u3000", " "}, /* spaces */
    {"\u2212", "-"},  {"\u2013", "-"},                                    /* minus, en dash */
    {"\u201c", "\""}, {"\u201d", "\""}, {"\u2018", "'"}, {"\u2019", "'"},
    {"\uff0c", ","},
};

/* Appends the character at `from` to *to, and returns the next. */
static const char *copy_character(const char *from, char **to) {
    bool ordinary = *from >= ' ' && *from <= '~';
    for (size_t r = 0; !ordinary && r < sizeof replacements / sizeof *replacements; r++) {
        size_t length = strlen(replacements[r].fancy);
        if (strncmp(from, replacements[r].fancy, length) == 0) {
            if (*replacements[r].plain)
                *(*to)++ = *replacements[r].plain;
            return from + length;
        }
    }
    *(*to)++ = *from;
    return from + 1;
}

/* The blank tells a comment from a spreadsheet's #N/A or ####, which stands in a number's place. */
static bool starts_comment(const char *at) { return at[0] == '#' && strchr(" \t\r\n", at[1]); }

static void simplify(char *text) {
    for (const char *from = text; *from;)
        from = starts_comment(from) ? from + strcspn(from, "\r\n") : copy_character(from, &text);
    *text = '\0';
}

/* Returns the length of the UTF-8, or -1. */
static ptrdiff_t from_utf16(const char *bytes, size_t size, char *text, size_t room) {
    iconv_t converter = iconv_open("UTF-8", bytes[0] == '\xff' ? "UTF-16LE" : "UTF-16BE");
    if (converter == (iconv_t)-1)
        return -1;
    char *from = (char *)bytes, *to = text;
    size_t result = iconv(converter, &from, &size, &to, &room);
    iconv_close(converter);
    return result == (size_t)-1 ? -1 : to - text;
}

char *logits_plain_text(const char *bytes, size_t size, logits_error *error) {
    bool utf16 = size >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2));
    size_t room = utf16 ? size / 2 * 3 : size;
    char *text = malloc(room + 1);
    if (!text) {
        logits_report(error, "out of memory");
        return NULL;
    }
    ptrdiff_t length = (ptrdiff_t)size;
    if (utf16)
        length = from_utf16(bytes, size, text, room);
    else
        memcpy(text, bytes, size);
    if (length < 0 || memchr(text, '\0', (size_t)length)) {
        logits_report(error, "neither .npy nor text (UTF-8, or UTF-16 with a byte-order mark)");
        free(text);
        return NULL;
    }
    text[length] = '\0';
    simplify(text);
    return text;
}
