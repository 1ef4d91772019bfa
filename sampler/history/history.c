#include "sampler/history/history.h"

#include <stdlib.h>

tokpick_status tp_history_allocate(tp_history *history, size_t vocab, size_t capacity) {
    history->vocab = vocab;
    history->capacity = history->window = capacity;
    /* One more item each, since an empty allocation may be NULL. A token enters the window before
     * another leaves it. */
    history->tokens = (int32_t *)malloc((capacity + 1) * sizeof(int32_t));
    history->seen = (tp_seen *)malloc((tp_min_size(vocab, capacity) + 1) * sizeof(tp_seen));
    history->matches = (uint32_t *)malloc((capacity + 1) * sizeof(uint32_t));
    history->seen_number = (uint32_t *)calloc(vocab, sizeof(uint32_t));
    history->first_seen = (uint32_t *)calloc(tp_block_count(vocab), sizeof(uint32_t));
    history->dry_repeats = (uint32_t *)calloc(vocab, sizeof(uint32_t));
    TP_ALLOCATED(history->tokens && history->seen && history->matches && history->seen_number &&
                     history->first_seen && history->dry_repeats,
                 "the sampler's history");
    return TOKPICK_OK;
}

void tp_history_free(tp_history *history) {
    free(history->tokens);
    free(history->seen);
    free(history->matches);
    free(history->seen_number);
    free(history->first_seen);
    free(history->dry_repeats);
}

/* Where a seen token's number stands in its block's chain. */
static uint32_t *link_to(tp_history *history, int32_t id) {
    uint32_t *link = &history->first_seen[id / TP_BLOCK];
    while (*link != history->seen_number[id])
        link = &history->seen[*link - 1].next;
    return link;
}

/* The last of the seen tokens takes this one's place. */
static void forget_token(tp_history *history, int32_t id) {
    uint32_t number = history->seen_number[id];
    *link_to(history, id) = history->seen[number - 1].next;
    const tp_seen *last = &history->seen[--history->seen_count];
    if (last->id != id) {
        *link_to(history, last->id) = number;
        history->seen_number[last->id] = number;
        history->seen[number - 1] = *last;
    }
    history->seen_number[id] = 0;
}

/* Counts the token at `index` into the window (+1) or out of it (-1). */
static void count_token(tp_history *history, size_t index, int change) {
    int32_t id = history->tokens[index];
    if ((size_t)id >= history->vocab)
        return;
    uint32_t *number = &history->seen_number[id];
    if (*number == 0) {
        uint32_t *first = &history->first_seen[id / TP_BLOCK];
        tp_seen fresh = {id, 0, 0, *first};
        history->seen[history->seen_count++] = fresh;
        *first = *number = (uint32_t)history->seen_count;
    }
    tp_seen *seen = &history->seen[*number - 1];
    *(index < history->prompt_length ? &seen->in_prompt : &seen->in_answer) += (uint32_t)change;
    if (seen->in_prompt == 0 && seen->in_answer == 0)
        forget_token(history, id);
}

void tp_history_push(tp_history *history, int32_t token, bool of_prompt) {
    size_t index = history->length++;
    history->prompt_length += of_prompt;
    history->tokens[index] = token;
    count_token(history, index, +1);
    if (index >= history->window)
        count_token(history, index - history->window, -1);
}

void tp_history_truncate(tp_history *history, size_t length) {
    while (history->length > length) {
        size_t index = --history->length;
        count_token(history, index, -1);
        if (index >= history->window)
            count_token(history, index - history->window, +1);
    }
    history->prompt_length = tp_min_size(history->prompt_length, length);
}

static void count_window(tp_history *history, int change) {
    size_t first = history->length - tp_min_size(history->length, history->window);
    for (size_t index = first; index < history->length; index++)
        count_token(history, index, change);
}

void tp_history_set_window(tp_history *history, int64_t window) {
    size_t size = tp_in_window(history->capacity, window);
    if (size == history->window)
        return;
    count_window(history, -1);
    history->window = size;
    count_window(history, +1);
}
