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

/* The length without a last character that is unfinished. */
static inline size_t whole_characters(const char *text, size_t length) {
    for (size_t back = 1; back <= 3 && back <= length; back++) {
        unsigned char lead = (unsigned char)text[length - back];
        size_t needed = lead >= 0xf5   ? 1
                        : lead >= 0xf0 ? 4
                        : lead >= 0xe0 ? 3
                        : lead >= 0xc2 ? 2
                                       : 1;
        if (lead >> 6 != 2)
            return needed > back ? length - back : length;
    }
    return length;
}

/* Where the shown text ends, if `shown` bytes are out when it stops at `end`. */
static inline size_t naive_last(const tokpick_stop_params *stop, const char *text, size_t shown,
                                size_t end) {
    return stop->hide_broken ? shown + whole_characters(text + shown, end - shown) : end;
}

/* How much of the text so far is safe to show, if no string has ended in it. */
static inline size_t naive_safe(const tokpick_stop_params *stop, const char *text, size_t end) {
    size_t safe = end;
    for (size_t i = 0; i < stop->string_count; i++)
        for (size_t length = 1; length < stop->string_lengths[i] && length <= end; length++)
            if (end - length < safe && memcmp(text + end - length, stop->strings[i], length) == 0)
                safe = end - length;
    return whole_characters(text, safe);
}

/* Replaces a stopper by what its saved bytes restore. */
static inline bool survives_saving(tokpick_stopper **stopper) {
    char bytes[2048];
    size_t length;
    if (tokpick_stopper_save(*stopper, bytes, sizeof bytes, &length))
        return false;
    tokpick_stopper_destroy(*stopper);
    return !tokpick_stopper_restore(bytes, length, stopper);
}

/* Pushes `text` in random chunks, with random options. True if every chunk releases just what it
 * should. */
static inline bool stopper_agrees(tokpick_stop_params *stop, const char *text, size_t length,
                                  rng *random) {
    stop->min_tokens = rng_below(random, 2) ? 0 : rng_below(random, 12);
    stop->show_string = (int32_t)rng_below(random, 2);
    stop->hide_broken = (int32_t)rng_below(random, 2);
    tokpick_stopper *stopper;
    if (tokpick_stopper_create(stop, &stopper))
        return false;
    bool agrees = true;
    size_t shown = 0, size;
    const char *out;
    int32_t match = -1;
    for (size_t at = 0, count = 1; agrees && match < 0 && at < length; count++) {
        size_t chunk = rng_below(random, 6), end = at;
        chunk = chunk < length - at ? chunk : length - at;
        for (; end < at + chunk && match < 0; end++)
            match = count > stop->min_tokens ? naive_match(stop, text, end + 1) : -1;
        size_t cut = match < 0 || stop->show_string ? 0 : stop->string_lengths[match];
        size_t safe =
            match < 0 ? naive_safe(stop, text, end) : naive_last(stop, text, shown, end - cut);
        tokpick_stop_reason reason;
        agrees = !tokpick_stopper_push(stopper, 0, text + at, chunk, &out, &size, &reason) &&
                 reason == (match < 0 ? TOKPICK_STOP_NONE : TOKPICK_STOP_STRING) &&
                 tokpick_stopper_match(stopper) == match && shown + size == safe &&
                 memcmp(out, text + shown, size) == 0;
        agrees = agrees && (rng_below(random, 16) > 0 || survives_saving(&stopper));
        shown = safe;
        at += chunk;
    }
    agrees = agrees && !tokpick_stopper_flush(stopper, &out, &size) &&
             size == (match < 0 ? naive_last(stop, text, shown, length) - shown : 0) &&
             memcmp(out, text + shown, size) == 0;
    tokpick_stopper_destroy(stopper);
    return agrees;
}

#endif
