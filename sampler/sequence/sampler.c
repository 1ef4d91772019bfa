#include "sampler/sequence/sampler.h"

#include <stdlib.h>

#include "sampler/params.h"
#include "sampler/stages/stages.h"

/* ---- Settings ----------------------------------------------------------------------------- */

static void *copy_array(char **to, const void *from, size_t bytes) {
    void *copy = bytes ? memcpy(*to, from, bytes) : NULL;
    *to += bytes;
    return copy;
}

static void free_settings(tp_settings *settings) {
    free(settings->arrays);
    tp_trie_free(&settings->dry_breakers);
}

/* `settings` is zeroed, and may be freed after a failure. */
static tokpick_status own_arrays(tp_settings *settings) {
    tokpick_params *p = &settings->params;
    size_t id = sizeof(int32_t), values = p->bias_count * sizeof(double);
    size_t ids = p->bias_count + p->dry_breakers_length + p->end_token_count + p->bad_words_length;
    char *next = (char *)malloc(values + ids * id + 1);
    settings->arrays = next;
    TP_ALLOCATED(next, "the sampler's parameters");
    p->bias_values = (double *)copy_array(&next, p->bias_values, values);
    p->bias_ids = (int32_t *)copy_array(&next, p->bias_ids, p->bias_count * id);
    p->dry_breakers = (int32_t *)copy_array(&next, p->dry_breakers, p->dry_breakers_length * id);
    p->end_tokens = (int32_t *)copy_array(&next, p->end_tokens, p->end_token_count * id);
    p->bad_words = (int32_t *)copy_array(&next, p->bad_words, p->bad_words_length * id);
    return tp_trie_of_sequences(&settings->dry_breakers, p->dry_breakers, p->dry_breakers_length);
}

tokpick_status tokpick_sampler_set_params(tokpick_sampler *sampler, const tokpick_params *params) {
    TP_REQUIRE(sampler, "sampler is NULL");
    tp_settings settings;
    memset(&settings, 0, sizeof settings);
    TP_TRY(tp_read_params(&settings.params, params));
    TP_TRY(tp_check_bias_ids(&settings.params, sampler->history.vocab));
    tokpick_status status = own_arrays(&settings);
    free_settings(status == TOKPICK_OK ? &sampler->settings : &settings);
    TP_TRY(status);
    sampler->settings = settings;
    tp_history_set_window(&sampler->history, settings.params.penalty_window);
    return TOKPICK_OK;
}

/* ---- Lifetime ----------------------------------------------------------------------------- */

static tokpick_status build_sampler(tokpick_sampler *sampler, const tokpick_params *params,
                                    size_t vocab, size_t max_history) {
    TP_TRY(tp_history_allocate(&sampler->history, vocab, max_history));
    sampler->drifts = (double *)malloc((max_history + 1) * sizeof(double));
    TP_ALLOCATED(sampler->drifts, "the sampler's history");
    sampler->drifts[0] = 0;
    sampler->sampled = -1;
    return tokpick_sampler_set_params(sampler, params);
}

tokpick_status tokpick_sampler_create(const tokpick_params *params, size_t vocab,
                                      size_t max_history, tokpick_sampler **out) {
    TP_CLEAR(out, NULL);
    TP_TRY(tp_check_vocab(vocab));
    TP_LIMIT(max_history <= TOKPICK_MAX_HISTORY, "max_history is past TOKPICK_MAX_HISTORY");
    tokpick_sampler *sampler = (tokpick_sampler *)calloc(1, sizeof *sampler);
    TP_ALLOCATED(sampler, "the sampler");
    tokpick_status status = build_sampler(sampler, params, vocab, max_history);
    if (status == TOKPICK_OK)
        *out = sampler;
    else
        tokpick_sampler_destroy(sampler);
    return status;
}

tokpick_status tokpick_sampler_clone(const tokpick_sampler *sampler, tokpick_sampler **out) {
    TP_CLEAR(out, NULL);
    TP_REQUIRE(sampler, "sampler is NULL");
    const tp_history *history = &sampler->history;
    TP_TRY(
        tokpick_sampler_create(&sampler->settings.params, history->vocab, history->capacity, out));
    tokpick_sampler *clone = *out;
    for (size_t i = 0; i < history->length; i++)
        tp_history_push(&clone->history, history->tokens[i], i < history->prompt_length);
    memcpy(clone->drifts, sampler->drifts,
           ((size_t)tokpick_sampler_position(sampler) + 1) * sizeof(double));
    clone->sampled = sampler->sampled;
    clone->drift_if_accepted = sampler->drift_if_accepted;
    return TOKPICK_OK;
}

void tokpick_sampler_destroy(tokpick_sampler *sampler) {
    if (!sampler)
        return;
    free_settings(&sampler->settings);
    tp_history_free(&sampler->history);
    free(sampler->drifts);
    free(sampler);
}

/* ---- History ------------------------------------------------------------------------------ */

uint64_t tokpick_sampler_position(const tokpick_sampler *sampler) {
    return sampler ? sampler->history.length - sampler->history.prompt_length : 0;
}

tokpick_status tp_sampler_check_room(const tokpick_sampler *sampler, size_t count) {
    TP_REQUIRE(sampler, "sampler is NULL");
    TP_LIMIT(count <= sampler->history.capacity - sampler->history.length,
             "the history would pass the sampler's max_history");
    return TOKPICK_OK;
}

tokpick_status tokpick_sampler_prompt(tokpick_sampler *sampler, const int32_t *ids, size_t count) {
    TP_TRY(tp_sampler_check_room(sampler, count));
    TP_REQUIRE(ids || count == 0, "ids is NULL");
    TP_REQUIRE(tokpick_sampler_position(sampler) == 0, "the prompt must come before the answer");
    for (size_t i = 0; i < count; i++)
        tp_history_push(&sampler->history, ids[i], true);
    sampler->sampled = -1;
    return TOKPICK_OK;
}

tokpick_status tokpick_sampler_accept(tokpick_sampler *sampler, int32_t token) {
    TP_TRY(tp_sampler_check_room(sampler, 1));
    double *drift = sampler->drifts + tokpick_sampler_position(sampler);
    drift[1] = token >= 0 && token == sampler->sampled ? sampler->drift_if_accepted : drift[0];
    tp_history_push(&sampler->history, token, false);
    sampler->sampled = -1;
    return TOKPICK_OK;
}

tokpick_status tokpick_sampler_rewind(tokpick_sampler *sampler, size_t count) {
    TP_REQUIRE(sampler, "sampler is NULL");
    TP_REQUIRE(count <= tokpick_sampler_position(sampler), "count is more than the answer holds");
    tp_history_truncate(&sampler->history, sampler->history.length - count);
    sampler->sampled = count > 0 ? -1 : sampler->sampled;
    return TOKPICK_OK;
}

void tokpick_sampler_reset(tokpick_sampler *sampler) {
    if (!sampler)
        return;
    tp_history_truncate(&sampler->history, 0);
    sampler->sampled = -1;
}

tp_step tp_sampler_step(tokpick_sampler *sampler) {
    uint64_t position = tokpick_sampler_position(sampler);
    tp_step step = {&sampler->settings.params, position, &sampler->history,
                    &sampler->settings.dry_breakers, sampler->drifts[position]};
    return step;
}

void tp_sampler_note(tokpick_sampler *sampler, tp_candidates *set, int32_t token) {
    tp_step step = tp_sampler_step(sampler);
    sampler->sampled = step.params->mirostat_tau > 0 ? token : -1;
    if (sampler->sampled >= 0)
        sampler->drift_if_accepted = tp_mirostat_learn(
            &step, tp_log_weight(set, tp_logit_of(set, token)) - tp_log(tp_mass(set)));
}
