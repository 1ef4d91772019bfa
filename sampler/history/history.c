#include "sampler/history/history.h"

tp_counting tp_counting_for(const tokpick_params *params) {
    bool scales = params->repetition_penalty != 1;
    bool subtracts = params->presence_penalty != 0 || params->frequency_penalty != 0;
    tp_counting counting = {0, scales || (subtracts && tp_follows(params, TP_PENALISES_PROMPT))};
    if (scales || subtracts)
        counting.window =
            params->penalty_window > 0 ? (uint64_t)params->penalty_window : TP_ALL_TOKENS;
    return counting;
}

/* ---- Counts. A block's chain has at most TP_BLOCK tokens, so nothing is kept by id. ---- */

/* Where a token's number stands in its block's chain, or the 0 that ends it. */
static uint32_t *link_to(tp_history *history, int32_t id) {
    uint32_t *link = &history->first_seen[id / TP_BLOCK];
    while (*link && history->seen[*link - 1].id != id)
        link = &history->seen[*link - 1].next;
    return link;
}

tp_seen *tp_history_find(tp_history *history, int32_t id, bool add) {
    TP_ASSERT((size_t)id < history->vocab && history->counting.window > 0);
    uint32_t *link = link_to(history, id);
    if (*link == 0 && add) {
        tp_seen fresh = {id, 0, 0, 0};
        history->seen[history->seen_count++] = fresh;
        *link = (uint32_t)history->seen_count;
    }
    return *link ? &history->seen[*link - 1] : NULL;
}

/* The last of the seen tokens takes this one's place. */
static void remove_seen(tp_history *history, tp_seen *seen) {
    *link_to(history, seen->id) = seen->next;
    const tp_seen *last = &history->seen[--history->seen_count];
    if (last != seen) {
        *link_to(history, last->id) = (uint32_t)(seen - history->seen) + 1;
        *seen = *last;
    }
}

static void clear_counts(tp_history *history) {
    for (; history->seen_count > 0; history->seen_count--)
        history->first_seen[history->seen[history->seen_count - 1].id / TP_BLOCK] = 0;
}

/* The token at `index`, if it is held and of a kind that is counted; otherwise -1. */
static int32_t counted_token(const tp_history *history, uint64_t index) {
    if (history->counting.window == 0 || index < history->forgotten ||
        (index < history->prompt_length && !history->counting.prompt))
        return -1;
    int32_t id = history->tokens[index - history->forgotten];
    return (size_t)id < history->vocab ? id : -1;
}

/* Counts the token at `index` into the window (+1) or out of it (-1). */
static void count_token(tp_history *history, uint64_t index, int change) {
    int32_t id = counted_token(history, index);
    if (id < 0)
        return;
    tp_seen *seen = tp_history_find(history, id, true);
    uint32_t *count = index < history->prompt_length ? &seen->in_prompt : &seen->in_output;
    *count += (uint32_t)change;
    if (seen->in_prompt == 0 && seen->in_output == 0)
        remove_seen(history, seen);
}

void tp_history_recount(tp_history *history, tp_counting counting) {
    clear_counts(history);
    history->counting = counting;
    uint64_t end = tp_history_length(history);
    uint64_t span = counting.window < history->held ? counting.window : history->held;
    for (uint64_t index = end - span; index < end; index++)
        count_token(history, index, +1);
}

/* ---- Tokens ---- */

void tp_history_push(tp_history *history, int32_t token, bool of_prompt) {
    uint64_t index = tp_history_length(history), window = history->counting.window;
    TP_ASSERT(!of_prompt || history->prompt_length == index);
    history->prompt_length += of_prompt;
    history->tokens[history->held++] = token;
    count_token(history, index, +1);
    if (index >= window)
        count_token(history, index - window, -1);
}

void tp_history_pop(tp_history *history) {
    TP_ASSERT(history->held > 0 && tp_output_length(history) > 0);
    uint64_t index = tp_history_length(history) - 1, window = history->counting.window;
    count_token(history, index, -1);
    if (index >= window)
        count_token(history, index - window, +1);
    history->held--;
}

void tp_history_forget(tp_history *history, size_t count) {
    history->held -= count;
    history->forgotten += count;
    TP_ASSERT(history->counting.window <= history->held ||
              history->counting.window == TP_ALL_TOKENS);
    memmove(history->tokens, history->tokens + count, history->held * sizeof(int32_t));
}

void tp_history_end_turn(tp_history *history) {
    history->prompt_length = tp_history_length(history);
    if (!history->counting.prompt)
        clear_counts(history);
    for (size_t i = 0; i < history->seen_count; i++) {
        history->seen[i].in_prompt += history->seen[i].in_output;
        history->seen[i].in_output = 0;
    }
}

void tp_history_clear(tp_history *history) {
    clear_counts(history);
    history->forgotten = history->prompt_length = history->held = 0;
}
