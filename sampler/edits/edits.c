/* A sampler's biases and penalties are left for the kernels, which apply them to the blocks that
 * they read. So all that a step does here is to keep the block maxima upper bounds, which for
 * penalties that only lower logits is nothing at all. DRY's few tokens are laid over the row. */
#include "sampler/edits/edits.h"

#include "sampler/params.h"

static tp_edits edits_of(const tp_step *step, double shift) {
    const tokpick_params *params = step->params;
    tp_edits edits = {step->biases->tokens,
                      step->biases->count > 0 ? step->biases->first_token : NULL,
                      step->history->seen,
                      step->history->seen_count > 0 ? step->history->first_seen : NULL,
                      tp_follows(params, TP_PENALISES_PROMPT) ? ~0u : 0,
                      {1, params->repetition_penalty},
                      {params->repetition_penalty, 1},
                      {0, params->presence_penalty},
                      /* its product with any count stays finite, so no edit makes a NaN */
                      tp_clamp(params->frequency_penalty, -1e300, 1e300),
                      params->repetition_penalty == 1 ? 0 : shift};
    return edits;
}

static float edited_logit(const tp_candidates *set, const tp_step *step, int32_t id,
                          const tp_seen *seen, double dry) {
    return tp_edited_logit(&set->ws->edits, tp_unedited_logit(set, id),
                           tp_find_bias(step->biases, id), seen, dry);
}

static void raise_maxima(tp_candidates *set, const tp_step *step) {
    const tp_raise *raises = step->biases->raises;
    for (size_t i = 0; i < step->biases->raise_count && raises[i].block < set->block_count; i++) {
        float *maximum = &set->ws->block_maxima[raises[i].block];
        *maximum = raises[i].amount > DBL_MAX
                       ? INFINITY
                       : tp_round_edit(*maximum, *maximum + raises[i].amount);
    }
    const tokpick_params *params = step->params;
    /* Adding a shift and taking it away again may round upward. */
    if (params->repetition_penalty >= 1 && params->presence_penalty >= 0 &&
        params->frequency_penalty >= 0 && set->ws->edits.shift == 0)
        return;
    for (size_t i = 0; i < step->history->seen_count; i++) {
        const tp_seen *seen = &step->history->seen[i];
        if (tp_is_editable(set, seen->id))
            tp_raise_maximum(set, (size_t)seen->id / TP_BLOCK,
                             edited_logit(set, step, seen->id, seen, 0));
    }
}

static void overlay_dry(tp_candidates *set, const tp_step *step) {
    tp_history *history = step->history;
    size_t found = tp_find_dry_repeats(history, step->params, step->dry_breakers), count = 0;
    tp_repeat *repeats = history->repeats;
    uint32_t *longest = set->ws->longest_repeats;
    for (size_t i = 0; i < found; i++) {
        if (tp_is_editable(set, repeats[i].next)) {
            longest[repeats[i].next] = 0;
            repeats[count++] = repeats[i];
        }
    }
    for (size_t i = 0; i < count; i++)
        if (repeats[i].length > longest[repeats[i].next])
            longest[repeats[i].next] = repeats[i].length;
    for (size_t i = 0; i < count; i++) {
        int32_t id = repeats[i].next;
        if (tp_is_overlaid(set, id))
            continue;
        const tp_seen *seen = history->seen_count ? tp_history_find(history, id, false) : NULL;
        tp_overlay(set, id,
                   edited_logit(set, step, id, seen, tp_dry_penalty(step->params, longest[id])));
    }
}

static tokpick_status apply_sampler_edits(tp_candidates *set, const tp_step *step) {
    const tp_biases *biases = step->biases;
    TP_REQUIRE(biases->count == 0 || (size_t)biases->tokens[biases->count - 1].id < set->vocab,
               "bias_ids must be inside the row");
    set->ws->edits = edits_of(step, set->shift);
    if (set->ws->edits.first_bias || set->ws->edits.first_seen) {
        set->row.edits = &set->ws->edits;
        tp_loosen_maxima(set);
        raise_maxima(set, step);
    }
    if (step->params->dry_multiplier > 0)
        overlay_dry(set, step);
    return TOKPICK_OK;
}

tokpick_status tp_apply_edits(tp_candidates *set, const tp_step *step) {
    if (step->history) {
        TP_TRY(apply_sampler_edits(set, step));
    } else if (step->params->bias_count > 0) {
        TP_TRY(tp_check_bias_ids(step->params, set->vocab));
        tp_overlay_biases(set, step->params);
    }
    tp_apply_bans(set, step);
    return TOKPICK_OK;
}
