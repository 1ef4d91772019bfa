/* The order of a step: scan, edit, filter, draw. */
#include "sampler/step.h"

#include "sampler/draw/constrained.h"
#include "sampler/draw/gumbel.h"
#include "sampler/edits/edits.h"
#include "sampler/scan.h"
#include "sampler/stages/stages.h"

static bool can_wait(const tp_candidates *set, const tp_step *step, const tp_stage *const *stages) {
    bool can = (*stages)->traits & TP_MAY_WAIT && !set->has_list && tp_is_threshold_alone(set) &&
               step->params->min_keep <= 1 && tp_is_ordinary_temperature(set->temperature);
    while (can && *++stages)
        can = !((*stages)->traits & TP_NEEDS_EXACT_SET);
    return can;
}

/* Weighing a whole row costs several reads, and a filter that keeps the winner does not change it.
 * So top-p stays pending while the later stages run, and only the winner is tested against it. If
 * that test is too close to call, this is the one place where the pending filter is resolved. */
static int32_t filter_and_draw(tp_candidates *set, const tp_step *step,
                               const tp_stage *const *stages) {
    tp_noise noise = tp_step_noise(step, TP_FOR_DRAW);
    for (; *stages && !can_wait(set, step, stages); stages++)
        (*stages)->run(set, step);
    if (*stages) {
        const tp_candidates before = *set;
        tp_run_stages(set, step, stages + 1);
        int32_t winner = tp_draw_in_nucleus(set, &before, step->params->top_p, noise);
        if (winner >= 0)
            return winner;
        *set = before;
        tp_run_stages(set, step, stages);
    }
    return tp_gumbel_max(set, noise, NULL).id;
}

static tokpick_status open_edited(tp_candidates *set, tokpick_workspace *ws, const tokpick_row *row,
                                  const tp_step *step) {
    tp_scan_row(set, ws, row);
    TP_TRY(tp_apply_edits(set, step));
    return tp_find_top(set);
}

/* Runs the step if a few questions settle it. Otherwise gives `row` the grammar's full mask. */
static bool try_grammar(tp_candidates *set, tokpick_workspace *ws, tokpick_row *row,
                        const tp_step *step, const tp_stage *const *stages, int32_t *token) {
    tp_questions questions;
    tokpick_row unasked = *row; /* which scans faster than behind a mask of all ones */
    tp_questions_begin(&questions, ws, row);
    tokpick_status status = open_edited(set, ws, &unasked, step);
    set->row.mask = row->mask;
    if (status == TOKPICK_OK && tp_run_constrained(set, step, stages, &questions, token))
        return true;
    if (status == TOKPICK_OK || status == TOKPICK_NAN_LOGIT || status == TOKPICK_NO_CANDIDATE)
        tp_ask_everything(&questions);
    return false;
}

tokpick_status tp_run_step(tp_candidates *set, tokpick_workspace *ws, const tokpick_row *row,
                           const tp_step *step, int32_t *token) {
    tokpick_row own;
    TP_TRY(tp_read_row(&own, row, ws));
    bool is_constrained = own.mask || own.grammar;
    if (step->params->allowed_count > 0)
        tp_allow_only(&own, ws, step->params->allowed_ids, step->params->allowed_count);
    const tp_stage *stages[TP_STAGE_COUNT + 1];
    tp_plan_stages(step, stages);
    if (own.grammar && try_grammar(set, ws, &own, step, stages, token))
        return TOKPICK_OK;

    tokpick_status status = open_edited(set, ws, &own, step);
    if (status == TOKPICK_NO_CANDIDATE && is_constrained && tp_is_too_short(step)) {
        tp_step long_enough = *step; /* a finished grammar beats the minimum length */
        long_enough.answer_length = UINT64_MAX;
        status = open_edited(set, ws, &own, &long_enough);
    }
    TP_TRY(status);
    tp_keep_forced(set);
    if (token)
        *token = filter_and_draw(set, step, stages);
    else
        tp_run_stages(set, step, stages);
    return TOKPICK_OK;
}
