/* The four calls of one step, each with bare parameters and with a sampler. */
#include "dispatch/guard.h"
#include "sampler/api/request.h"
#include "sampler/outputs.h"
#include "sampler/scan.h"
#include "sampler/step.h"

TP_CALL_MARKS(tp_sampler)

typedef struct step_call {
    tokpick_workspace *ws;
    const tokpick_row *row;
    bool takes_sampler;
    tokpick_sampler *sampler;
    const tokpick_params *params;
    uint64_t position;
} step_call;

static tokpick_status open_call(tp_sequence *sequence, const step_call *call) {
    return call->takes_sampler ? tp_open_sampler(sequence, call->sampler)
                               : tp_open_params(sequence, call->params, call->position);
}

static TP_HOT tokpick_status call_sample(const step_call *call, int32_t *token) {
    TP_CLEAR(token, -1);
    tp_sequence sequence;
    tp_request request = tp_request_for_token(call->row);
    tp_result result;
    TP_TRY(open_call(&sequence, call));
    TP_TRY(tp_serve(call->ws, &sequence, &request, &result));
    tp_remember(&sequence, &result);
    *token = result.token;
    return TOKPICK_OK;
}

static tokpick_status call_logprobs(step_call *call, int32_t token, float *logprob, size_t top_n,
                                    int32_t *top_ids, float *top_logprobs, size_t *count) {
    TP_CLEAR(count, 0);
    TP_REQUIRE(!logprob || token >= 0, "a given token must be inside the row");
    tp_report report = {TP_KEPT_SET, false, true, false, false, top_n, top_ids, top_logprobs};
    if (!call->takes_sampler && !call->params) {
        static const tokpick_params unused = TOKPICK_PARAMS_INIT;
        call->params = &unused;
        report.of = TP_RAW_ROW;
    }
    tp_sequence sequence;
    tp_request request = {call->row, logprob ? token : 0, NULL, 0, report};
    tp_result result;
    TP_TRY(open_call(&sequence, call));
    TP_TRY(tp_serve(call->ws, &sequence, &request, &result));
    if (logprob)
        *logprob = result.score;
    *count = result.top_count;
    return TOKPICK_OK;
}

static tokpick_status keep_set(tp_candidates *set, const step_call *call) {
    tp_sequence sequence;
    TP_TRY(open_call(&sequence, call));
    TP_TRY(tp_check_row(call->row, call->ws));
    tp_step step = tp_next_step(&sequence);
    return tp_run_step(set, call->ws, call->row, &step, NULL);
}

static tokpick_status call_filter(const step_call *call, float *probs) {
    TP_REQUIRE(probs, "probs is NULL");
    tp_candidates set;
    TP_TRY(keep_set(&set, call));
    tp_write_probabilities(&set, probs);
    return TOKPICK_OK;
}

static tokpick_status call_shortlist(const step_call *call, size_t capacity, int32_t *ids,
                                     float *logits, float *probs, size_t *count) {
    TP_CLEAR(count, 0);
    tp_candidates set;
    TP_TRY(keep_set(&set, call));
    *count = tp_write_shortlist(&set, capacity, ids, logits, probs);
    return TOKPICK_OK;
}

TP_HOT tokpick_status tokpick_sample(tokpick_workspace *ws, const tokpick_row *row,
                                     const tokpick_params *params, uint64_t position,
                                     int32_t *token) {
    step_call call = {ws, row, false, NULL, params, position};
    TP_GUARDED(ws, call_sample(&call, token));
}

TP_HOT tokpick_status tokpick_sampler_sample(tokpick_sampler *sampler, tokpick_workspace *ws,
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
