/* The readers of logits: either a sound table, or one printable line. With FUZZ_NPY, the input is
 * also tried as a header line and values, behind the rest of the framing. */
#undef NDEBUG /* the assertions are the test */
#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "logits.h"

static void check_reading(const void *bytes, size_t size) {
    logits_table table;
    logits_error error = {""};
    logits_labels labels = size % 2 ? LOGITS_LABELS_UNSAID : (logits_labels)(size / 2 % 4);
    if (!logits_parse(bytes, size, labels, &table, &error)) {
        assert(error.message[0]);
        for (const char *c = error.message; *c; c++)
            assert(!iscntrl((unsigned char)*c));
        return;
    }
    assert(table.row_count > 0 && table.length > 0);
    if (table.row_count * table.length > size) { /* only ids make a row longer than its text */
        assert(labels == LOGITS_LABELS_IDS);
        logits_free(&table);
        return;
    }
    float *row = malloc(table.length * sizeof *row);
    for (size_t r = 0; r < table.row_count; r++) {
        logits_narrow(&table, r, row);
        for (size_t id = 0; id < table.length; id++)
            assert(!isfinite(row[id]) == !isfinite(logits_value(&table, r, id)));
    }
    free(row);
    logits_free(&table);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_reading(data, size);
#ifdef FUZZ_NPY
    const uint8_t *newline = memchr(data, '\n', size);
    size_t header = newline ? (size_t)(newline + 1 - data) : size;
    const uint8_t framing[] = {0x93, 'N', 'U', 'M',           'P',
                               'Y',  1,   0,   header & 0xff, header >> 8 & 0xff};
    uint8_t *file = malloc(sizeof framing + size);
    memcpy(file, framing, sizeof framing);
    memcpy(file + sizeof framing, data, size);
    check_reading(file, sizeof framing + size);
    free(file);
#endif
    return 0;
}
