/* The edits that set a logit to -inf. They come last, so they beat everything. */
#include "sampler/edits/edits.h"

static void ban_token(tp_candidates *set, int32_t id) {
    if (tp_is_editable(set, id))
        tp_overlay(set, id, -INFINITY);
}

static void ban_repeated_ngrams(tp_candidates *set, tp_history *history, int64_t n) {
    for (size_t i = 0; n == 1 && i < history->held; i++)
        ban_token(set, history->tokens[i]);
    size_t count =
        n > 1 ? tp_find_repeats(history->tokens + history->held, history->held, history->repeats)
              : 0;
    for (size_t i = 0; i < count; i++)
        if (history->repeats[i].length >= n - 1)
            ban_token(set, history->repeats[i].next);
}

static bool history_ends_with(const tp_step *step, const int32_t *tokens, size_t count) {
    const tp_history *history = step->history;
    if (count == 0 || !history || count > history->held ||
        (step->params->order == TOKPICK_ORDER_VLLM && count > tp_answer_length(history)))
        return count == 0;
    return memcmp(history->tokens + history->held - count, tokens, count * sizeof *tokens) == 0;
}

static void ban_bad_words(tp_candidates *set, const tp_step *step) {
    const int32_t *ids = step->params->bad_words;
    size_t length = step->params->bad_words_length;
    for (size_t first = 0, last = 0; last < length; last++) {
        if (last + 1 < length && ids[last + 1] >= 0)
            continue;
        if (history_ends_with(step, ids + first, last - first))
            ban_token(set, ids[last]);
        first = ++last + 1;
    }
}

void tp_apply_bans(tp_candidates *set, const tp_step *step) {
    const tokpick_params *params = step->params;
    for (size_t i = 0; tp_is_too_short(step) && i < params->end_token_count; i++)
        ban_token(set, params->end_tokens[i]);
    if (step->history)
        ban_repeated_ngrams(set, step->history, params->no_repeat_ngram);
    ban_bad_words(set, step);
}
