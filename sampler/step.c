/* The order of a step: scan, edit, filter, draw. */
#include "sampler/step.h"

#include "sampler/draw/gumbel.h"
#include "sampler/edits/edits.h"
#include "sampler/scan.h"
#include "sampler/stages/stages.h"

static void run_stages(tp_candidates *set, const tp_step *step, const tp_stage *const *stages) {
    for (; *stages; stages++)
        (*stages)->run(set, step);
}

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
        run_stages(set, step, stages + 1);
        int32_t winner = tp_draw_in_nucleus(set, &before, step->params->top_p, noise);
        if (winner >= 0)
            return winner;
        *set = before;
        run_stages(set, step, stages);
    }
    return tp_gumbel_max(set, noise, NULL).id;
}

tokpick_status tp_run_step(tp_candidates *set, tokpick_workspace *ws, const tokpick_row *row,
                           const tp_step *step, int32_t *token) {
    TP_TRY(tp_scan_row(set, ws, row));
    TP_TRY(tp_apply_edits(set, step));
    TP_TRY(tp_find_top(set));
    tp_keep_forced(set);
    const tp_stage *stages[TP_STAGE_COUNT + 1];
    tp_plan_stages(step, stages);
    if (token)
        *token = filter_and_draw(set, step, stages);
    else
        run_stages(set, step, stages);
    return TOKPICK_OK;
}
