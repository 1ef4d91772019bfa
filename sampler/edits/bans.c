/* The edits that set a logit to -inf. They come last, so they beat everything. */
#include "sampler/edits/edits.h"

void tp_ban_repeated_ngrams(tp_banner banner, const int32_t *text, size_t length, int64_t n,
                            tp_repeat *repeats) {
    for (size_t i = 0; n == 1 && i < length; i++)
        banner.ban(banner.context, text[i]);
    size_t count = n > 1 ? tp_find_repeats(text + length, length, repeats) : 0;
    for (size_t i = 0; i < count; i++)
        if (repeats[i].length >= n - 1)
            banner.ban(banner.context, repeats[i].next);
}

void tp_ban_bad_words(tp_banner banner, const int32_t *text, size_t length, const int32_t *words,
                      size_t words_length) {
    for (size_t first = 0, last = 0; first < words_length; first = last += 2) {
        while (last + 1 < words_length && words[last + 1] >= 0)
            last++;
        size_t before = last - first;
        if (before == 0 || (before <= length && memcmp(text + length - before, words + first,
                                                       before * sizeof *text) == 0))
            banner.ban(banner.context, words[last]);
    }
}

static void ban_in_row(void *context, int32_t id) {
    tp_candidates *set = (tp_candidates *)context;
    if (tp_is_editable(set, id))
        tp_overlay(set, id, -INFINITY);
}

void tp_apply_bans(tp_candidates *set, const tp_step *step) {
    const tokpick_params *params = step->params;
    tp_banner banner = {ban_in_row, set};
    for (size_t i = 0; tp_is_too_short(step) && i < params->end_token_count; i++)
        ban_in_row(set, params->end_tokens[i]);

    const tp_history *history = step->history;
    const int32_t *text = NULL;
    size_t length = 0;
    if (history) {
        tp_ban_repeated_ngrams(banner, history->tokens, history->held, params->no_repeat_ngram,
                               history->repeats);
        length = history->held;
        if (tp_follows(params, TP_BAD_WORDS_SKIP_PROMPT) && tp_output_length(history) < length)
            length = (size_t)tp_output_length(history);
        text = length > 0 ? history->tokens + history->held - length : NULL;
    }
    tp_ban_bad_words(banner, text, length, params->bad_words, params->bad_words_length);
}
