/* An immutable trie over symbols of 0 or more: the tokens of labels or breakers, the bytes of stop
 * strings, or single ids as a set. Building costs O(n log n) for n symbols, whatever they are. */
#ifndef TOKPICK_SAMPLER_TRIE_H
#define TOKPICK_SAMPLER_TRIE_H

#include "dispatch/status.h"

/* The root is no node's child, so its number also means "no such child". */
#define TP_TRIE_ROOT 0u

typedef struct tp_trie_node {
    int32_t symbol; /* on the edge from its parent */
    int32_t word;   /* the index of the first word that ends here, or -1 */
    uint32_t first_child;
    uint32_t child_count;
} tp_trie_node;

/* Nodes are numbered level by level, and a node's children are neighbours in ascending order.
 * A zeroed trie, or one whose building failed, may be freed. */
typedef struct tp_trie {
    tp_trie_node *nodes;
    uint32_t node_count;
    bool has_duplicates;
} tp_trie;

/* The words are "sequences" as tokpick.h defines them, which the caller has checked. */
TP_INTERNAL tokpick_status tp_trie_of_sequences(tp_trie *trie, const int32_t *symbols,
                                                size_t length);

/* Each end token is a word. They are checked here, and there may be `limit` of them. */
TP_INTERNAL tokpick_status tp_trie_of_end_tokens(tp_trie *trie, const int32_t *end_tokens,
                                                 size_t count, size_t limit);

TP_INTERNAL void tp_trie_free(tp_trie *trie);

TP_INTERNAL uint32_t tp_trie_child(const tp_trie *trie, uint32_t node, int32_t symbol);

/* The index of the word that is just `symbol`, or -1. */
TP_INLINE int32_t tp_trie_find(const tp_trie *trie, int32_t symbol) {
    return trie->nodes[tp_trie_child(trie, TP_TRIE_ROOT, symbol)].word;
}

#endif
