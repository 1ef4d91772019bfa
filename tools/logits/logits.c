#define _POSIX_C_SOURCE 200809L

#include "formats.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_FILE_BYTES ((size_t)LOGITS_MAX_FILE_MIB << 20)

void logits_report(logits_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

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

static bool starts_with(const char *bytes, size_t size, const char *magic) {
    return size >= strlen(magic) && memcmp(bytes, magic, strlen(magic)) == 0;
}

static bool within_limit(uintmax_t size, logits_error *error) {
    return size <= MAX_FILE_BYTES ||
           LOGITS_FAIL(error, "larger than the limit of %d MiB; save fewer rows",
                       LOGITS_MAX_FILE_MIB);
}

bool logits_parse(const void *bytes, size_t size, logits_table *table, logits_error *error) {
    if (!within_limit(size, error))
        return false;
    if (starts_with(bytes, size, NPY_MAGIC))
        return logits_parse_npy(bytes, size, table, error);
    if (starts_with(bytes, size, "PK\3\4"))
        return LOGITS_FAIL(error, "a zip archive, such as .npz or .pt; save the array alone with "
                                  "numpy.save");
    return logits_parse_text(bytes, size, table, error);
}

/* Stops one byte past the limit, since a pipe may never end. */
static bool read_all(FILE *file, char **bytes, size_t *size, logits_error *error) {
    for (size_t room = 1 << 16; !feof(file) && *size <= MAX_FILE_BYTES; room *= 2) {
        char *grown = realloc(*bytes, room + 1);
        if (!grown)
            return LOGITS_FAIL(error, "out of memory");
        *bytes = grown;
        *size += fread(*bytes + *size, 1, room + 1 - *size, file);
        if (ferror(file))
            return LOGITS_FAIL(error, "%s", strerror(errno));
    }
    return true;
}

bool logits_read(const char *path, logits_table *table, logits_error *error) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (!file)
        return LOGITS_FAIL(error, "%s", strerror(errno));
    struct stat status;
    char *bytes = NULL;
    size_t size = 0;
    bool ok = within_limit(fstat(fileno(file), &status) == 0 ? status.st_size : 0, error) &&
              read_all(file, &bytes, &size, error) &&
              logits_parse(bytes ? bytes : "", size, table, error);
    free(bytes);
    if (file != stdin)
        fclose(file);
    return ok;
}

void logits_free(logits_table *table) {
    free(table->values);
    table->values = NULL;
}

static double widen_half(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                       : exponent == 0 ? fraction * 0x1p-24
                                       : (1024 + fraction) * 0x1p-25 * (1 << exponent);
    return bits >> 15 ? -magnitude : magnitude;
}

double logits_value(const logits_table *table, size_t row, size_t id) {
    size_t i = row * table->length + id;
    if (table->type == LOGITS_F16)
        return widen_half(((const uint16_t *)table->values)[i]);
    if (table->type == LOGITS_F32)
        return ((const float *)table->values)[i];
    return ((const double *)table->values)[i];
}

static float saturate(double value) {
    return (float)(fabs(value) > FLT_MAX ? copysign(FLT_MAX, value) : value);
}

double logits_shift(const logits_table *table, size_t row) {
    if (table->type != LOGITS_F64)
        return 0;
    double largest = -INFINITY;
    bool exact = true;
    for (size_t id = 0; id < table->length; id++) {
        double value = logits_value(table, row, id);
        if (isfinite(value)) {
            largest = fmax(largest, value);
            exact = exact && saturate(value) == value;
        }
    }
    return exact ? 0 : largest;
}

void logits_narrow(const logits_table *table, size_t row, double shift, float *out) {
    for (size_t id = 0; id < table->length; id++) {
        double value = logits_value(table, row, id);
        out[id] = isfinite(value) ? saturate(value - shift) : (float)value;
    }
}
