/* Where the end of the history occurred before, for DRY and the ban on repeated n-grams. */
#include "sampler/history/history.h"

#include "sampler/numerics.h"

#define TP_SKIPPED_AT_ONCE 32

/* The least distance back, from `back` on, of a token that equals the last one; or `span`. */
static size_t next_occurrence(const int32_t *last, size_t back, size_t span) {
    for (; back + TP_SKIPPED_AT_ONCE <= span; back += TP_SKIPPED_AT_ONCE) {
        const int32_t *run = last - back - (TP_SKIPPED_AT_ONCE - 1);
        int32_t found = 0;
        for (size_t i = 0; i < TP_SKIPPED_AT_ONCE; i++) /* which compilers vectorise */
            found |= run[i] == *last;
        if (found)
            break;
    }
    while (back < span && *(last - back) != *last)
        back++;
    return back;
}

/* The Z-algorithm on the reversed history. The occurrences inside an earlier match mirror the first
 * few, one for one, so their lengths are partly known and each token is compared about twice. */
size_t tp_find_repeats(const int32_t *end, size_t span, tp_repeat *repeats) {
    if (span < 2)
        return 0;
    const int32_t *last = end - 1;
    size_t count = 0;
    size_t furthest = 0, reach = 0; /* the match that reaches furthest back, and how far */
    for (size_t back = 1; back < span; back++, count++) {
        if (*(last - back) != *last && (back = next_occurrence(last, back, span)) == span)
            break;
        size_t length = back < reach ? repeats[count - furthest - 1].length : 1;
        /* A branch, where a minimum would make each turn of a looping text wait for the last. */
        if (back + length >= reach) {
            length = back < reach ? reach - back : 1;
            while (back + length < span && *(last - length) == *(last - length - back))
                length++;
        }
        if (back + length > reach) {
            furthest = count;
            reach = back + length;
        }
        repeats[count].next = *(last - back + 1);
        repeats[count].length = (uint32_t)length;
    }
    return count;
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
    const int32_t *end = history->tokens + history->held;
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
    size_t span = tp_in_window(history->held, params->dry_window);
    if ((uint64_t)params->dry_allowed_length >= span)
        return 0;
    /* Just after a breaker no repeat is long enough, so the window need not be searched. */
    size_t allowed = (size_t)params->dry_allowed_length, longest = 0, count = 0;
    if (since_breaker(history, breakers, span, allowed) < allowed)
        return 0;
    size_t found = tp_find_repeats(history->tokens + history->held, span, history->repeats);
    tp_repeat kept = {0, 0};
    for (size_t i = 0; i < found; i++) {
        tp_repeat repeat = history->repeats[i];
        if (repeat.length < allowed || (repeat.next == kept.next && repeat.length <= kept.length))
            continue; /* as all through a loop */
        if (tp_trie_find(breakers, repeat.next) >= 0)
            continue;
        history->repeats[count++] = kept = repeat;
        longest = tp_max_size(longest, repeat.length);
    }
    size_t limit = count > 0 ? since_breaker(history, breakers, span, longest) : 0;
    for (size_t i = 0; i < count; i++)
        history->repeats[i].length = (uint32_t)tp_min_size(history->repeats[i].length, limit);
    return limit < allowed ? 0 : count;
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
