/* A sequence's tokens, with counts of the distinct ones that the penalties see.
 *
 * An index counts from the sequence's start, though an endless sampler holds only the latest
 * tokens. The arrays belong to the sampler. */
#ifndef TOKPICK_SAMPLER_HISTORY_HISTORY_H
#define TOKPICK_SAMPLER_HISTORY_HISTORY_H

#include "kernels/source.h"
#include "sampler/conventions.h"
#include "sampler/trie.h"

#define TP_ALL_TOKENS UINT64_MAX

/* Which tokens are counted. History that no penalty reads costs nothing. */
typedef struct tp_counting {
    uint64_t window; /* 0 without penalties */
    bool prompt;
} tp_counting;

/* An earlier place where the history's last `length` tokens stood, and the token that came next. */
typedef struct tp_repeat {
    int32_t next;
    uint32_t length;
} tp_repeat;

typedef struct tp_history {
    size_t vocab;
    uint64_t forgotten, prompt_length;
    int32_t *tokens; /* from index `forgotten` on */
    size_t held;

    /* The counts cover the held tokens in the window. A window of all tokens also keeps counting
     * those that it has seen forgotten. */
    tp_counting counting;
    tp_seen *seen; /* in no order */
    size_t seen_count;
    uint32_t *first_seen; /* by block: the number that starts its chain */

    tp_repeat *repeats; /* scratch, with room for each token that DRY or the n-gram ban reads */
} tp_history;

TP_INLINE uint64_t tp_history_length(const tp_history *history) {
    return history->forgotten + history->held;
}

TP_INLINE uint64_t tp_output_length(const tp_history *history) {
    return tp_history_length(history) - history->prompt_length;
}

/* How many of the latest `length` tokens a window holds. One of 0 or less holds them all. */
TP_INLINE size_t tp_in_window(size_t length, int64_t window) {
    return window > 0 && (uint64_t)window < length ? (size_t)window : length;
}

/* ---- history.c. The caller checks that there is room, and that the tokens are there. ---- */

TP_INTERNAL tp_counting tp_counting_for(const tokpick_params *params);
/* Counts the held tokens anew. */
TP_INTERNAL void tp_history_recount(tp_history *history, tp_counting counting);
/* A token's counts: NULL if it has none, unless `add` gives it some of 0. */
TP_INTERNAL tp_seen *tp_history_find(tp_history *history, int32_t id, bool add);

TP_INTERNAL void tp_history_push(tp_history *history, int32_t token, bool of_prompt);
TP_INTERNAL void tp_history_pop(tp_history *history);
/* Drops the oldest `count` held tokens, which are outside any finite window. */
TP_INTERNAL void tp_history_forget(tp_history *history, size_t count);
TP_INTERNAL void tp_history_end_turn(tp_history *history);
TP_INTERNAL void tp_history_clear(tp_history *history);

/* ---- repeats.c. Each lists repeats, and returns how many they are. ---- */

/* The repeats of 1 or more tokens within the `span` before `end`, in linear time. */
TP_INTERNAL size_t tp_find_repeats(const int32_t *end, size_t span, tp_repeat *repeats);

/* Those that DRY penalises, into history->repeats, cut short at the latest breaker. A token may
 * come more than once. */
TP_INTERNAL size_t tp_find_dry_repeats(tp_history *history, const tokpick_params *params,
                                       const tp_trie *breakers);

/* Finite, and 0 or more. */
TP_INTERNAL double tp_dry_penalty(const tokpick_params *params, uint32_t repeat);

#endif
