#include "sampler/sequence/settings.h"

#include <stdlib.h>

#include "sampler/edits/edits.h"
#include "sampler/params.h"

/* Appends an array to the settings' memory and returns the copy; with no memory, counts it. */
static void *pack_array(tp_settings *settings, const void *array, size_t bytes) {
    char *copy = (char *)settings->memory;
    size_t start = settings->bytes;
    settings->bytes += (bytes + 7) / 8 * 8;
    return copy && array ? memcpy(copy + start, array, bytes) : NULL;
}

tp_settings tp_settings_copy(const tp_settings *from, void *memory) {
    tp_settings to = *from;
    to.memory = memory;
    to.bytes = 0;
    tokpick_params *p = &to.params;
    const tokpick_param_info *info;
    for (size_t i = 0; (info = tokpick_param_at(i)); i++) {
        if (!tp_is_id_array(info))
            continue;
        const int32_t **ids = tp_param_ids(p, info);
        *ids = (int32_t *)pack_array(&to, *ids, *tp_param_count(p, info) * sizeof **ids);
    }
    p->bias_ids = (int32_t *)pack_array(&to, p->bias_ids, p->bias_count * sizeof(int32_t));
    p->bias_values = (double *)pack_array(&to, p->bias_values, p->bias_count * sizeof(double));

    tp_biases *b = &to.biases;
    size_t index_bytes = b->count > 0 ? (to.block_count + 1) * sizeof(uint32_t) : 0;
    b->tokens = (tp_bias *)pack_array(&to, b->tokens, b->count * sizeof(tp_bias));
    b->raises = (tp_raise *)pack_array(&to, b->raises, b->raise_count * sizeof(tp_raise));
    b->first_token = (uint32_t *)pack_array(&to, b->first_token, index_bytes);

    tp_trie *trie = &to.dry_breakers;
    trie->nodes =
        (tp_trie_node *)pack_array(&to, trie->nodes, trie->node_count * sizeof(tp_trie_node));
    return to;
}

static size_t lookback_of(const tokpick_params *params) {
    if (params->no_repeat_ngram > 0)
        return SIZE_MAX;
    size_t lookback = params->dry_multiplier > 0 ? tp_in_window(SIZE_MAX, params->dry_window) : 0;
    if (tp_counting_for(params).window > 0 && params->penalty_window > 0)
        lookback = tp_max_size(lookback, tp_in_window(SIZE_MAX, params->penalty_window));
    for (size_t i = 0, before = 0; i < params->bad_words_length; i++) {
        lookback = params->bad_words[i] >= 0 ? tp_max_size(lookback, before) : lookback;
        before = params->bad_words[i] >= 0 ? before + 1 : 0;
    }
    return lookback;
}

/* Prepares `loose`, whose arrays lie apart, and packs it. */
static tokpick_status pack_settings(tp_settings *settings, tp_settings *loose, size_t vocab) {
    const tokpick_params *params = &loose->params;
    TP_TRY(tp_prepare_biases(&loose->biases, params, vocab));
    TP_TRY(tp_trie_of_sequences(&loose->dry_breakers, params->dry_breakers,
                                params->dry_breakers_length));
    loose->block_count = tp_block_count(vocab);
    loose->lookback = lookback_of(params);
    void *memory = malloc(tp_settings_copy(loose, NULL).bytes);
    TP_ALLOCATED(memory, "the sampler's parameters");
    *settings = tp_settings_copy(loose, memory);
    return TOKPICK_OK;
}

tokpick_status tp_settings_create(tp_settings *settings, const tokpick_params *params,
                                  size_t vocab) {
    tp_settings loose;
    memset(&loose, 0, sizeof loose);
    TP_TRY(tp_read_params(&loose.params, params));
    TP_TRY(tp_check_bias_ids(&loose.params, vocab));
    tokpick_status status = pack_settings(settings, &loose, vocab);
    tp_free_biases(&loose.biases);
    tp_trie_free(&loose.dry_breakers);
    return status;
}
