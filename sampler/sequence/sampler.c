/* Moving a sequence along: prompts, answers, rewinds and turns. Nothing here allocates. */
#include "sampler/sequence/sampler.h"

#include "dispatch/guard.h"
#include "sampler/stages/stages.h"

tp_step tp_sampler_step(tokpick_sampler *sampler) {
    const tp_settings *settings = &sampler->settings;
    tp_step step = {
        &settings->params,      sampler->progress.position, tp_answer_length(&sampler->history),
        &sampler->history,      &settings->biases,          &settings->dry_breakers,
        sampler->progress.drift};
    return step;
}

void tp_sampler_note(tokpick_sampler *sampler, tp_candidates *set, int32_t token) {
    tp_step step = tp_sampler_step(sampler);
    int32_t steering = tp_steering_stage(step.params);
    sampler->progress.pending = token;
    sampler->progress.pending_drift =
        steering == TOKPICK_STAGE_MIROSTAT     ? tp_mirostat_learn(set, &step, token)
        : steering == TOKPICK_STAGE_ADAPTIVE_P ? tp_adaptive_p_learn(set, &step, token)
                                               : step.drift;
}

/* ---- Room ---- */

/* What an endless sampler keeps beyond its rules' needs when it forgets, and so can always rewind.
 * Forgetting the other half at once makes its cost constant for each token. */
static size_t spare_of(const tokpick_sampler *sampler) {
    return (sampler->capacity - sampler->settings.lookback) / 2;
}

static void make_room(tokpick_sampler *sampler) {
    if (sampler->history.held < sampler->capacity)
        return;
    TP_ASSERT(sampler->settings.params.endless);
    size_t kept = sampler->settings.lookback + spare_of(sampler),
           dropped = sampler->capacity - kept;
    tp_history_forget(&sampler->history, dropped);
    if (sampler->steered)
        memmove(sampler->drifts, sampler->drifts + dropped, kept * sizeof(double));
}

tokpick_status tp_sampler_check_room(const tokpick_sampler *sampler, size_t count) {
    TP_REQUIRE(sampler, "sampler is NULL");
    TP_LIMIT(count <= sampler->capacity - sampler->history.held ||
                 (sampler->settings.params.endless && count <= spare_of(sampler) + 1),
             "the history would pass the sampler's max_history");
    return TOKPICK_OK;
}

/* ---- Tokens ---- */

static tokpick_status append_prompt(tokpick_sampler *sampler, const int32_t *ids, size_t count) {
    TP_TRY(tp_sampler_check_room(sampler, sampler && sampler->settings.params.endless ? 0 : count));
    TP_LIMIT(count <= TOKPICK_MAX_HISTORY, "count is past TOKPICK_MAX_HISTORY");
    TP_REQUIRE(ids || count == 0, "ids is NULL");
    TP_REQUIRE(tp_answer_length(&sampler->history) == 0, "the prompt must come before the answer");
    for (size_t i = 0; i < count; i++) {
        make_room(sampler);
        tp_history_push(&sampler->history, ids[i], true);
    }
    sampler->progress.pending = -1;
    return TOKPICK_OK;
}

tokpick_status tokpick_sampler_prompt(tokpick_sampler *sampler, const int32_t *ids, size_t count) {
    return tp_note_failure(sampler, append_prompt(sampler, ids, count));
}

void tp_sampler_push(tokpick_sampler *sampler, int32_t token) {
    tp_progress *progress = &sampler->progress;
    make_room(sampler);
    if (sampler->steered)
        sampler->drifts[sampler->history.held] = progress->drift;
    if (token >= 0 && token == progress->pending)
        progress->drift = progress->pending_drift;
    tp_history_push(&sampler->history, token, false);
    progress->position++;
    progress->pending = -1;
}

tokpick_status tokpick_sampler_accept(tokpick_sampler *sampler, int32_t token) {
    TP_TRY(tp_note_failure(sampler, tp_sampler_check_room(sampler, 1)));
    tp_sampler_push(sampler, token);
    return TOKPICK_OK;
}

void tp_sampler_pop(tokpick_sampler *sampler, size_t count) {
    for (; count > 0; count--) {
        tp_history_pop(&sampler->history);
        sampler->progress.position--;
        sampler->progress.pending = -1;
        if (sampler->steered)
            sampler->progress.drift = sampler->drifts[sampler->history.held];
    }
}

static tokpick_status check_rewind(const tokpick_sampler *sampler, size_t count) {
    TP_REQUIRE(sampler, "sampler is NULL");
    const tp_history *history = &sampler->history;
    TP_REQUIRE(count <= tp_answer_length(history), "count is more than the answer holds");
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
    sampler->progress.pending = -1;
}

void tokpick_sampler_reset(tokpick_sampler *sampler) {
    if (!sampler)
        return;
    const tp_progress start = {0, 0, -1, 0};
    tp_history_clear(&sampler->history);
    sampler->progress = start;
}

void tokpick_sampler_reseed(tokpick_sampler *sampler, uint64_t seed, uint64_t position) {
    if (!sampler)
        return;
    sampler->settings.params.seed = seed;
    sampler->progress.position = position;
}

int32_t tokpick_sampler_pending(const tokpick_sampler *sampler) {
    return sampler ? sampler->progress.pending : -1;
}

uint64_t tokpick_sampler_position(const tokpick_sampler *sampler) {
    return sampler ? tp_answer_length(&sampler->history) : 0;
}
