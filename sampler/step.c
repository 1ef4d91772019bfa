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

/* A failure is left for the plain step to meet again and report. */
static bool try_sources(tp_candidates *set, tokpick_workspace *ws, const tokpick_row *row,
                        const tp_step *step, const tp_stage *const *stages, tp_lazy_source *sources,
                        int32_t *token, tokpick_status *opened) {
    *opened = open_edited(set, ws, row, sources->gives_bounds ? sources : NULL, step);
    if (*opened != TOKPICK_OK)
        return false;
    if (row->grammar)
        set->row.mask = ws->legal; /* where its verdicts arrive */
    return tp_run_lazily(set, step, stages, sources, token);
}

/* Tries the step on a head's bounds, with any grammar behind them, and then on exact logits and the
 * grammar alone. If neither will do, it leaves `row` behind the grammar's full mask, for a plain
 * scan. That is where a head's row gets the rest of its exact logits. */
static TP_NOINLINE bool try_lazily(tp_candidates *set, tokpick_workspace *ws, tokpick_row *row,
                                   const tp_step *step, const tp_stage *const *stages,
                                   int32_t *token) {
    const bool draws = token != NULL;
    tokpick_row scanned = *row; /* without the grammar's mask, which is all ones so far */
    tokpick_status opened = TOKPICK_OK;
    tp_checker checker;
    tp_lazy_source *grammar = row->grammar ? tp_open_grammar(&checker, ws, row) : NULL;

    tp_head_source head;
    if (tp_is_from_head(row) && tp_may_be_lazy(step, stages, draws, true) &&
        tp_open_head(&head, &scanned, tp_count_deciding(step, stages, draws), grammar)) {
        /* `scanned` is now a plain row of the bounds. */
        const bool has_served =
            try_sources(set, ws, &scanned, step, stages, &head.source, token, &opened);
        tp_note_outcome(&head, has_served);
        if (has_served)
            return true;
        scanned = *row;
    }
    if (!grammar)
        return false;
    if (tp_may_be_lazy(step, stages, draws, false) &&
        try_sources(set, ws, &scanned, step, stages, grammar, token, &opened))
        return true;
    if (opened != TOKPICK_BAD_ARGUMENT) /* which no mask would mend */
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
