/* Stop conditions: when generation ends, and which of its text is safe to show until then. */
#include "decode/stopper.h"

#include "dispatch/guard.h"

/* ---- Text --------------------------------------------------------------------------------- */

/* How many bytes at the end of `text` begin a UTF-8 character and do not finish it. */
static size_t unfinished_utf8(const char *text, size_t length) {
    for (size_t count = 1; count <= tp_min_size(length, TP_UTF8_MAX_UNFINISHED); count++) {
        unsigned char byte = (unsigned char)text[length - count];
        if ((byte & 0xC0) == 0x80)
            continue;
        size_t needed = byte < 0xC2 || byte > 0xF4 ? 1 : byte < 0xE0 ? 2 : byte < 0xF0 ? 3 : 4;
        return count < needed ? count : 0;
    }
    return 0;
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
    if (!stopper->stopped || stopper->hide_broken)
        length -= unfinished_utf8(start, length);
    stopper->shown = stopper->stopped ? stopper->end : stopper->shown + length;
    *text = start;
    *text_length = length;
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
