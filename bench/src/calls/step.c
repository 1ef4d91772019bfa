/* tokpick's calls on one row. */
#include "bench.h"

static bool supports(const task *what) {
#ifndef TOKPICK_SLEEF
    if (what->call == CALL_SOFTMAX_PRECISE)
        return false;
#endif
    return what->call < CALL_BATCH;
}

/* With a history the state is a sampler. */
static void open_step(job *work) {
    if (work->what->history != NO_HISTORY)
        work->state = task_sampler(work->what, &work->params, work->rows->length);
}

static void prepare_step(job *work) {
    work->params.seed = work->position;
    if (work->state)
        bench_require(tokpick_sampler_set_params(work->state, &work->params));
}

static tokpick_status sample_with_logprobs(job *work) {
    tokpick_batch batch = TOKPICK_BATCH_INIT;
    batch.row_count = 1;
    batch.first_row = &work->row;
    batch.params = &work->params;
    float logprob;
    tokpick_outputs outputs = TOKPICK_OUTPUTS_INIT;
    outputs.tokens = &work->token;
    outputs.logprobs = &logprob;
    outputs.top_n = TOP_LOGPROBS;
    outputs.top_ids = work->ids;
    outputs.top_logprobs = work->values;
    return tokpick_step_batch(work->ws, &batch, 0, 1, &outputs);
}

static tokpick_status call(job *work) {
    tokpick_workspace *ws = work->ws;
    const tokpick_row *row = &work->row;
    const tokpick_params *params = &work->params;
    size_t count;
    double total;
    float logprob;
    switch (work->what->call) {
    case CALL_FILTER:
        return tokpick_filter(ws, row, params, work->values);
    case CALL_ARGMAX:
        return tokpick_argmax(ws, row, &work->token);
    case CALL_SOFTMAX:
        return tokpick_softmax(ws, row, params->temperature, work->values);
    case CALL_SOFTMAX_PRECISE:
        return tokpick_softmax_precise(ws, row, params->temperature, work->values);
    case CALL_LOG_SOFTMAX:
        return tokpick_log_softmax(ws, row, params->temperature, work->values);
    case CALL_LOGSUMEXP:
        return tokpick_logsumexp(ws, row, &total);
    case CALL_TOP_K:
        return tokpick_top_k(ws, row, (size_t)params->top_k, work->ids, work->values, &count);
    case CALL_MIN_P:
        return tokpick_min_p(ws, row, params->temperature, params->min_p, work->ids, &count);
    case CALL_SHORTLIST:
        return tokpick_shortlist(ws, row, params, 40, work->ids, NULL, work->values, &count);
    case CALL_LOGPROBS:
        return tokpick_logprobs(ws, row, NULL, 0, NULL, TOP_LOGPROBS, work->ids, work->values,
                                &count);
    case CALL_SAMPLE_THEN_LOGPROBS:
        bench_require(tokpick_sample(ws, row, params, 0, &work->token));
        return tokpick_logprobs(ws, row, NULL, work->token, &logprob, TOP_LOGPROBS, work->ids,
                                work->values, &count);
    case CALL_SAMPLE_WITH_LOGPROBS:
        return sample_with_logprobs(work);
    default:
        return work->state ? tokpick_sampler_sample(work->state, ws, row, &work->token)
                           : tokpick_sample(ws, row, params, 0, &work->token);
    }
}

/* A recipe goes round the switch, whose table would have to come from memory after a model. */
static void run_step(job *work) {
    bench_require(work->what->recipe
                      ? tokpick_sample(work->ws, &work->row, &work->params, 0, &work->token)
                      : call(work));
}

static void close_step(job *work) { tokpick_sampler_destroy(work->state); }

const engine tokpick_step_engine = {NULL, supports, open_step, prepare_step, run_step, close_step};
