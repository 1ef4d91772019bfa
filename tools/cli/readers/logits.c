/* Reads a file, and tells its format. */
#define _POSIX_C_SOURCE 200809L

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "reader.h"

#define NPY_MAGIC "\x93NUMPY"

static bool has_at(const char *bytes, size_t size, size_t offset, const char *magic) {
    return size >= offset + strlen(magic) && memcmp(bytes + offset, magic, strlen(magic)) == 0;
}

/* What to do with a container that is not read here, or NULL. */
static const char *advice_for(const char *bytes, size_t size) {
    enum { ZIP_NAME_LENGTH_AT = 26, ZIP_NAME_AT = 30, SAFETENSORS_HEADER_AT = 8 };
    bool is_zip = size > ZIP_NAME_AT && has_at(bytes, size, 0, "PK\3\4");
    size_t name_end = is_zip ? ZIP_NAME_AT + (unsigned char)bytes[ZIP_NAME_LENGTH_AT] : 0;
    if (is_zip && has_at(bytes, size, name_end - strlen(".npy"), ".npy"))
        return "a .npz archive" CONVERT_WITH("", "[*np.load(sys.argv[1]).values()]");
    if ((is_zip && has_at(bytes, size, name_end - strlen(".pkl"), ".pkl")) ||
        has_at(bytes, size, 0, "\x80\x02\x8a\x0a"))
        return "a .pt file" CONVERT_WITH(
            ", torch", "torch.load(sys.argv[1], map_location='cpu').detach().float()");
    if (has_at(bytes, size, 0, "PK\3\4"))
        return "a zip archive; save a spreadsheet as CSV, and an array of a .npz with numpy.save";
    if (has_at(bytes, size, SAFETENSORS_HEADER_AT, "{") && bytes[SAFETENSORS_HEADER_AT - 1] == 0 &&
        bytes[SAFETENSORS_HEADER_AT - 2] == 0)
        return "a .safetensors file" CONVERT_WITH(
            ", safetensors.torch as st",
            "[t.float().numpy() for t in st.load_file(sys.argv[1]).values()]");
    return NULL;
}

static bool within_limit(uintmax_t size, logits_error *error) {
    return size <= MAX_FILE_BYTES ||
           FAIL(error, "larger than the limit of %d MiB; save fewer rows", MAX_FILE_MIB);
}

bool logits_parse(const void *bytes, size_t size, logits_labels labels, logits_table *table,
                  logits_error *error) {
    if (!within_limit(size, error))
        return false;
    if (has_at(bytes, size, 0, NPY_MAGIC))
        return labels ? FAIL(error, "--labels is for text, and this is .npy")
                      : logits_parse_npy(bytes, size, table, error);
    const char *advice = advice_for(bytes, size);
    return advice ? FAIL(error, "%s", advice)
                  : logits_parse_text(bytes, size, labels, table, error);
}

/* Stops one byte past the limit, since a pipe may never end. */
static bool read_all(FILE *file, char **bytes, size_t *size, logits_error *error) {
    for (size_t room = 1 << 16; !feof(file) && *size <= MAX_FILE_BYTES; room *= 2) {
        char *grown = realloc(*bytes, room + 1);
        if (!grown)
            return FAIL(error, "out of memory");
        *bytes = grown;
        *size += fread(*bytes + *size, 1, room + 1 - *size, file);
        if (ferror(file))
            return FAIL(error, "%s", strerror(errno));
    }
    return within_limit(*size, error);
}

/* The caller frees *bytes, even after a failure. */
static bool read_file(const char *path, char **bytes, size_t *size, logits_error *error) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (!file)
        return FAIL(error, "%s", strerror(errno));
    struct stat status;
    bool ok = within_limit(fstat(fileno(file), &status) == 0 ? status.st_size : 0, error) &&
              read_all(file, bytes, size, error);
    if (file != stdin)
        fclose(file);
    return ok;
}

static bool adopt_raw(char *bytes, size_t size, logits_type type, size_t length,
                      logits_table *table, logits_error *error) {
    size_t count = size / type;
    if (has_at(bytes, size, 0, NPY_MAGIC) || advice_for(bytes, size))
        return FAIL(error, "it begins with a header, so it is not raw");
    if (count == 0 || size % type != 0)
        return FAIL(error, "its %zu bytes are not values of %d bytes each", size, type);
    length = length ? length : count;
    if (count % length != 0)
        return FAIL(error, "its %zu values do not make rows of %zu", count, length);
    if (length > TOKPICK_MAX_VOCAB)
        return FAIL(error, "a row of %zu logits is past the limit of %d", length,
                    TOKPICK_MAX_VOCAB);
    *table = (logits_table){type, count / length, length, bytes};
    return true;
}

bool logits_read(const char *path, logits_hints hints, logits_table *table, logits_error *error) {
    char *bytes = NULL;
    size_t size = 0;
    bool ok = read_file(path, &bytes, &size, error) &&
              (hints.raw ? adopt_raw(bytes, size, hints.raw, hints.length, table, error)
                         : logits_parse(bytes ? bytes : "", size, hints.labels, table, error));
    if (!ok || !hints.raw)
        free(bytes);
    return ok;
}
