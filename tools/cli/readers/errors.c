/* The wording of a refusal: its place in the file, and what stands there. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "reader.h"

logits_excerpt logits_quote(const char *bytes, size_t length) {
    logits_excerpt excerpt = {""};
    size_t used = 0, i = 0;
    for (; i < length && used + sizeof "\\xff..." <= sizeof excerpt.text; i++) {
        unsigned char c = (unsigned char)bytes[i];
        used += (size_t)sprintf(excerpt.text + used, c >= ' ' && c <= '~' ? "%c" : "\\x%02x", c);
    }
    if (i < length)
        memcpy(excerpt.text + used, "...", sizeof "...");
    return excerpt;
}

void logits_report(logits_error *error, const char *text, const char *at, const char *format, ...) {
    size_t line = 1, column = 1;
    for (const char *c = text; c != at; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + ((*c & 0xc0) != 0x80);
    }
    int used = text ? sprintf(error->message, "line %zu, column %zu: ", line, column) : 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message + used, sizeof error->message - (size_t)used, format, arguments);
    va_end(arguments);
}
