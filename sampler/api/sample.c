/* The four calls of one step, each with bare parameters and with a sampler. */
#include "dispatch/guard.h"
#include "sampler/outputs.h"
#include "sampler/params.h"
#include "sampler/scan.h"
#include "sampler/sequence/sampler.h"
#include "sampler/step.h"

typedef struct step_call {
    tokpick_workspace *ws;
    const tokpick_row *row;
    bool takes_sampler;
    tokpick_sampler *sampler;
    const tokpick_params *params;
    uint64_t position;
} step_call;

static tokpick_status run_call(const step_call *call, tp_candidates *set, int32_t *token) {
    if (call->takes_sampler) {
        TP_REQUIRE(call->sampler, "sampler is NULL");
        tp_step step = tp_sampler_step(call->sampler);
        TP_TRY(tp_run_step(set, call->ws, call->row, &step, token));
        if (token)
            call->sampler->progress.sampled = tp_sampled_from(set, &step, *token);
        return TOKPICK_OK;
    }
    tokpick_params params;
    TP_TRY(tp_read_bare_params(&params, call->params));
    tp_step step = tp_bare_step(&params, call->position);
    return tp_run_step(set, call->ws, call->row, &step, token);
}

static tokpick_status call_sample(const step_call *call, int32_t *token) {
    TP_CLEAR(token, -1);
    tp_candidates set;
    return run_call(call, &set, token);
}

static tokpick_status call_filter(const step_call *call, float *probs) {
    TP_REQUIRE(probs, "probs is NULL");
    tp_candidates set;
    TP_TRY(run_call(call, &set, NULL));
    tp_write_probabilities(&set, probs);
    return TOKPICK_OK;
}

static tokpick_status call_shortlist(const step_call *call, size_t capacity, int32_t *ids,
                                     float *logits, float *probs, size_t *count) {
    TP_CLEAR(count, 0);
    tp_candidates set;
    TP_TRY(run_call(call, &set, NULL));
    *count = tp_write_shortlist(&set, capacity, ids, logits, probs);
    return TOKPICK_OK;
}

static tokpick_status call_logprobs(const step_call *call, int32_t token, float *logprob,
                                    size_t top_n, int32_t *top_ids, float *top_logprobs,
                                    size_t *count) {
    TP_CLEAR(count, 0);
    tp_candidates set;
    TP_TRY(call->takes_sampler || call->params ? run_call(call, &set, NULL)
                                               : tp_open_raw(&set, call->ws, call->row));
    TP_REQUIRE(!logprob || (size_t)token < set.vocab, "token must be inside the row");
    tp_scorer scorer = {false, tp_log(tp_fast_mass(&set))};
    if (logprob)
        *logprob = tp_score(&set, scorer, tp_logit_of(&set, token));
    *count = tp_write_top_scores(&set, scorer, top_n, top_ids, top_logprobs);
    return TOKPICK_OK;
}

tokpick_status tokpick_sample(tokpick_workspace *ws, const tokpick_row *row,
                              const tokpick_params *params, uint64_t position, int32_t *token) {
    step_call call = {ws, row, false, NULL, params, position};
    TP_GUARDED(ws, call_sample(&call, token));
}

tokpick_status tokpick_sampler_sample(tokpick_sampler *sampler, tokpick_workspace *ws,
                                      const tokpick_row *row, int32_t *token) {
    step_call call = {ws, row, true, sampler, NULL, 0};
    TP_GUARDED(sampler, call_sample(&call, token));
}

tokpick_status tokpick_filter(tokpick_workspace *ws, const tokpick_row *row,
                              const tokpick_params *params, float *probs) {
    step_call call = {ws, row, false, NULL, params, 0};
    TP_GUARDED(ws, call_filter(&call, probs));
}

tokpick_status tokpick_sampler_filter(tokpick_sampler *sampler, tokpick_workspace *ws,
                                      const tokpick_row *row, float *probs) {
    step_call call = {ws, row, true, sampler, NULL, 0};
    TP_GUARDED(sampler, call_filter(&call, probs));
}

tokpick_status tokpick_shortlist(tokpick_workspace *ws, const tokpick_row *row,
                                 const tokpick_params *params, size_t capacity, int32_t *ids,
                                 float *logits, float *probs, size_t *count) {
    step_call call = {ws, row, false, NULL, params, 0};
    TP_GUARDED(ws, call_shortlist(&call, capacity, ids, logits, probs, count));
}

tokpick_status tokpick_sampler_shortlist(tokpick_sampler *sampler, tokpick_workspace *ws,
                                         const tokpick_row *row, size_t capacity, int32_t *ids,
                                         float *logits, float *probs, size_t *count) {
    step_call call = {ws, row, true, sampler, NULL, 0};
    TP_GUARDED(sampler, call_shortlist(&call, capacity, ids, logits, probs, count));
}

tokpick_status tokpick_logprobs(tokpick_workspace *ws, const tokpick_row *row,
                                const tokpick_params *params, int32_t token, float *logprob,
                                size_t top_n, int32_t *top_ids, float *top_logprobs,
                                size_t *count) {
    step_call call = {ws, row, false, NULL, params, 0};
    TP_GUARDED(ws, call_logprobs(&call, token, logprob, top_n, top_ids, top_logprobs, count));
}

tokpick_status tokpick_sampler_logprobs(tokpick_sampler *sampler, tokpick_workspace *ws,
                                        const tokpick_row *row, int32_t token, float *logprob,
                                        size_t top_n, int32_t *top_ids, float *top_logprobs,
                                        size_t *count) {
    step_call call = {ws, row, true, sampler, NULL, 0};
    TP_GUARDED(sampler, call_logprobs(&call, token, logprob, top_n, top_ids, top_logprobs, count));
}
