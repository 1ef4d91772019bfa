#include "sampler/api/request.h"

#include "sampler/draw/gumbel.h"
#include "sampler/lazy/head.h"
#include "sampler/outputs.h"
#include "sampler/scan.h"
#include "sampler/step.h"

/* ---- The token ---- */

/* This and the report are out of line, since all of tp_serve is prefetched at every step. */
static TP_NOINLINE tokpick_status draw_by_ratio(tp_candidates *set, tokpick_workspace *ws,
                                                const tp_step *step, const tp_request *request,
                                                int32_t *token, bool *passed) {
    tp_drafted drafted;
    TP_TRY(
        tp_read_drafted(&drafted, request->draft, request->draft_index, ws, request->row->length));
    TP_TRY(tp_run_step(set, ws, request->row, step, NULL));
    *token = tp_draw_by_ratio(set, step, &drafted, passed);
    return TOKPICK_OK;
}

/* Leaves `set` as the kept set if the report is of that. Otherwise filters may be skipped. */
static tokpick_status draw_token(tp_candidates *set, tokpick_workspace *ws, const tp_step *step,
                                 const tp_request *request, int32_t *token, bool *passed) {
    if (request->draft && request->draft->acceptance == TOKPICK_ACCEPT_RATIO)
        return draw_by_ratio(set, ws, step, request, token, passed);
    if (request->report.of != TP_KEPT_SET)
        return tp_run_step(set, ws, request->row, step, token);
    TP_TRY(tp_run_step(set, ws, request->row, step, NULL));
    *token = tp_gumbel_max(set, tp_step_noise(step, TP_FOR_DRAW), NULL).id;
    return TOKPICK_OK;
}

/* ---- The report ---- */

static tokpick_status open_edited_row(tp_candidates *set, tokpick_workspace *ws, tp_step step,
                                      tokpick_row row) {
    const int32_t no_stages = 0;
    tokpick_params params = *step.params;
    params.stages = &no_stages;
    params.stage_count = 0;
    step.params = &params;
    row.grammar = NULL; /* as for raw scores, and so that no id is checked twice */
    return tp_run_step(set, ws, &row, &step, NULL);
}

/* Greedy steps are scored at 1, which says more than a one-hot. */
static double unfiltered_temperature(const tokpick_params *params) {
    bool has_stage = tp_runs_stage(params, TOKPICK_STAGE_TEMPERATURE);
    return has_stage && params->temperature > 0 ? tp_usable_temperature(params->temperature) : 1;
}

/* Whether a set that was opened on `row` still reads it as it is. */
static bool is_unedited(const tp_candidates *set, const tokpick_row *row) {
    return !set->row.edits && !set->row.overlaid && set->row.mask == row->mask;
}

/* Makes `set` what the report is of. A draw leaves it as the kept set if that is wanted. Without a
 * grammar it also leaves the edited row scanned, so that only the filters have to be undone. */
static TP_NOINLINE tokpick_status open_reported(tp_candidates *set, tokpick_workspace *ws,
                                                const tp_step *step, const tp_request *request) {
    const tokpick_row *row = request->row;
    const tp_reported of = request->report.of;
    const bool has_drawn = request->given == TOKPICK_DRAW, is_scanned = has_drawn && !row->grammar;
    if (of == TP_KEPT_SET)
        return has_drawn ? TOKPICK_OK : tp_run_step(set, ws, row, step, NULL);

    if (of == TP_RAW_ROW && !(is_scanned && is_unedited(set, row)))
        tp_scan_row(set, ws, row);
    else if (!is_scanned)
        TP_TRY(open_edited_row(set, ws, *step, *row));
    TP_TRY(tp_find_top(set));
    tp_keep_forced(set);
    if (of == TP_UNFILTERED_ROW)
        set->cut.temperature = unfiltered_temperature(step->params);
    return TOKPICK_OK;
}

static TP_NOINLINE void write_report(tp_candidates *set, const tp_report *report,
                                     tp_result *result) {
    double mass = 1;
    if (report->wants_entropy)
        result->entropy = tp_entropy(set, &mass);
    else if (!report->as_logits && (report->wants_score || report->top_scores))
        mass = tp_fast_mass(set);
    tp_scorer scorer = {report->as_logits, tp_log(mass)};
    float logit = tp_logit_of(set, result->token);
    result->score = tp_score(set, scorer, logit);
    if (report->wants_rank)
        result->rank = (int32_t)(logit > -INFINITY ? tp_count_reaching(set, logit) : set->vocab);
    result->top_count =
        tp_write_top_scores(set, scorer, report->top_n, report->top_ids, report->top_scores);
}

TP_HOT tokpick_status tp_serve(tokpick_workspace *ws, const tp_sequence *sequence,
                               const tp_request *request, tp_result *result) {
    TP_TRY(tp_check_row(request->row, ws));
    const tp_step step = tp_next_step(sequence);
    const tp_result given = {request->given, false, {-1, 0}, -INFINITY, INFINITY, 0, 0};
    *result = given;
    bool passed = true;
    tp_candidates set;

    if (tp_is_from_head(request->row) && tp_reports_whole_row(request->report.of))
        (void)tp_exact_row(request->row); /* first, so that the draw need not scan the sketch */

    if (request->given == TOKPICK_DRAW) {
        TP_TRY(sequence->sampler ? TOKPICK_OK : tp_check_bare_draw(step.params));
        TP_TRY(draw_token(&set, ws, &step, request, &result->token, &passed));
        if (sequence->sampler)
            result->sampled = tp_sampled_from(&set, &step, result->token);
    } else {
        TP_REQUIRE((size_t)request->given < request->row->length,
                   "a given token must be inside the row");
    }

    if (request->report.of != TP_NO_REPORT) {
        TP_TRY(open_reported(&set, ws, &step, request));
        write_report(&set, &request->report, result);
    }

    result->goes_on = request->draft && passed &&
                      result->token == request->draft->tokens[request->draft_index] &&
                      !tp_is_end_token(step.params, result->token);
    return TOKPICK_OK;
}

/* ---- Taking the result ---- */

void tp_advance(tp_sequence *sequence, const tp_result *result) {
    tp_remember(sequence, result);
    if (sequence->sampler)
        tp_sampler_push(sequence->sampler, result->token);
    sequence->advanced++;
}

void tp_end_advances(const tp_sequence *sequence, bool keeps) {
    if (sequence->sampler && keeps) {
        tp_sampler_forget(sequence->sampler);
    } else if (sequence->sampler) {
        tp_sampler_pop(sequence->sampler, sequence->advanced);
        sequence->sampler->progress = sequence->start;
    }
}
