/* The stopper against a naive matcher, for the property test and the fuzzer. */
#ifndef TOKPICK_TESTS_STOP_REFERENCE_H
#define TOKPICK_TESTS_STOP_REFERENCE_H

#include <stdbool.h>
#include <string.h>

#include "random.h"
#include "tokpick.h"

/* The longest string that ends at `end`, the first of equals; or -1. */
static inline int32_t naive_match(const tokpick_stop_params *stop, const char *text, size_t end) {
    int32_t best = -1;
    for (size_t i = 0; i < stop->string_count; i++) {
        size_t length = stop->string_lengths[i];
        if (length <= end && memcmp(text + end - length, stop->strings[i], length) == 0 &&
            (best < 0 || length > stop->string_lengths[best]))
            best = (int32_t)i;
    }
    return best;
}

/* How much of the text so far is safe to show, if no string has ended in it. */
static inline size_t naive_safe(const tokpick_stop_params *stop, const char *text, size_t end) {
    size_t safe = end;
    for (size_t i = 0; i < stop->string_count; i++)
        for (size_t length = 1; length < stop->string_lengths[i] && length <= end; length++)
            if (end - length < safe && memcmp(text + end - length, stop->strings[i], length) == 0)
                safe = end - length;
    for (size_t back = 1; back <= 3 && back <= safe; back++) {
        unsigned char lead = (unsigned char)text[safe - back];
        size_t needed = lead >= 0xf5   ? 1
                        : lead >= 0xf0 ? 4
                        : lead >= 0xe0 ? 3
                        : lead >= 0xc2 ? 2
                                       : 1;
        if (lead >> 6 != 2)
            return needed > back ? safe - back : safe;
    }
    return safe;
}

/* Pushes `text` in random chunks. True if every chunk releases just what it should. */
static inline bool stopper_agrees(const tokpick_stop_params *stop, const char *text, size_t length,
                                  rng *random) {
    tokpick_stopper *stopper;
    if (tokpick_stopper_create(stop, &stopper))
        return false;
    bool agrees = true;
    size_t shown = 0, size;
    const char *out;
    int32_t match = -1;
    for (size_t at = 0; agrees && match < 0 && at < length;) {
        size_t chunk = rng_below(random, 6), end = at;
        chunk = chunk < length - at ? chunk : length - at;
        while (end < at + chunk && match < 0)
            match = naive_match(stop, text, ++end);
        size_t safe = match < 0 ? naive_safe(stop, text, end) : end - stop->string_lengths[match];
        tokpick_stop_reason reason;
        agrees = !tokpick_stopper_push(stopper, 0, text + at, chunk, &out, &size, &reason) &&
                 reason == (match < 0 ? TOKPICK_STOP_NONE : TOKPICK_STOP_STRING) &&
                 tokpick_stopper_match(stopper) == match && shown + size == safe &&
                 memcmp(out, text + shown, size) == 0;
        shown = safe;
        at += chunk;
    }
    agrees = agrees && !tokpick_stopper_flush(stopper, &out, &size) &&
             size == (match < 0 ? length - shown : 0) && memcmp(out, text + shown, size) == 0;
    tokpick_stopper_destroy(stopper);
    return agrees;
}

#endif
