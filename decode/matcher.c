#include "decode/matcher.h"

#include "decode/saving.h"

/* Counts no further than is needed to refuse a string. */
static size_t stop_string_length(const tokpick_stop_params *params, size_t index) {
    if (params->string_lengths)
        return params->string_lengths[index];
    size_t length = 0;
    while (length <= TOKPICK_MAX_STOP_BYTES && params->strings[index][length] != '\0')
        length++;
    return length;
}

static tokpick_status measure_stop_strings(const tokpick_stop_params *params, size_t *total) {
    TP_REQUIRE(params->strings || params->string_count == 0, "strings is NULL");
    TP_LIMIT(params->string_count <= TOKPICK_MAX_STOP_BYTES,
             "string_count is past TOKPICK_MAX_STOP_BYTES");
    *total = 0;
    for (size_t i = 0; i < params->string_count; i++) {
        TP_REQUIRE(params->strings[i], "a stop string is NULL");
        size_t length = stop_string_length(params, i);
        TP_REQUIRE(length > 0, "a stop string is empty");
        TP_LIMIT(length <= TOKPICK_MAX_STOP_BYTES - *total,
                 "the stop strings are past TOKPICK_MAX_STOP_BYTES");
        *total += length;
    }
    return TOKPICK_OK;
}

static tokpick_status copy_stop_strings(tp_matcher *matcher, const tokpick_stop_params *params) {
    size_t total, count = 0;
    TP_TRY(measure_stop_strings(params, &total));
    int32_t *symbols = (int32_t *)calloc(total + params->string_count + 1, sizeof *symbols);
    TP_ALLOCATED(symbols, "the stop strings");
    for (size_t i = 0; i < params->string_count; i++) {
        size_t length = stop_string_length(params, i);
        for (size_t at = 0; at < length; at++)
            symbols[count++] = (unsigned char)params->strings[i][at];
        symbols[count++] = -1;
    }
    matcher->symbols = symbols;
    matcher->symbol_count = count;
    return TOKPICK_OK;
}

/* A fallback is shorter than its state, so in the trie's order it is always complete first. */
static void link_match_states(tp_matcher *matcher) {
    const tp_trie_node *nodes = matcher->strings.nodes;
    tp_match_state *states = matcher->states;
    for (uint32_t parent = 0; parent < matcher->strings.node_count; parent++) {
        for (uint32_t i = 0; i < nodes[parent].child_count; i++) {
            uint32_t child = nodes[parent].first_child + i, fallback = TP_TRIE_ROOT;
            if (parent != TP_TRIE_ROOT)
                fallback = tp_matcher_next(matcher, states[parent].fallback, nodes[child].symbol);
            states[child].length = states[parent].length + 1;
            states[child].fallback = fallback;
            states[child].ending = nodes[child].word >= 0 ? child : states[fallback].ending;
        }
    }
    matcher->longest = states[matcher->strings.node_count - 1].length;
}

static tokpick_status index_stop_strings(tp_matcher *matcher) {
    TP_TRY(tp_trie_of_sequences(&matcher->strings, matcher->symbols, matcher->symbol_count));
    matcher->states = (tp_match_state *)calloc(matcher->strings.node_count, sizeof(tp_match_state));
    TP_ALLOCATED(matcher->states, "the stop strings");
    link_match_states(matcher);
    return TOKPICK_OK;
}

tokpick_status tp_matcher_build(tp_matcher *matcher, const tokpick_stop_params *params) {
    TP_TRY(copy_stop_strings(matcher, params));
    return index_stop_strings(matcher);
}

tokpick_status tp_matcher_restore(tp_matcher *matcher, const int32_t *symbols, size_t count) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_byte = (uint32_t)symbols[i] <= UINT8_MAX;
        TP_INTACT(is_byte ? i + 1 < count : symbols[i] == -1 && i > 0 && symbols[i - 1] != -1);
        total += is_byte;
    }
    TP_INTACT(total <= TOKPICK_MAX_STOP_BYTES);
    matcher->symbols = tp_copy_of_ids(symbols, count, 0);
    matcher->symbol_count = count;
    TP_ALLOCATED(matcher->symbols, "the stop strings");
    return index_stop_strings(matcher);
}

void tp_matcher_free(tp_matcher *matcher) {
    tp_trie_free(&matcher->strings);
    free(matcher->states);
    free(matcher->symbols);
}

/* A byte lengthens the state by at most one and each fallback shortens it, so over a whole stream
 * the loop runs at most twice a byte. */
uint32_t tp_matcher_next(const tp_matcher *matcher, uint32_t state, int32_t byte) {
    for (;; state = matcher->states[state].fallback) {
        uint32_t child = tp_trie_child(&matcher->strings, state, byte);
        if (child != TP_TRIE_ROOT || state == TP_TRIE_ROOT)
            return child;
    }
}

uint32_t tp_matcher_open_state(const tp_matcher *matcher, uint32_t state) {
    while (state != TP_TRIE_ROOT && matcher->strings.nodes[state].child_count == 0)
        state = matcher->states[state].fallback;
    return state;
}
