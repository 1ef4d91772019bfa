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

/* Whether `count` bytes begin a character, by the table of well-formed sequences in Unicode. */
static inline bool begins_character(const char *text, size_t count, size_t *whole) {
    static const char *const forms[] = {"\xc2\xdf\x80\xbf",
                                        "\xe0\xe0\xa0\xbf\x80\xbf",
                                        "\xe1\xec\x80\xbf\x80\xbf",
                                        "\xed\xed\x80\x9f\x80\xbf",
                                        "\xee\xef\x80\xbf\x80\xbf",
                                        "\xf0\xf0\x90\xbf\x80\xbf\x80\xbf",
                                        "\xf1\xf3\x80\xbf\x80\xbf\x80\xbf",
                                        "\xf4\xf4\x80\x8f\x80\xbf\x80\xbf"};
    for (size_t form = 0; form < sizeof forms / sizeof *forms; form++) {
        size_t i = 0;
        *whole = strlen(forms[form]) / 2;
        while (i < count && i < *whole && (uint8_t)text[i] >= (uint8_t)forms[form][2 * i] &&
               (uint8_t)text[i] <= (uint8_t)forms[form][2 * i + 1])
            i++;
        if (i == count)
            return true;
    }
    *whole = 1;
    return count == 1 && (uint8_t)*text < 0x80;
}

/* Whether `out` is the text from *shown up to `end`, with U+FFFD for what is broken, and without
 * a last character that is unfinished. Advances *shown. */
static inline bool shows(const char *text, size_t *shown, size_t end, const char *out,
                         size_t size) {
    while (*shown < end) {
        size_t count = 0, whole = 1, next_whole;
        while (*shown + count < end && begins_character(text + *shown, count + 1, &next_whole)) {
            count++;
            whole = next_whole;
        }
        if (count < whole && *shown + count == end)
            break;
        size_t length = count == whole ? count : 3;
        if (length > size ||
            memcmp(out, count == whole ? text + *shown : "\xef\xbf\xbd", length) != 0)
            return false;
        out += length;
        size -= length;
        *shown += count ? count : 1;
    }
    return size == 0;
}

/* How much of the text so far is safe to show, if no string has ended in it. */
static inline size_t naive_safe(const tokpick_stop_params *stop, const char *text, size_t end) {
    size_t safe = end;
    for (size_t i = 0; i < stop->string_count; i++)
        for (size_t length = 1; length < stop->string_lengths[i] && length <= end; length++)
            if (end - length < safe && memcmp(text + end - length, stop->strings[i], length) == 0)
                safe = end - length;
    return safe;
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
        size_t safe = match < 0 ? naive_safe(stop, text, end) : end - cut;
        tokpick_stop_reason reason;
        agrees = !tokpick_stopper_push(stopper, 0, text + at, chunk, &out, &size, &reason) &&
                 reason == (match < 0 ? TOKPICK_STOP_NONE : TOKPICK_STOP_STRING) &&
                 tokpick_stopper_match(stopper) == match && shows(text, &shown, safe, out, size);
        agrees = agrees && (rng_below(random, 16) > 0 || survives_saving(&stopper));
        at += chunk;
    }
    agrees = agrees && !tokpick_stopper_flush(stopper, &out, &size) &&
             shows(text, &shown, match < 0 ? length : shown, out, size);
    tokpick_stopper_destroy(stopper);
    return agrees;
}

#endif
