/* The edits that set a logit to an infinity. Bans come last, so they beat everything. */
#include "sampler/edits/edits.h"

static void ban_token(tp_overlay *overlay, int32_t id) {
    if (tp_overlay_covers(overlay, id))
        tp_overlay_set(overlay, id, tp_overlay_get(overlay, id), -INFINITY);
}

static void apply_infinite_biases(tp_overlay *overlay, const tokpick_params *params) {
    for (size_t i = 0; i < params->bias_count; i++) {
        int32_t id = params->bias_ids[i];
        if (params->bias_values[i] == -INFINITY)
            ban_token(overlay, id);
        if (params->bias_values[i] == INFINITY && tp_overlay_covers(overlay, id) &&
            tp_is_finite(tp_overlay_get(overlay, id)))
            tp_overlay_set(overlay, id, tp_overlay_get(overlay, id), INFINITY);
    }
}

static bool is_too_short(const tp_step *step) {
    return step->params->min_tokens > 0 && step->position < (uint64_t)step->params->min_tokens;
}

static bool bans_ngrams(const tp_step *step) {
    return step->history && step->params->no_repeat_ngram > 0;
}

static void ban_repeated_ngrams(tp_overlay *overlay, tp_history *history, int64_t n) {
    if ((int64_t)tp_match_history(history, history->length) < n - 1)
        return;
    for (size_t back = 1; back <= history->length; back++)
        if (history->matches[back] >= n - 1)
            ban_token(overlay, history->tokens[history->length - back]);
}

static bool history_ends_with(const tp_history *history, const int32_t *tokens, size_t count) {
    return count == 0 ||
           (history && count <= history->length &&
            memcmp(history->tokens + history->length - count, tokens, count * sizeof *tokens) == 0);
}

static void ban_bad_words(tp_overlay *overlay, const tp_step *step) {
    const int32_t *ids = step->params->bad_words;
    size_t length = step->params->bad_words_length;
    for (size_t first = 0, last = 0; last < length; last++) {
        if (last + 1 < length && ids[last + 1] >= 0)
            continue;
        if (history_ends_with(step->history, ids + first, last - first))
            ban_token(overlay, ids[last]);
        first = ++last + 1;
    }
}

bool tp_has_bans(const tp_step *step) {
    return is_too_short(step) || bans_ngrams(step) || step->params->bad_words_length > 0;
}

void tp_apply_bans(tp_overlay *overlay, const tp_step *step) {
    const tokpick_params *params = step->params;
    apply_infinite_biases(overlay, params);
    for (size_t i = 0; is_too_short(step) && i < params->end_token_count; i++)
        ban_token(overlay, params->end_tokens[i]);
    if (bans_ngrams(step))
        ban_repeated_ngrams(overlay, step->history, params->no_repeat_ngram);
    ban_bad_words(overlay, step);
}
