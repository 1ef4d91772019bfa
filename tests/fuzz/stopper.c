/* The stopper against a naive matcher. A byte of 0xff ends each stop string; the text follows. */
#include <stdlib.h>

#include "../decode/stop_reference.h"

enum { MOST_STRINGS = 6 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;
    rng random = {data[0]};
    const char *at = (const char *)data + 1, *end = (const char *)data + size,
               *strings[MOST_STRINGS], *mark;
    size_t lengths[MOST_STRINGS];
    tokpick_stop_params stop = {sizeof stop, .strings = strings, .string_lengths = lengths};
    while (stop.string_count < MOST_STRINGS && (mark = memchr(at, 0xff, (size_t)(end - at))) &&
           mark > at) {
        strings[stop.string_count] = at;
        lengths[stop.string_count++] = (size_t)(mark - at);
        at = mark + 1;
    }
    if (!stopper_agrees(&stop, at, (size_t)(end - at), &random))
        abort();
    return 0;
}
