/* The order of a step: scan, edit, filter, draw. */
#include "sampler/step.h"

#include "sampler/draw/constrained.h"
#include "sampler/draw/deferred.h"
#include "sampler/edits/edits.h"
#include "sampler/scan.h"
#include "sampler/stages/stages.h"

static tokpick_status open_edited(tp_candidates *set, tokpick_workspace *ws, const tokpick_row *row,
                                  const tp_step *step) {
    TP_LIMIT(!step->history || row->length <= step->history->vocab,
             "the row is longer than the sampler's vocab");
    tp_scan_row(set, ws, row);
    if (tp_has_edits(step))
        TP_TRY(tp_apply_edits(set, step));
    return tp_find_top(set);
}

/* Runs the step if a few checks settle it. Otherwise gives `row` the grammar's full mask. */
static bool try_grammar(tp_candidates *set, tokpick_workspace *ws, tokpick_row *row,
                        const tp_step *step, const tp_stage *const *stages, int32_t *token) {
    tp_checker checker;
    tokpick_row unchecked = *row; /* which scans faster than behind a mask of all ones */
    tp_begin_checking(&checker, ws, row);
    tokpick_status status = open_edited(set, ws, &unchecked, step);
    set->row.mask = row->mask;
    if (status == TOKPICK_OK && tp_run_constrained(set, step, stages, &checker, token))
        return true;
    if (status == TOKPICK_OK || status == TOKPICK_NAN_LOGIT || status == TOKPICK_NO_CANDIDATE)
        tp_check_everything(&checker);
    return false;
}

tokpick_status tp_run_step(tp_candidates *set, tokpick_workspace *ws, const tokpick_row *row,
                           const tp_step *step, int32_t *token) {
    tokpick_row own = *row;
    bool is_constrained = own.mask || own.grammar;
    if (step->params->allowed_ids)
        tp_allow_only(&own, ws, step->params->allowed_ids, step->params->allowed_count);
    const tp_stage *stages[TP_STAGE_COUNT + 1];
    tp_plan_stages(step, stages);
    if (own.grammar && try_grammar(set, ws, &own, step, stages, token))
        return TOKPICK_OK;

    tokpick_status status = open_edited(set, ws, &own, step);
    if (status == TOKPICK_NO_CANDIDATE && is_constrained && tp_is_too_short(step)) {
        tp_step long_enough = *step; /* a finished grammar beats the minimum length */
        long_enough.output_length = UINT64_MAX;
        status = open_edited(set, ws, &own, &long_enough);
    }
    TP_TRY(status);
    tp_keep_forced(set);
    if (token)
        *token = tp_filter_and_draw(set, step, stages);
    else
        tp_run_stages(set, step, stages);
    return TOKPICK_OK;
}
