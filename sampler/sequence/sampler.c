/* Moving a sequence along: prompts, outputs, rewinds and turns. Nothing here allocates. */
#include "sampler/sequence/sampler.h"

#include "dispatch/guard.h"
#include "sampler/stages/stages.h"

TP_HOT tp_step tp_sampler_step(tokpick_sampler *sampler) {
    const tp_settings *settings = &sampler->settings;
    tp_step step = {
        &settings->params,      sampler->progress.position, tp_output_length(&sampler->history),
        &sampler->history,      &settings->biases,          &settings->dry_breakers,
        sampler->progress.drift};
    return step;
}

TP_HOT tp_sampled tp_sampled_from(tp_candidates *set, const tp_step *step, int32_t token) {
    int32_t steering = tp_steering_stage(step->params);
    tp_sampled sampled = {token, step->drift};
    if (steering == TOKPICK_STAGE_MIROSTAT)
        sampled.drift = tp_mirostat_learn(set, step, token);
    else if (steering == TOKPICK_STAGE_ADAPTIVE_P)
        sampled.drift = tp_adaptive_p_learn(set, step, token);
    return sampled;
}

/* ---- Room ---- */

/* What an endless sampler keeps beyond its rules' needs when it forgets, and so can always rewind.
 * Forgetting the other half at once makes its cost constant for each token. */
static size_t spare_of(const tokpick_sampler *sampler) {
    return (sampler->capacity - sampler->settings.lookback) / 2;
}

void tp_sampler_forget(tokpick_sampler *sampler) {
    while (sampler->history.held > sampler->capacity) {
        TP_ASSERT(sampler->settings.params.endless);
        size_t dropped = sampler->capacity - sampler->settings.lookback - spare_of(sampler);
        tp_history_forget(&sampler->history, dropped);
        if (sampler->steered)
            memmove(sampler->drifts, sampler->drifts + dropped,
                    sampler->history.held * sizeof(double));
    }
}

tokpick_status tp_sampler_check_room(const tokpick_sampler *sampler, size_t count) {
    TP_REQUIRE(sampler, "sampler is NULL");
    TP_LIMIT(count <= sampler->capacity - sampler->history.held ||
                 (sampler->settings.params.endless && count <= spare_of(sampler) + 1),
             "the history would pass the sampler's max_history");
    return TOKPICK_OK;
}

/* ---- Tokens ---- */

static tokpick_status append_prompt(tokpick_sampler *sampler, const int32_t *ids, size_t count,
                                    bool is_held) {
    bool needs_room = is_held && sampler && !sampler->settings.params.endless;
    TP_TRY(tp_sampler_check_room(sampler, needs_room ? count : 0));
    TP_LIMIT(count <= TOKPICK_MAX_HISTORY, "count is past TOKPICK_MAX_HISTORY");
    TP_REQUIRE(ids || count == 0, "ids is NULL");
    TP_REQUIRE(tp_output_length(&sampler->history) == 0, "the prompt must come before the output");
    uint64_t position = sampler->progress.position;
    for (size_t i = 0; i < count; i++) {
        position = tp_position_after(position, ids[i]);
        if (is_held)
            tp_history_push(&sampler->history, ids[i], true);
        if (sampler->history.held > sampler->capacity)
            tp_sampler_forget(sampler);
    }
    sampler->progress.position = position;
    sampler->progress.sampled.token = -1;
    return TOKPICK_OK;
}

tokpick_status tokpick_sampler_context(tokpick_sampler *sampler, const int32_t *ids, size_t count) {
    return tp_note_failure(sampler, append_prompt(sampler, ids, count, false));
}

tokpick_status tokpick_sampler_prompt(tokpick_sampler *sampler, const int32_t *ids, size_t count) {
    return tp_note_failure(sampler, append_prompt(sampler, ids, count, true));
}

void tp_sampler_push(tokpick_sampler *sampler, int32_t token) {
    tp_progress *progress = &sampler->progress;
    if (sampler->steered)
        sampler->drifts[sampler->history.held] = progress->drift;
    const tokpick_params *params = &sampler->settings.params;
    bool always_learns = params->mirostat_tau > 0 && tp_follows(params, TP_MIROSTAT_ALWAYS_LEARNS);
    if (progress->sampled.token >= 0 && (token == progress->sampled.token || always_learns))
        progress->drift = progress->sampled.drift;
    tp_history_push(&sampler->history, token, false);
    progress->position = tp_position_after(progress->position, token);
    progress->sampled.token = -1;
}

tokpick_status tokpick_sampler_accept(tokpick_sampler *sampler, int32_t token) {
    TP_TRY(tp_note_failure(sampler, tp_sampler_check_room(sampler, 1)));
    tp_sampler_push(sampler, token);
    tp_sampler_forget(sampler);
    return TOKPICK_OK;
}

void tp_sampler_pop(tokpick_sampler *sampler, size_t count) {
    tp_history *history = &sampler->history;
    tp_progress *progress = &sampler->progress;
    for (; count > 0; count--) {
        tp_history_pop(history);
        progress->position = tp_position_before(progress->position, history->tokens[history->held]);
        progress->sampled.token = -1;
        if (sampler->steered)
            progress->drift = sampler->drifts[history->held];
    }
}

static tokpick_status check_rewind(const tokpick_sampler *sampler, size_t count) {
    TP_REQUIRE(sampler, "sampler is NULL");
    const tp_history *history = &sampler->history;
    TP_REQUIRE(count <= tp_output_length(history), "count is more than the output holds");
    size_t needed = tp_min_size(sampler->settings.lookback, history->held);
    TP_LIMIT(history->forgotten == 0 || count <= history->held - needed,
             "count reaches back to tokens that the sampler has forgotten");
    return TOKPICK_OK;
}

tokpick_status tokpick_sampler_rewind(tokpick_sampler *sampler, size_t count) {
    TP_TRY(tp_note_failure(sampler, check_rewind(sampler, count)));
    tp_sampler_pop(sampler, count);
    return TOKPICK_OK;
}

void tokpick_sampler_new_turn(tokpick_sampler *sampler) {
    if (!sampler)
        return;
    tp_history_end_turn(&sampler->history);
    sampler->progress.sampled.token = -1;
}

void tokpick_sampler_reset(tokpick_sampler *sampler) {
    if (!sampler)
        return;
    const tp_progress start = {0, 0, {-1, 0}};
    tp_history_clear(&sampler->history);
    sampler->progress = start;
}

void tokpick_sampler_reseed(tokpick_sampler *sampler, uint64_t seed, uint64_t position) {
    if (!sampler)
        return;
    sampler->settings.params.seed = seed;
    if (position != TOKPICK_FOLLOW_TEXT)
        sampler->progress.position = position;
}

int32_t tokpick_sampler_pending(const tokpick_sampler *sampler) {
    return sampler ? sampler->progress.sampled.token : -1;
}

uint64_t tokpick_sampler_position(const tokpick_sampler *sampler) {
    return sampler ? tp_output_length(&sampler->history) : 0;
}
