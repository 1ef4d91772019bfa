/* Stop conditions: when generation ends, and which of its text is safe to show until then. */
#include <stdlib.h>

#include "decode/matcher.h"

#define TP_UTF8_MAX_UNFINISHED 3

struct tokpick_stopper {
    tp_trie end_tokens;
    tp_matcher matcher;
    size_t max_tokens;   /* none at 0 */
    size_t context_room; /* what the prompt leaves of the context; no limit at 0 */

    size_t generated;
    uint32_t state; /* the matcher's */
    int32_t match;
    bool stopped;

    /* The bytes from `shown` up to `end` are held back. */
    char *buffer;
    size_t shown, end;
};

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

/* Appends bytes up to the first stop string, which is cut off. True if there was one. */
static bool append_until_stop(tokpick_stopper *stopper, const char *bytes, size_t length) {
    const tp_matcher *matcher = &stopper->matcher;
    reclaim_shown_bytes(stopper);
    for (size_t i = 0; i < length; i++) {
        stopper->buffer[stopper->end++] = bytes[i];
        stopper->state = tp_matcher_next(matcher, stopper->state, (unsigned char)bytes[i]);
        uint32_t ending = matcher->states[stopper->state].ending;
        if (ending != TP_TRIE_ROOT) {
            stopper->end -= matcher->states[ending].length;
            stopper->match = matcher->strings.nodes[ending].word;
            return true;
        }
    }
    return false;
}

static void release_text(tokpick_stopper *stopper, const char **text, size_t *text_length) {
    const char *start = stopper->buffer + stopper->shown;
    size_t length = stopper->end - stopper->shown;
    if (!stopper->stopped) {
        length -= stopper->matcher.states[stopper->state].length;
        length -= unfinished_utf8(start, length);
    }
    stopper->shown += length;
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

tokpick_status tokpick_stopper_push(tokpick_stopper *stopper, int32_t token, const char *bytes,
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

tokpick_status tokpick_stopper_flush(tokpick_stopper *stopper, const char **text,
                                     size_t *text_length) {
    TP_TRY(clear_text(text, text_length));
    TP_REQUIRE(stopper, "stopper is NULL");
    stopper->stopped = true;
    release_text(stopper, text, text_length);
    return TOKPICK_OK;
}

int32_t tokpick_stopper_match(const tokpick_stopper *stopper) {
    return stopper ? stopper->match : -1;
}

/* ---- Lifetime ----------------------------------------------------------------------------- */

static tokpick_status build_stopper(tokpick_stopper *stopper, const tokpick_stop_params *params) {
    stopper->max_tokens = params->max_tokens;
    if (params->context_length > 0) {
        TP_REQUIRE(params->prompt_length < params->context_length,
                   "prompt_length must be below context_length");
        stopper->context_room = params->context_length - params->prompt_length;
    }
    TP_TRY(tp_trie_of_end_tokens(&stopper->end_tokens, params->end_tokens, params->end_token_count,
                                 TOKPICK_MAX_HISTORY));
    TP_TRY(tp_matcher_build(&stopper->matcher, params));
    size_t most_held = stopper->matcher.longest + TP_UTF8_MAX_UNFINISHED;
    stopper->buffer = (char *)malloc(2 * most_held + TOKPICK_MAX_STOP_BYTES);
    TP_ALLOCATED(stopper->buffer, "the stopper's text");
    tokpick_stopper_reset(stopper);
    return TOKPICK_OK;
}

tokpick_status tokpick_stopper_create(const tokpick_stop_params *params, tokpick_stopper **out) {
    TP_CLEAR(out, NULL);
    tokpick_stop_params own = TOKPICK_STOP_PARAMS_INIT;
    TP_REQUIRE(tp_read_struct(&own, params, TP_SIZE_THROUGH(tokpick_stop_params, prompt_length)),
               "params is NULL or did not start from TOKPICK_STOP_PARAMS_INIT");
    tokpick_stopper *stopper = (tokpick_stopper *)calloc(1, sizeof *stopper);
    TP_ALLOCATED(stopper, "the stopper");
    tokpick_status status = build_stopper(stopper, &own);
    if (status == TOKPICK_OK)
        *out = stopper;
    else
        tokpick_stopper_destroy(stopper);
    return status;
}

void tokpick_stopper_destroy(tokpick_stopper *stopper) {
    if (!stopper)
        return;
    tp_trie_free(&stopper->end_tokens);
    tp_matcher_free(&stopper->matcher);
    free(stopper->buffer);
    free(stopper);
}

void tokpick_stopper_reset(tokpick_stopper *stopper) {
    if (!stopper)
        return;
    stopper->generated = stopper->shown = stopper->end = 0;
    stopper->state = TP_TRIE_ROOT;
    stopper->match = -1;
    stopper->stopped = false;
}
