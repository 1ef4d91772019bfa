#include "sampler/api/batch_row.h"

#include "sampler/draw/gumbel.h"
#include "sampler/outputs.h"
#include "sampler/scan.h"
#include "sampler/step.h"

void tp_clear_outputs(const tokpick_outputs *outputs, size_t index) {
    size_t first = index * outputs->top_n, end = first + outputs->top_n;
    outputs->tokens[index] = -1;
    if (outputs->logprobs)
        outputs->logprobs[index] = -INFINITY;
    if (outputs->ranks)
        outputs->ranks[index] = 0;
    for (size_t i = first; outputs->top_ids && i < end; i++)
        outputs->top_ids[i] = -1;
    if (outputs->top_logprobs)
        tp_fill(outputs->top_logprobs, first, end, -INFINITY);
}

static size_t top_n_of(const tokpick_outputs *outputs, size_t index) {
    size_t top_n = outputs->top_ids || outputs->top_logprobs ? outputs->top_n : 0;
    return outputs->wanted ? tp_min_size(top_n, (size_t)outputs->wanted[index]) : top_n;
}

static bool wants_scores(const tokpick_outputs *outputs, size_t index) {
    return (!outputs->wanted || outputs->wanted[index] >= 0) &&
           (outputs->logprobs || outputs->ranks || top_n_of(outputs, index) > 0);
}

static void write_scores(tp_candidates *set, int32_t token, const tokpick_outputs *outputs,
                         size_t index) {
    size_t top_n = top_n_of(outputs, index), first = index * outputs->top_n;
    tp_scorer scorer = {outputs->scores >= TOKPICK_RAW_LOGITS, 0};
    if (!scorer.as_logits && (outputs->logprobs || outputs->top_logprobs))
        scorer.log_mass = tp_log(tp_fast_mass(set));
    float logit = tp_logit_of(set, token);
    if (outputs->logprobs)
        outputs->logprobs[index] = tp_score(set, scorer, logit);
    if (outputs->ranks)
        outputs->ranks[index] =
            (int32_t)(logit > -INFINITY ? tp_count_reaching(set, logit) : set->vocab);
    tp_write_top_scores(set, scorer, top_n, outputs->top_ids ? outputs->top_ids + first : NULL,
                        outputs->top_logprobs ? outputs->top_logprobs + first : NULL);
}

/* Leaves `set` exact if `needs_set`. */
static tokpick_status draw_token(tp_candidates *set, tokpick_workspace *ws, const tp_batch_row *job,
                                 bool needs_set, int32_t *token, bool *passed) {
    if (job->draft && job->draft->acceptance == TOKPICK_ACCEPT_RATIO) {
        tp_drafted drafted;
        TP_TRY(tp_read_drafted(&drafted, job->draft, job->index, ws, job->row));
        TP_TRY(tp_run_step(set, ws, job->row, &job->step, NULL));
        *token = tp_draw_by_ratio(set, &job->step, &drafted, passed);
        return TOKPICK_OK;
    }
    TP_TRY(tp_run_step(set, ws, job->row, &job->step, needs_set ? NULL : token));
    if (needs_set)
        *token = tp_gumbel_max(set, tp_step_noise(&job->step, TP_FOR_DRAW), NULL).id;
    return TOKPICK_OK;
}

/* Makes `set` the raw row. Its scan still holds if a step has drawn from it without any edit. */
static tokpick_status reopen_raw(tp_candidates *set, tokpick_workspace *ws,
                                 const tp_batch_row *job) {
    if (job->given != TOKPICK_DRAW || set->edited || set->row.mask != job->row->mask)
        return tp_open_raw(set, ws, job->row);
    TP_TRY(tp_find_top(set));
    tp_keep_forced(set);
    return TOKPICK_OK;
}

/* vLLM reports a greedy request's edited row, which says more than a one-hot. */
static bool reports_unfiltered(const tokpick_params *params) {
    return params->order == TOKPICK_ORDER_VLLM && params->temperature == 0 && !params->stages;
}

static tokpick_status open_unfiltered(tp_candidates *set, tokpick_workspace *ws,
                                      const tp_batch_row *job) {
    const int32_t no_stages = 0;
    tokpick_params params = *job->step.params;
    tp_step step = job->step;
    tokpick_row row = *job->row;
    params.stages = &no_stages;
    params.stage_count = 0;
    step.params = &params;
    row.grammar = NULL; /* as for raw scores, and so that no id is asked twice */
    return tp_run_step(set, ws, &row, &step, NULL);
}

tokpick_status tp_run_batch_row(tokpick_workspace *ws, const tp_batch_row *job,
                                const tokpick_outputs *outputs, bool *goes_on) {
    bool scored = wants_scores(outputs, job->index), passed = true;
    bool raw = outputs->scores == TOKPICK_RAW_LOGPROBS || outputs->scores == TOKPICK_RAW_LOGITS;
    bool needs_set = scored && !raw && !reports_unfiltered(job->step.params);
    int32_t token = job->given;
    tp_sampled sampled = {-1, 0};
    tp_candidates set;
    if (job->given == TOKPICK_DRAW) {
        TP_TRY(draw_token(&set, ws, job, needs_set, &token, &passed));
        if (job->sampler)
            sampled = tp_sampled_from(&set, &job->step, token);
    } else if (needs_set) {
        TP_TRY(tp_run_step(&set, ws, job->row, &job->step, NULL));
    }
    if (scored && !needs_set)
        TP_TRY(raw ? reopen_raw(&set, ws, job) : open_unfiltered(&set, ws, job));
    if (scored)
        write_scores(&set, token, outputs, job->index);
    if (sampled.token >= 0)
        job->sampler->progress.sampled = sampled;
    outputs->tokens[job->index] = token;
    *goes_on = job->draft && passed && token == job->draft->tokens[job->index] &&
               !tp_is_end_token(job->step.params, token);
    return TOKPICK_OK;
}
