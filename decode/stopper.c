/* Stop conditions: when generation ends, and which of its text is safe to show until then. */
#include "decode/stopper.h"

#include "dispatch/guard.h"

/* ---- Text --------------------------------------------------------------------------------- */

/* How many of the first `left` bytes can begin one UTF-8 character, of the *needed that it has.
 * The second byte's range rules out overlong forms, surrogates and what is past U+10FFFF. */
static size_t utf8_prefix(const unsigned char *bytes, size_t left, size_t *needed) {
    unsigned lead = bytes[0];
    *needed = lead < 0xC2 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    if ((lead >= 0x80 && lead < 0xC2) || lead > 0xF4)
        return 0;
    unsigned lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    unsigned highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    size_t count = 1;
    for (; count < tp_min_size(*needed, left) && bytes[count] >= lowest && bytes[count] <= highest;
         count++) {
        lowest = 0x80;
        highest = 0xBF;
    }
    return count;
}

/* Copies whole characters, and U+FFFD for each longest run that began one or cannot, as Python's
 * and the web's decoders do. Returns how many bytes it took: all but an unfinished character. */
static size_t copy_valid_utf8(const char *bytes, size_t length, char *text, size_t *text_length) {
    size_t taken = 0;
    while (taken < length) {
        if ((unsigned char)bytes[taken] < 0x80) {
            text[(*text_length)++] = bytes[taken++];
            continue;
        }
        size_t needed,
            count = utf8_prefix((const unsigned char *)bytes + taken, length - taken, &needed);
        if (count < needed && taken + count == length)
            break;
        size_t size = count == needed ? count : TP_REPLACEMENT_BYTES;
        memcpy(text + *text_length, count == needed ? bytes + taken : TP_REPLACEMENT, size);
        *text_length += size;
        taken += tp_max_size(count, 1);
    }
    return taken;
}

/* Held bytes move to the front only once as many have been shown. That keeps the copying linear
 * under a long stop string, and leaves `end` below twice what can be held. */
static void reclaim_shown_bytes(tokpick_stopper *stopper) {
    size_t held = stopper->end - stopper->shown;
    if (stopper->shown < held)
        return;
    memcpy(stopper->buffer, stopper->buffer + stopper->shown, held);
    stopper->shown = 0;
    stopper->end = held;
}

/* Appends bytes up to the first stop string, and cuts that off unless it is to be shown. True if
 * there was one. */
static bool append_until_stop(tokpick_stopper *stopper, const char *bytes, size_t length) {
    const tp_matcher *matcher = &stopper->matcher;
    reclaim_shown_bytes(stopper);
    for (size_t i = 0; i < length; i++) {
        stopper->buffer[stopper->end++] = bytes[i];
        stopper->state = tp_matcher_next(matcher, stopper->state, (unsigned char)bytes[i]);
        uint32_t ending = matcher->states[stopper->state].ending;
        if (ending != TP_TRIE_ROOT && stopper->generated > stopper->min_tokens) {
            stopper->end -= stopper->show_string ? 0 : matcher->states[ending].length;
            stopper->match = matcher->strings.nodes[ending].word;
            return true;
        }
    }
    stopper->state = tp_matcher_open_state(matcher, stopper->state);
    return false;
}

static void release_text(tokpick_stopper *stopper, const char **text, size_t *text_length) {
    const char *start = stopper->buffer + stopper->shown;
    size_t length = stopper->end - stopper->shown;
    if (!stopper->stopped)
        length -= stopper->matcher.states[stopper->state].length;
    length = copy_valid_utf8(start, length, stopper->text, text_length);
    stopper->shown = stopper->stopped ? stopper->end : stopper->shown + length;
    *text = stopper->text;
}

/* Gives whichever outputs exist the values of a failed call. */
static tokpick_status clear_text(const char **text, size_t *text_length) {
    if (text)
        *text = "";
    if (text_length)
        *text_length = 0;
    TP_REQUIRE(text && text_length, "text or text_length is NULL");
    return TOKPICK_OK;
}

/* ---- Steps -------------------------------------------------------------------------------- */

static tokpick_stop_reason take_token(tokpick_stopper *stopper, int32_t token, const char *bytes,
                                      size_t length) {
    stopper->generated++;
    stopper->match = tp_trie_find(&stopper->end_tokens, token);
    if (stopper->match >= 0)
        return TOKPICK_STOP_END_TOKEN;
    if (append_until_stop(stopper, bytes, length))
        return TOKPICK_STOP_STRING;
    if (stopper->generated == stopper->max_tokens)
        return TOKPICK_STOP_MAX_TOKENS;
    if (stopper->generated == stopper->context_room)
        return TOKPICK_STOP_CONTEXT;
    return TOKPICK_STOP_NONE;
}

static tokpick_status push_token(tokpick_stopper *stopper, int32_t token, const char *bytes,
                                 size_t length, const char **text, size_t *text_length,
                                 tokpick_stop_reason *reason) {
    if (reason)
        *reason = TOKPICK_STOP_NONE;
    TP_TRY(clear_text(text, text_length));
    TP_REQUIRE(reason, "reason is NULL");
    TP_REQUIRE(stopper, "stopper is NULL");
    TP_REQUIRE(bytes || length == 0, "bytes is NULL");
    TP_REQUIRE(!stopper->stopped, "generation has stopped; reset the stopper first");
    TP_LIMIT(length <= TOKPICK_MAX_STOP_BYTES, "the token's length is past TOKPICK_MAX_STOP_BYTES");
    *reason = take_token(stopper, token, bytes, length);
    stopper->stopped = *reason != TOKPICK_STOP_NONE;
    release_text(stopper, text, text_length);
    return TOKPICK_OK;
}

tokpick_status tokpick_stopper_push(tokpick_stopper *stopper, int32_t token, const char *bytes,
                                    size_t length, const char **text, size_t *text_length,
                                    tokpick_stop_reason *reason) {
    return tp_note_failure(stopper,
                           push_token(stopper, token, bytes, length, text, text_length, reason));
}

tokpick_status tokpick_stopper_flush(tokpick_stopper *stopper, const char **text,
                                     size_t *text_length) {
    TP_TRY(tp_note_failure(stopper, clear_text(text, text_length)));
    TP_REQUIRE(stopper, "stopper is NULL");
    stopper->stopped = true;
    release_text(stopper, text, text_length);
    return TOKPICK_OK;
}

int32_t tokpick_stopper_match(const tokpick_stopper *stopper) {
    return stopper ? stopper->match : -1;
}
