/* Finds stop strings in a stream of bytes, with an Aho-Corasick automaton: the time is linear in
 * the stream, however many strings there are and however they overlap. */
#ifndef TOKPICK_DECODE_MATCHER_H
#define TOKPICK_DECODE_MATCHER_H

#include "sampler/trie.h"

/* A state is the longest suffix of the stream that begins a string: a node of the strings' trie. */
typedef struct tp_match_state {
    uint32_t length;
    uint32_t fallback; /* the state of its own longest proper suffix */
    uint32_t ending;   /* the state of the longest string that it ends with, or TP_TRIE_ROOT */
} tp_match_state;

/* A zeroed matcher, or one whose building failed, may be freed. */
typedef struct tp_matcher {
    tp_trie strings;
    tp_match_state *states;
    size_t longest;
    int32_t *symbols; /* the strings' bytes as they were given, with -1 after each string */
    size_t symbol_count;
} tp_matcher;

/* Checks and copies the strings of `params`. */
TP_INTERNAL tokpick_status tp_matcher_build(tp_matcher *matcher, const tokpick_stop_params *params);
/* The same from saved `symbols`. */
TP_INTERNAL tokpick_status tp_matcher_restore(tp_matcher *matcher, const int32_t *symbols,
                                              size_t count);
TP_INTERNAL void tp_matcher_free(tp_matcher *matcher);

/* The state after one more byte. The first state is TP_TRIE_ROOT. */
TP_INTERNAL uint32_t tp_matcher_next(const tp_matcher *matcher, uint32_t state, int32_t byte);

/* The same state, less any whole string at its start that nothing can continue. */
TP_INTERNAL uint32_t tp_matcher_open_state(const tp_matcher *matcher, uint32_t state);

#endif
