/* Creating, saving and restoring a stopper. */
#include "decode/saving.h"
#include "decode/stopper.h"
#include "dispatch/guard.h"

/* ---- Lifetime ----------------------------------------------------------------------------- */

tokpick_status tokpick_stop_params_init(tokpick_stop_params *params, size_t size) {
    static const tokpick_stop_params defaults = TOKPICK_STOP_PARAMS_INIT;
    return tp_init_struct(params, size, &defaults);
}

/* For a stopper that has its matcher and its limits. */
static tokpick_status finish_stopper(tokpick_stopper *stopper, const int32_t *end_tokens,
                                     size_t count) {
    TP_TRY(tp_trie_of_end_tokens(&stopper->end_tokens, end_tokens, count, TOKPICK_MAX_HISTORY));
    stopper->end_token_list = tp_copy_of_ids(end_tokens, count, 0);
    stopper->end_token_count = count;
    size_t most_held = stopper->matcher.longest + TP_UTF8_MAX_UNFINISHED;
    stopper->buffer = (char *)malloc(2 * most_held + TOKPICK_MAX_STOP_BYTES);
    stopper->text = (char *)malloc(TP_REPLACEMENT_BYTES * (most_held + TOKPICK_MAX_STOP_BYTES));
    TP_ALLOCATED(stopper->end_token_list && stopper->buffer && stopper->text, "the stopper");
    tokpick_stopper_reset(stopper);
    return TOKPICK_OK;
}

static tokpick_status build_stopper(tokpick_stopper *stopper, const tokpick_stop_params *params) {
    TP_REQUIRE(params->context_length == 0 || params->prompt_length < params->context_length,
               "prompt_length must be below context_length");
    TP_REQUIRE((uint32_t)params->show_string <= 1, "show_string must be 0 or 1");
    stopper->show_string = params->show_string;
    stopper->min_tokens = params->min_tokens;
    stopper->max_tokens = params->max_tokens;
    stopper->context_room =
        params->context_length ? params->context_length - params->prompt_length : 0;
    TP_TRY(tp_matcher_build(&stopper->matcher, params));
    return finish_stopper(stopper, params->end_tokens, params->end_token_count);
}

tokpick_status tokpick_stopper_create(const tokpick_stop_params *params, tokpick_stopper **out) {
    TP_CLEAR(out, NULL);
    TP_REQUIRE_STRUCT(params, "TOKPICK_STOP_PARAMS_INIT");
    tokpick_stopper *stopper = (tokpick_stopper *)calloc(1, sizeof *stopper);
    TP_ALLOCATED(stopper, "the stopper");
    TP_HAND_OVER(build_stopper(stopper, params), stopper, tokpick_stopper_destroy, out);
}

void tokpick_stopper_destroy(tokpick_stopper *stopper) {
    if (!stopper)
        return;
    tp_trie_free(&stopper->end_tokens);
    tp_matcher_free(&stopper->matcher);
    free(stopper->end_token_list);
    free(stopper->buffer);
    free(stopper->text);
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

/* ---- Saving. The matcher's state is found again from the bytes that are held back. -------- */

static void write_stopper(tp_writer *writer, const void *object) {
    const tokpick_stopper *stopper = (const tokpick_stopper *)object;
    tp_put_ids(writer, stopper->end_token_list, stopper->end_token_count);
    tp_put_ids(writer, stopper->matcher.symbols, stopper->matcher.symbol_count);
    tp_put(writer, stopper->show_string, 1);
    tp_put(writer, 1, 1); /* not read: the format has a byte for hiding unfinished UTF-8 */
    tp_put(writer, stopper->min_tokens, 8);
    tp_put(writer, stopper->max_tokens, 8);
    tp_put(writer, stopper->context_room, 8);

    tp_put(writer, stopper->generated, 8);
    tp_put(writer, (uint32_t)stopper->match, 4);
    tp_put(writer, stopper->stopped, 1);
    tp_put(writer, stopper->end - stopper->shown, 4);
    for (size_t i = stopper->shown; i < stopper->end; i++)
        tp_put(writer, (unsigned char)stopper->buffer[i], 1);
}

static const tp_saved_kind saved_stopper = {'T', 1, write_stopper};

tokpick_status tokpick_stopper_save(const tokpick_stopper *stopper, void *bytes, size_t capacity,
                                    size_t *length) {
    return tp_note_failure(stopper, tp_save(&saved_stopper, stopper, bytes, capacity, length));
}

static tokpick_status get_stop_conditions(tp_restorer *saved, tokpick_stopper *stopper) {
    size_t end_token_count, symbol_count;
    const int32_t *end_tokens = tp_next_ids(saved, &end_token_count);
    const int32_t *symbols = tp_next_ids(saved, &symbol_count);
    stopper->show_string = tp_get(&saved->fields, 1);
    tp_get(&saved->fields, 1);
    stopper->min_tokens = tp_get(&saved->fields, 8);
    stopper->max_tokens = tp_get(&saved->fields, 8);
    stopper->context_room = tp_get(&saved->fields, 8);
    TP_TRY(tp_matcher_restore(&stopper->matcher, symbols, symbol_count));
    return finish_stopper(stopper, end_tokens, end_token_count);
}

static tokpick_status get_progress(tp_reader *fields, tokpick_stopper *stopper) {
    const tp_matcher *matcher = &stopper->matcher;
    stopper->generated = tp_get(fields, 8);
    tp_get_ids(fields, &stopper->match, 1);
    stopper->stopped = tp_get(fields, 1);
    stopper->end = tp_get_count(fields, 1);
    TP_INTACT(stopper->match == -1 || (stopper->stopped && stopper->match >= 0));
    TP_INTACT(stopper->end <= matcher->longest + TP_UTF8_MAX_UNFINISHED);
    for (size_t i = 0; i < stopper->end; i++) {
        unsigned char byte = (unsigned char)tp_get(fields, 1);
        stopper->buffer[i] = (char)byte;
        stopper->state = tp_matcher_next(matcher, stopper->state, byte);
    }
    stopper->state = tp_matcher_open_state(matcher, stopper->state);
    return tp_close_saved(fields);
}

tokpick_status tokpick_stopper_restore(const void *bytes, size_t length, tokpick_stopper **out) {
    TP_CLEAR(out, NULL);
    tp_restorer saved;
    TP_TRY(tp_begin_restoring(&saved, &saved_stopper, bytes, length));
    tokpick_stopper *stopper = (tokpick_stopper *)calloc(1, sizeof *stopper);
    tokpick_status status = stopper ? get_stop_conditions(&saved, stopper)
                                    : tp_fail(TOKPICK_OUT_OF_MEMORY, "no memory for the stopper");
    status = tp_end_restoring(&saved, status);
    TP_HAND_OVER(status ? status : get_progress(&saved.fields, stopper), stopper,
                 tokpick_stopper_destroy, out);
}
