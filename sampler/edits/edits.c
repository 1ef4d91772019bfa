/* Bias and penalties. A token's logit is computed once, in double, from all that applies. */
#include "sampler/edits/edits.h"

#include "sampler/params.h"

static bool has_penalties(const tp_step *step) {
    const tokpick_params *params = step->params;
    return step->history && step->history->seen_count > 0 &&
           (params->repetition_penalty != 1 || params->presence_penalty != 0 ||
            params->frequency_penalty != 0);
}

static tp_penalties penalties_of(const tp_step *step) {
    const tokpick_params *params = step->params;
    tp_penalties penalties = {step->history->seen,
                              step->history->first_seen,
                              params->order == TOKPICK_ORDER_LLAMA_CPP ? ~0u : 0,
                              {1, params->repetition_penalty},
                              {params->repetition_penalty, 1},
                              {0, params->presence_penalty},
                              /* its product with any count stays finite, so no edit makes a NaN */
                              tp_clamp(params->frequency_penalty, -1e300, 1e300)};
    return penalties;
}

/* A penalty matters before its block is read only if it may move that block's maximum. */
TP_INLINE void invalidate_penalised_maxima(tp_overlay *overlay, size_t count, tokpick_dtype dtype,
                                           bool may_raise) {
    const tp_source row = overlay->row;
    const float *maxima = overlay->maxima;
    const tp_seen *seen = row.penalties->seen, *end = seen + count;
    for (; seen < end; seen++) {
        size_t id = (size_t)seen->id;
        if (id >= row.length)
            continue;
        float highest = tp_flush(tp_raw_logit(row.logits, dtype, id));
        if (may_raise)
            highest = tp_max_float(highest, tp_penalised_logit(row.penalties, seen, highest));
        if (highest >= maxima[id / TP_BLOCK] && tp_overlay_covers(overlay, seen->id))
            tp_overlay_invalidate(overlay, id / TP_BLOCK);
    }
}

static void add_penalties(tp_overlay *overlay, tp_candidates *set, const tp_step *step) {
    const tokpick_params *params = step->params;
    set->penalties = penalties_of(step);
    overlay->row.penalties = &set->penalties;
    bool may_raise = params->repetition_penalty < 1 || params->presence_penalty < 0 ||
                     params->frequency_penalty < 0;
    if (set->row.dtype == TOKPICK_F32 && !may_raise) /* a loop of its own for the usual case */
        invalidate_penalised_maxima(overlay, step->history->seen_count, TOKPICK_F32, false);
    else
        invalidate_penalised_maxima(overlay, step->history->seen_count, set->row.dtype, may_raise);
}

/* Every edit of one token, in order. */
static void edit_token(tp_overlay *overlay, const tp_step *step, int32_t id, double bias) {
    const tp_penalties *penalties = overlay->row.penalties;
    float raw = tp_overlay_raw(overlay, id);
    double logit = raw + bias;
    uint32_t number = step->history && penalties ? step->history->seen_number[id] : 0;
    if (number)
        logit = tp_penalised(penalties, &penalties->seen[number - 1], logit);
    if (step->history && step->history->dry_repeats[id])
        logit -= tp_dry_penalty(step->params, step->history->dry_repeats[id]);
    tp_overlay_set(overlay, id, raw, tp_round_edit(raw, logit));
}

/* Adds to a token's sum of biases, whose halves lie in two arrays that are idle. */
static double add_to_sum(tokpick_workspace *ws, int32_t id, double bias) {
    double sum;
    memcpy(&sum, &ws->logits[id], 4);
    memcpy((char *)&sum + 4, &ws->scratch[id], 4);
    sum += bias;
    memcpy(&ws->logits[id], &sum, 4);
    memcpy(&ws->scratch[id], (char *)&sum + 4, 4);
    return sum;
}

/* Duplicates are summed first. */
static void edit_biased_tokens(tp_overlay *overlay, const tp_step *step, tokpick_workspace *ws) {
    const int32_t *ids = step->params->bias_ids;
    size_t count = step->params->bias_count;
    for (size_t i = 0; i < count; i++)
        ws->logits[ids[i]] = ws->scratch[ids[i]] = 0;
    for (size_t i = 0; i < count; i++)
        if (fabs(step->params->bias_values[i]) <= DBL_MAX)
            add_to_sum(ws, ids[i], step->params->bias_values[i]);
    for (size_t i = 0; i < count; i++)
        if (tp_overlay_covers(overlay, ids[i]) && !tp_overlay_has(overlay, ids[i]))
            edit_token(overlay, step, ids[i], add_to_sum(ws, ids[i], 0));
}

static void edit_dry_tokens(tp_overlay *overlay, const tp_step *step, size_t count) {
    for (size_t i = 0; i < count; i++) {
        int32_t id = (int32_t)step->history->matches[i];
        if (tp_overlay_covers(overlay, id) && !tp_overlay_has(overlay, id))
            edit_token(overlay, step, id, 0);
        step->history->dry_repeats[id] = 0;
    }
}

tokpick_status tp_apply_edits(tp_candidates *set, const tp_step *step) {
    const tokpick_params *params = step->params;
    TP_LIMIT(!step->history || set->vocab <= step->history->vocab,
             "the row is longer than the sampler's vocab");
    TP_TRY(tp_check_bias_ids(params, set->vocab));

    size_t dry_count = step->history && params->dry_multiplier > 0
                           ? tp_find_dry_repeats(step->history, params, step->dry_breakers)
                           : 0;
    if (!has_penalties(step) && dry_count == 0 && params->bias_count == 0 && !tp_has_bans(step))
        return TOKPICK_OK;

    tp_overlay overlay = tp_overlay_begin(set);
    if (has_penalties(step))
        add_penalties(&overlay, set, step);
    edit_biased_tokens(&overlay, step, set->ws);
    edit_dry_tokens(&overlay, step, dry_count);
    tp_apply_bans(&overlay, step);
    tp_overlay_end(&overlay, set);
    return TOKPICK_OK;
}
