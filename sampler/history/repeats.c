#include "sampler/history/history.h"

#include "sampler/numerics.h"

/* The Z-algorithm on the reversed history: a match that lies inside an earlier one is known from
 * the corresponding place near the end, so each token is compared about twice. */
size_t tp_match_history(tp_history *history, size_t span) {
    const int32_t *end = history->tokens + history->length;
    uint32_t *matches = history->matches;
    size_t longest = 0, from = 0, to = 0; /* the match that reaches furthest back */
    memset(matches, 0, (span + 1) * sizeof *matches);
    for (size_t back = 1; back < span; back++) {
        if (*(end - 1 - back) != end[-1]) /* as for most tokens */
            continue;
        size_t length = back < to ? tp_min_size(matches[back - from], to - back) : 0;
        while (back + length < span && *(end - 1 - length) == *(end - 1 - length - back))
            length++;
        if (back + length > to) {
            from = back;
            to = back + length;
        }
        matches[back] = (uint32_t)length;
        longest = length > longest ? length : longest;
    }
    return longest;
}

/* The length of the longest breaker that begins at `tokens` and fits in `room`, or 0. */
static size_t breaker_at(const tp_trie *breakers, const int32_t *tokens, size_t room) {
    size_t longest = 0;
    uint32_t node = TP_TRIE_ROOT;
    for (size_t i = 0; i < room && (node = tp_trie_child(breakers, node, tokens[i])); i++)
        longest = breakers->nodes[node].word >= 0 ? i + 1 : longest;
    return longest;
}

/* How many tokens follow the breaker that begins latest, but no more than `limit`. */
static size_t since_breaker(const tp_history *history, const tp_trie *breakers, size_t span,
                            size_t limit) {
    const int32_t *end = history->tokens + history->length;
    if (breakers->node_count == 1)
        return limit;
    for (size_t back = 1; back <= tp_min_size(span, limit + TOKPICK_MAX_BREAKER); back++) {
        size_t length = breaker_at(breakers, end - back, back);
        if (length > 0)
            return tp_min_size(back - length, limit);
    }
    return limit;
}

size_t tp_find_dry_repeats(tp_history *history, const tokpick_params *params,
                           const tp_trie *breakers) {
    uint64_t allowed = (uint64_t)params->dry_allowed_length;
    size_t span = tp_in_window(history->length, params->dry_window);
    size_t limit = tp_match_history(history, span), count = 0;
    if (limit < allowed || (limit = since_breaker(history, breakers, span, limit)) < allowed)
        return 0;
    for (size_t back = 1; back <= span; back++) {
        if (history->matches[back] < allowed)
            continue;
        uint32_t repeat = (uint32_t)tp_min_size(history->matches[back], limit);
        int32_t id = history->tokens[history->length - back];
        if ((size_t)id >= history->vocab || repeat <= history->dry_repeats[id])
            continue;
        if (history->dry_repeats[id] == 0) {
            if (tp_trie_find(breakers, id) >= 0)
                continue;
            history->matches[count++] = (uint32_t)id; /* below `back`, so already read */
        }
        history->dry_repeats[id] = repeat;
    }
    return count;
}

/* As in llama.cpp, the power stops growing where it would overflow a float. */
double tp_dry_penalty(const tokpick_params *params, uint32_t repeat) {
    double base = params->dry_base, power = 1;
    uint32_t exponent = repeat - (uint32_t)params->dry_allowed_length;
    if (exponent > 1 && base > 1) {
        double most = 88.7228391 / tp_log(base);
        exponent = most >= 1 && exponent > most ? (uint32_t)most : exponent;
    }
    for (; exponent > 0; exponent /= 2) {
        power *= exponent % 2 ? base : 1;
        base *= base;
    }
    return tp_clamp(params->dry_multiplier * power, 0, DBL_MAX);
}
