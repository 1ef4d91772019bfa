/* A .npy file has a magic string, the version, the header's length, the header (a Python dict of
 * descr, fortran_order and shape), then the values. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "reader.h"

enum { VERSION_AT = 6, LENGTH_AT = 8, MAX_HEADER_BYTES = 10000, MAX_AXES = 64 };

typedef struct layout {
    logits_type type;
    bool swapped, fortran_order;
    size_t axes[MAX_AXES], axis_count; /* without the axes of size 1, which change no order */
    size_t length;                     /* of the last axis */
    double count;                      /* of values; a double, so that no shape can overflow it */
} layout;

static const char *skip(const char *text, const char *characters) {
    return text + strspn(text, characters);
}

static const char *value_of(const char *header, const char *key) {
    const char *found = strstr(header, key);
    return found ? skip(found + strlen(key), "'\": ") : "";
}

static bool read_type(const char *descr, layout *array, logits_error *error) {
    size_t length = strcspn(descr, "'\"");
    const char *code = descr + (strchr("<>=|", descr[0]) != NULL); /* after any byte order */
    if (descr + length != code + 2 || code[0] != 'f' || !strchr("248", code[1]))
        return FAIL(error,
                    "its dtype is '%s', not float16, float32 or float64; convert it with "
                    "astype('float32')",
                    descr[0] == '[' ? "structured" : logits_quote(descr, length).text);
    const uint16_t one = 1;
    bool little_endian = *(const unsigned char *)&one;
    array->swapped = descr[0] == (little_endian ? '>' : '<');
    array->type = (logits_type)(code[1] - '0');
    return true;
}

static bool read_shape(const char *text, layout *array, logits_error *error) {
    array->count = 1;
    text = skip(text, "( ");
    while (isdigit((unsigned char)*text) && array->axis_count < MAX_AXES) {
        char *end;
        unsigned long long size = strtoull(text, &end, 10);
        if (size == 0)
            return FAIL(error, "the array is empty");
        array->length = size < SIZE_MAX ? (size_t)size : SIZE_MAX;
        array->count *= (double)size;
        if (size > 1)
            array->axes[array->axis_count++] = array->length;
        text = skip(end, "L, "); /* Python 2 wrote 3L */
    }
    if (*text != ')')
        return FAIL(error, "the shape in the .npy header is damaged");
    if (array->length == 0)
        return FAIL(error, "the array is a single number, not a row");
    if (array->length > TOKPICK_MAX_VOCAB)
        return FAIL(error, "its rows of %zu logits are past the limit of %d", array->length,
                    TOKPICK_MAX_VOCAB);
    return true;
}

static bool read_header(const char *header, layout *array, logits_error *error) {
    const char *descr = value_of(header, "descr");
    const char *order = value_of(header, "fortran_order");
    const char *shape = value_of(header, "shape");
    array->fortran_order = strncmp(order, "True", 4) == 0;
    if (!*descr || *shape != '(' || !(array->fortran_order || strncmp(order, "False", 5) == 0))
        return FAIL(error, "the .npy header is damaged: it needs descr, fortran_order and "
                           "shape");
    return read_type(descr, array, error) && read_shape(shape, array, error);
}

/* Copies the header into a string, and gives the offset of the values. */
static bool find_header(const char *bytes, size_t size, char *header, size_t *end,
                        logits_error *error) {
    const unsigned char *raw = (const unsigned char *)bytes;
    int version = size > VERSION_AT ? raw[VERSION_AT] : 1;
    if (version < 1 || version > 3)
        return FAIL(error, ".npy version %d is unknown; 1 to 3 can be read", version);
    size_t begin = LENGTH_AT + (version == 1 ? 2 : 4), length = 0;
    for (size_t i = begin; size >= begin && i > LENGTH_AT; i--)
        length = length << 8 | raw[i - 1];
    if (length > MAX_HEADER_BYTES)
        return FAIL(error, "the .npy header is damaged: it claims %zu bytes", length);
    *end = begin + length;
    if (size < *end)
        return FAIL(error, "truncated: it ends at byte %zu, inside the .npy header", size);
    memcpy(header, bytes + begin, length);
    header[length] = '\0';
    return true;
}

/* The place of a value in Fortran order, where the first axis moves fastest, from that in C's. */
static size_t fortran_index(size_t c_index, const layout *array) {
    size_t index = 0;
    for (size_t a = array->axis_count; a-- > 0; c_index /= array->axes[a])
        index = index * array->axes[a] + c_index % array->axes[a];
    return index;
}

/* Copies the values into C order, and into this machine's byte order. */
static void rearrange(const char *from, char *to, size_t count, const layout *array) {
    size_t size = array->type;
    for (size_t i = 0; i < count; i++) {
        const char *value = from + size * (array->fortran_order ? fortran_index(i, array) : i);
        for (size_t byte = 0; byte < size; byte++)
            *to++ = value[array->swapped ? size - 1 - byte : byte];
    }
}

bool logits_parse_npy(const char *bytes, size_t size, logits_table *table, logits_error *error) {
    char header[MAX_HEADER_BYTES + 1];
    size_t offset;
    layout array = {0};
    if (!find_header(bytes, size, header, &offset, error) || !read_header(header, &array, error))
        return false;

    double end = (double)offset + array.count * array.type;
    if ((double)size < end)
        return FAIL(error, "truncated: it ends at byte %zu of %.15g", size, end);
    if ((double)size > end)
        return FAIL(error, "the array ends at byte %.0f of %zu; save one array in a file", end,
                    size);

    size_t count = (size_t)array.count;
    char *values = malloc(size - offset);
    if (!values)
        return FAIL(error, "out of memory");
    if (array.fortran_order || array.swapped)
        rearrange(bytes + offset, values, count, &array);
    else
        memcpy(values, bytes + offset, size - offset);
    *table = (logits_table){array.type, count / array.length, array.length, values};
    return true;
}
