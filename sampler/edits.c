/* Bias and penalties. A token's logit is computed once, in double, from all that applies. */
#include "sampler/edits.h"

#include "sampler/params.h"
#include "sampler/repeats.h"

typedef struct edit_rules {
    bool has_penalties;
    uint32_t prompt_mask;           /* all ones if presence and frequency count the prompt */
    double divisors[2], factors[2]; /* for a logit of 0 or less, and above; tables save a branch */
    double presence[2], frequency;  /* presence for a count of 0, and above */
} edit_rules;

static edit_rules rules_of(const tp_step *step) {
    const tokpick_params *params = step->params;
    double repetition = params->repetition_penalty;
    edit_rules rules = {
        step->history && step->history->seen_count > 0 &&
            (repetition != 1 || params->presence_penalty != 0 || params->frequency_penalty != 0),
        params->order == TOKPICK_ORDER_LLAMA_CPP ? ~0u : 0,
        {1, repetition},
        {repetition, 1},
        {0, params->presence_penalty},
        /* its product with any count stays finite, so no edit makes a NaN */
        tp_clamp(params->frequency_penalty, -1e300, 1e300)};
    return rules;
}

TP_INLINE double penalised(const edit_rules *rules, const tp_seen *seen, double logit) {
    int32_t count = (int32_t)(seen->in_answer + (seen->in_prompt & rules->prompt_mask));
    logit = tp_product(logit / rules->divisors[logit > 0], rules->factors[logit > 0]);
    return logit - rules->presence[count > 0] - tp_product(rules->frequency, count);
}

TP_INLINE void store_edit(tp_overlay *overlay, int32_t id, float raw, double logit) {
    float rounded = tp_flush((float)tp_clamp(logit, -FLT_MAX, FLT_MAX));
    tp_overlay_set(overlay, id, raw, tp_is_finite(raw) ? rounded : raw);
}

/* Every edit of one token, in order. */
static void edit_token(tp_overlay *overlay, const tp_step *step, const edit_rules *rules,
                       int32_t id, double bias) {
    const tp_history *history = step->history;
    float raw = tp_overlay_raw(overlay, id);
    double logit = raw + bias;
    if (rules->has_penalties && history->seen_number[id])
        logit = penalised(rules, &history->seen[history->seen_number[id] - 1], logit);
    if (history && history->dry_repeats[id])
        logit -= tp_dry_penalty(step->params, history->dry_repeats[id]);
    store_edit(overlay, id, raw, logit);
}

/* Duplicates are summed first. Meanwhile a marked token's cell holds the index of its sum. */
static void edit_biased_tokens(tp_overlay *overlay, const tp_step *step, const edit_rules *rules,
                               tokpick_workspace *ws) {
    const tokpick_params *params = step->params;
    double *sums = (double *)(void *)ws->logits;
    int32_t *ids = (int32_t *)(void *)ws->scratch, count = 0;
    for (size_t i = 0; i < params->bias_count; i++) {
        int32_t id = params->bias_ids[i];
        if (!tp_overlay_covers(overlay, id) || fabs(params->bias_values[i]) > DBL_MAX)
            continue;
        if (!tp_overlay_has(overlay, id)) {
            tp_overlay_mark(overlay, id);
            overlay->cells[id].index = count;
            ids[count] = id;
            sums[count++] = 0;
        }
        sums[overlay->cells[id].index] += params->bias_values[i];
    }
    for (int32_t i = 0; i < count; i++)
        edit_token(overlay, step, rules, ids[i], sums[i]);
}

static void edit_dry_tokens(tp_overlay *overlay, const tp_step *step, const edit_rules *rules,
                            size_t count) {
    for (size_t i = 0; i < count; i++) {
        int32_t id = (int32_t)step->history->matches[i];
        if (tp_overlay_covers(overlay, id) && !tp_overlay_has(overlay, id))
            edit_token(overlay, step, rules, id, 0);
        step->history->dry_repeats[id] = 0;
    }
}

/* What is left has only penalties. If `plain`, the row is f32 with no mask and no edit yet. */
TP_INLINE void penalise_rest(tp_overlay *given, const tp_step *step, const edit_rules *rules,
                             bool plain) {
    tp_overlay overlay = *given; /* a copy stays in registers */
    const tp_seen *seen = step->history->seen, *end = seen + step->history->seen_count;
    for (; seen < end; seen++) {
        int32_t id = seen->id;
        if (plain ? (size_t)id >= overlay.row.length
                  : !tp_overlay_covers(&overlay, id) || tp_overlay_has(&overlay, id))
            continue;
        float raw =
            tp_raw_logit(overlay.row.logits, plain ? TOKPICK_F32 : overlay.row.dtype, (size_t)id);
        float logit = (float)penalised(rules, seen, raw);
        if (tp_is_normal(raw) && tp_is_normal(logit)) /* nothing to flush or to limit */
            tp_overlay_set(&overlay, id, raw, logit);
        else
            store_edit(&overlay, id, tp_flush(raw), penalised(rules, seen, tp_flush(raw)));
    }
    given->stale_count = overlay.stale_count;
}

tokpick_status tp_apply_edits(tp_candidates *set, const tp_step *step) {
    const tokpick_params *params = step->params;
    if (step->history && set->vocab > step->history->vocab)
        return tp_fail(TOKPICK_TOO_LARGE, "the row is longer than the sampler's vocab");
    TP_TRY(tp_check_bias_ids(params, set->vocab));

    edit_rules rules = rules_of(step);
    size_t dry_count = step->history && params->dry_multiplier > 0 ? tp_find_dry_repeats(step) : 0;
    if (!rules.has_penalties && dry_count == 0 && params->bias_count == 0 && !tp_has_bans(step))
        return TOKPICK_OK;

    tp_overlay overlay = tp_overlay_begin(set);
    edit_biased_tokens(&overlay, step, &rules, set->ws);
    edit_dry_tokens(&overlay, step, &rules, dry_count);
    bool plain =
        set->row.dtype == TOKPICK_F32 && !set->row.mask && params->bias_count + dry_count == 0;
    if (rules.has_penalties && plain)
        penalise_rest(&overlay, step, &rules, true);
    else if (rules.has_penalties)
        penalise_rest(&overlay, step, &rules, false);
    tp_apply_bans(&overlay, step);
    tp_overlay_end(&overlay, set);
    return TOKPICK_OK;
}
