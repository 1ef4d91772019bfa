/* The order of a step: scan, edit, filter, draw. */
#include "sampler/step.h"

#include "sampler/draw/deferred.h"
#include "sampler/edits/edits.h"
#include "sampler/lazy/bracket.h"
#include "sampler/lazy/grammar.h"
#include "sampler/lazy/head.h"
#include "sampler/scan.h"
#include "sampler/stages/stages.h"

/* About as much of each array as a usual draw fills. */
#define TP_DRAWN_BYTES 256

TP_INLINE void prefetch_draw(const tokpick_workspace *ws) {
    tp_prefetch_span(tp_sampler_code().draw);
    tp_prefetch_span(ws->kernels->code.draw);
    const void *arrays[] = {
        ws->live_maxima,       ws->live_blocks, ws->live_bounds, ws->chosen_blocks,
        ws->chosen_thresholds, ws->logits,      ws->ids,         ws->scratch};
    TP_NO_UNROLL
    for (size_t i = 0; i < TP_COUNT(arrays); i++)
        tp_prefetch_bytes(arrays[i], TP_DRAWN_BYTES);
}

static TP_HOT tokpick_status open_edited(tp_candidates *set, tokpick_workspace *ws,
                                         const tokpick_row *row, tp_lazy_source *bounds,
                                         const tp_step *step) {
    tp_scan_row(set, ws, row);
    set->bounds = bounds;
    if (tp_has_edits(step))
        TP_TRY(tp_apply_edits(set, step));
    return tp_find_top(set);
}

/* Runs the step without all of a head's logits and all of a grammar's mask, or failing that, just
 * without the mask. Otherwise it gives `row` that mask. A failure is left for the plain step to
 * meet again and report. */
static TP_NOINLINE bool try_lazily(tp_candidates *set, tokpick_workspace *ws, tokpick_row *row,
                                   const tp_step *step, const tp_stage *const *stages,
                                   int32_t *token) {
    tokpick_row scanned = *row; /* which is faster than behind a mask of all ones */
    tp_checker checker;
    tp_head_source head;
    tp_lazy_source *grammar = row->grammar ? tp_open_grammar(&checker, ws, row) : NULL;
    tp_lazy_source *first = grammar;
    if (tp_is_from_head(row) && tp_may_be_lazy(step, stages, token != NULL, true) &&
        tp_open_head(&head, &scanned, tp_count_deciding(step, stages, token != NULL))) {
        first = &head.source;
        first->next = grammar;
    }

    for (; first && tp_may_be_lazy(step, stages, token != NULL, first->is_loose);
         first = first->next) {
        tokpick_status status =
            open_edited(set, ws, &scanned, first->is_loose ? first : NULL, step);
        set->row.mask = row->mask;
        bool is_done = status == TOKPICK_OK && tp_run_lazily(set, step, stages, first, token);
        if (first != grammar)
            tp_close_head(&head, is_done);
        if (is_done || status == TOKPICK_BAD_ARGUMENT)
            return is_done;
        scanned = *row; /* behind the grammar's verdicts so far */
    }
    if (grammar)
        tp_check_everything(&checker);
    return false;
}

TP_HOT tokpick_status tp_run_step(tp_candidates *set, tokpick_workspace *ws, const tokpick_row *row,
                                  const tp_step *step, int32_t *token) {
    TP_LIMIT(!step->history || row->length <= step->history->vocab,
             "the row is longer than the sampler's vocab");
    tokpick_row own = *row;
    bool is_constrained = own.mask || own.grammar;
    if (step->params->allowed_ids)
        tp_allow_only(&own, ws, step->params->allowed_ids, step->params->allowed_count);
    const tp_stage *stages[TP_STAGE_COUNT + 1];
    bool may_be_lazy = own.grammar || tp_is_from_head(row);
    bool takes_top = token && !may_be_lazy && tp_takes_top(step->params);
    tp_prefetch_span(ws->kernels->code.top);
    if (!takes_top) {
        prefetch_draw(ws);
        tp_plan_stages(step, stages);
    }
    if (may_be_lazy && try_lazily(set, ws, &own, step, stages, token))
        return TOKPICK_OK;

    tokpick_status status = open_edited(set, ws, &own, NULL, step);
    if (status == TOKPICK_NO_CANDIDATE && is_constrained && tp_is_too_short(step)) {
        tp_step long_enough = *step; /* a finished grammar beats the minimum length */
        long_enough.output_length = UINT64_MAX;
        status = open_edited(set, ws, &own, NULL, &long_enough);
    }
    TP_TRY(status);
    if (takes_top) {
        *token = set->cut.first.id;
        return TOKPICK_OK;
    }
    tp_keep_forced(set);
    if (token)
        *token = tp_filter_and_draw(set, step, stages);
    else
        tp_run_stages(set, step, stages);
    return TOKPICK_OK;
}
