#include "sampler/trie.h"

#include <stdlib.h>

/* A word on its way down: it has reached `node`, and `rest` symbols from `next` on are left. */
typedef struct trie_cursor {
    const int32_t *next;
    uint32_t rest;
    uint32_t node;
    int32_t word;
} trie_cursor;

static int compare_cursors(const void *left, const void *right) {
    const trie_cursor *a = (const trie_cursor *)left, *b = (const trie_cursor *)right;
    if (*a->next != *b->next)
        return *a->next < *b->next ? -1 : 1;
    return a->word < b->word ? -1 : 1;
}

/* The cursors come in the order of their nodes, so only those at one node need sorting. */
static void sort_cursors(trie_cursor *cursors, size_t count) {
    for (size_t first = 0, end = 1; first < count; first = end++) {
        bool is_sorted = true;
        for (; end < count && cursors[end].node == cursors[first].node; end++)
            is_sorted &= compare_cursors(&cursors[end - 1], &cursors[end]) < 0;
        if (!is_sorted)
            qsort(cursors + first, end - first, sizeof *cursors, compare_cursors);
    }
}

static void append_trie_node(tp_trie *trie, int32_t symbol) {
    tp_trie_node node = {symbol, -1, 0, 0};
    trie->nodes[trie->node_count++] = node;
}

/* Moves every cursor down one edge, and returns how many have further to go. Sorting makes
 * neighbours of the cursors that share an edge, so each edge is the newest node or a new one. */
static size_t grow_trie_level(tp_trie *trie, trie_cursor *cursors, size_t count) {
    sort_cursors(cursors, count);
    size_t unfinished = 0;
    for (size_t i = 0; i < count; i++) {
        trie_cursor cursor = cursors[i];
        tp_trie_node *parent = &trie->nodes[cursor.node];
        int32_t symbol = *cursor.next++;
        if (parent->child_count == 0)
            parent->first_child = trie->node_count;
        if (parent->child_count == 0 || trie->nodes[trie->node_count - 1].symbol != symbol) {
            append_trie_node(trie, symbol);
            parent->child_count++;
        }
        cursor.node = trie->node_count - 1;
        if (--cursor.rest > 0)
            cursors[unfinished++] = cursor;
        else if (trie->nodes[cursor.node].word < 0)
            trie->nodes[cursor.node].word = cursor.word;
        else
            trie->has_duplicates = true;
    }
    return unfinished;
}

/* A word ends at a -1 or after `longest` symbols. With no `cursors`, only counts the words. */
static size_t split_words(const int32_t *symbols, size_t length, size_t longest,
                          trie_cursor *cursors) {
    size_t count = 0;
    for (size_t at = 0; at < length; count++) {
        trie_cursor cursor = {symbols + at, 0, TP_TRIE_ROOT, (int32_t)count};
        for (; at < length && symbols[at] >= 0 && cursor.rest < longest; at++)
            cursor.rest++;
        if (at < length && symbols[at] < 0)
            at++;
        if (cursors)
            cursors[count] = cursor;
    }
    return count;
}

static tokpick_status build_trie(tp_trie *trie, const int32_t *symbols, size_t length,
                                 size_t longest) {
    size_t count = split_words(symbols, length, longest, NULL);
    trie_cursor *cursors = (trie_cursor *)malloc((count + 1) * sizeof *cursors);
    trie->nodes = (tp_trie_node *)malloc((length + 1) * sizeof *trie->nodes);
    trie->node_count = 0;
    trie->has_duplicates = false;
    if (!cursors || !trie->nodes) {
        free(cursors);
        return tp_fail(TOKPICK_OUT_OF_MEMORY, "no memory for an index of tokens or strings");
    }
    append_trie_node(trie, -1);
    count = split_words(symbols, length, longest, cursors);
    while (count > 0)
        count = grow_trie_level(trie, cursors, count);
    free(cursors);
    return TOKPICK_OK;
}

tokpick_status tp_trie_of_sequences(tp_trie *trie, const int32_t *symbols, size_t length) {
    return build_trie(trie, symbols, length, length);
}

tokpick_status tp_trie_of_end_tokens(tp_trie *trie, const int32_t *end_tokens, size_t count,
                                     size_t limit) {
    TP_REQUIRE(end_tokens || count == 0, "end_tokens is NULL");
    TP_LIMIT(count <= limit, "end_token_count is past its limit");
    for (size_t i = 0; i < count; i++)
        TP_REQUIRE(end_tokens[i] >= 0, "end_tokens must be 0 or more");
    return build_trie(trie, end_tokens, count, 1);
}

void tp_trie_free(tp_trie *trie) { free(trie->nodes); }

uint32_t tp_trie_child(const tp_trie *trie, uint32_t node, int32_t symbol) {
    uint32_t low = trie->nodes[node].first_child, high = low + trie->nodes[node].child_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (trie->nodes[middle].symbol == symbol)
            return middle;
        if (trie->nodes[middle].symbol < symbol)
            low = middle + 1;
        else
            high = middle;
    }
    return TP_TRIE_ROOT;
}
