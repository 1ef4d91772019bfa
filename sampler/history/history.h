/* A sequence's tokens, with counts of the distinct ones in the penalties' window. */
#ifndef TOKPICK_SAMPLER_HISTORY_HISTORY_H
#define TOKPICK_SAMPLER_HISTORY_HISTORY_H

#include "kernels/source.h"
#include "sampler/trie.h"

/* A zeroed history, or one whose allocation failed, may be freed. */
typedef struct tp_history {
    size_t vocab, capacity, window;
    int32_t *tokens;
    size_t length, prompt_length;

    tp_seen *seen; /* in no order */
    size_t seen_count;
    uint32_t *seen_number; /* by id: 1 + its index in `seen`, or 0 */
    uint32_t *first_seen;  /* by block: the number that starts its chain */

    /* Scratch for repeats.c. */
    uint32_t *matches;     /* capacity + 1 */
    uint32_t *dry_repeats; /* by id; all 0 between steps */
} tp_history;

TP_INTERNAL tokpick_status tp_history_allocate(tp_history *history, size_t vocab, size_t capacity);
TP_INTERNAL void tp_history_free(tp_history *history);

/* The caller checks that there is room, that the prompt comes first, and that `length` is there. */
TP_INTERNAL void tp_history_push(tp_history *history, int32_t token, bool of_prompt);
TP_INTERNAL void tp_history_truncate(tp_history *history, size_t length);

/* A window of 0 or less holds everything. */
TP_INTERNAL void tp_history_set_window(tp_history *history, int64_t window);

/* How many of the latest `length` tokens a window holds. */
TP_INLINE size_t tp_in_window(size_t length, int64_t window) {
    return window > 0 && (uint64_t)window < length ? (size_t)window : length;
}

/* ---- repeats.c: where the end of the history occurred before, for DRY and n-gram bans ---- */

/* Searches the latest `span` tokens in linear time. For each `back` from 1 to `span`,
 * history->matches[back] says how many tokens before the one `back` from the end are the same as
 * the history's last ones. Returns the largest. */
TP_INTERNAL size_t tp_match_history(tp_history *history, size_t span);

/* Sets history->dry_repeats[id] to the longest repeat that each token would extend, if DRY
 * penalises it, and lists those tokens in history->matches. Returns how many they are. */
TP_INTERNAL size_t tp_find_dry_repeats(tp_history *history, const tokpick_params *params,
                                       const tp_trie *breakers);

/* Finite, and 0 or more. */
TP_INTERNAL double tp_dry_penalty(const tokpick_params *params, uint32_t repeat);

#endif
