/* The four calls of one step, each with bare parameters and with a sampler. */
#include "sampler/outputs.h"
#include "sampler/params.h"
#include "sampler/sequence/sampler.h"

static tokpick_status run_with_params(tp_candidates *set, tokpick_workspace *ws,
                                      const tokpick_row *row, const tokpick_params *given,
                                      uint64_t position, int32_t *token) {
    tokpick_params params;
    TP_TRY(tp_read_params(&params, given));
    tp_step step = {&params, position, NULL, NULL, 0};
    return tp_run_step(set, ws, row, &step, token);
}

static tokpick_status run_with_sampler(tp_candidates *set, tokpick_workspace *ws,
                                       const tokpick_row *row, tokpick_sampler *sampler,
                                       int32_t *token) {
    TP_REQUIRE(sampler, "sampler is NULL");
    tp_step step = tp_sampler_step(sampler);
    return tp_run_step(set, ws, row, &step, token);
}

tokpick_status tokpick_sample(tokpick_workspace *ws, const tokpick_row *row,
                              const tokpick_params *params, uint64_t position, int32_t *token) {
    TP_CLEAR(token, -1);
    tp_candidates set;
    return run_with_params(&set, ws, row, params, position, token);
}

tokpick_status tokpick_sampler_sample(tokpick_sampler *sampler, tokpick_workspace *ws,
                                      const tokpick_row *row, int32_t *token) {
    TP_CLEAR(token, -1);
    tp_candidates set;
    TP_TRY(run_with_sampler(&set, ws, row, sampler, token));
    tp_sampler_note(sampler, &set, *token);
    return TOKPICK_OK;
}

tokpick_status tokpick_filter(tokpick_workspace *ws, const tokpick_row *row,
                              const tokpick_params *params, float *probs) {
    TP_REQUIRE(probs, "probs is NULL");
    tp_candidates set;
    TP_TRY(run_with_params(&set, ws, row, params, 0, NULL));
    tp_write_probabilities(&set, probs);
    return TOKPICK_OK;
}

tokpick_status tokpick_sampler_filter(tokpick_sampler *sampler, tokpick_workspace *ws,
                                      const tokpick_row *row, float *probs) {
    TP_REQUIRE(probs, "probs is NULL");
    tp_candidates set;
    TP_TRY(run_with_sampler(&set, ws, row, sampler, NULL));
    tp_write_probabilities(&set, probs);
    return TOKPICK_OK;
}

tokpick_status tokpick_shortlist(tokpick_workspace *ws, const tokpick_row *row,
                                 const tokpick_params *params, size_t capacity, int32_t *ids,
                                 float *logits, float *probs, size_t *count) {
    TP_CLEAR(count, 0);
    tp_candidates set;
    TP_TRY(run_with_params(&set, ws, row, params, 0, NULL));
    *count = tp_write_shortlist(&set, capacity, ids, logits, probs);
    return TOKPICK_OK;
}

tokpick_status tokpick_sampler_shortlist(tokpick_sampler *sampler, tokpick_workspace *ws,
                                         const tokpick_row *row, size_t capacity, int32_t *ids,
                                         float *logits, float *probs, size_t *count) {
    TP_CLEAR(count, 0);
    tp_candidates set;
    TP_TRY(run_with_sampler(&set, ws, row, sampler, NULL));
    *count = tp_write_shortlist(&set, capacity, ids, logits, probs);
    return TOKPICK_OK;
}

tokpick_status tokpick_logprobs(tokpick_workspace *ws, const tokpick_row *row,
                                const tokpick_params *params, int32_t token, float *logprob,
                                size_t top_n, int32_t *top_ids, float *top_logprobs,
                                size_t *count) {
    TP_CLEAR(count, 0);
    tokpick_params raw = TOKPICK_PARAMS_INIT;
    raw.temperature = 1;
    tp_candidates set;
    TP_TRY(run_with_params(&set, ws, row, params ? params : &raw, 0, NULL));
    TP_REQUIRE(!logprob || (size_t)token < set.vocab, "token must be inside the row");
    *count = tp_write_top_logprobs(&set, token, logprob, top_n, top_ids, top_logprobs);
    return TOKPICK_OK;
}

tokpick_status tokpick_sampler_logprobs(tokpick_sampler *sampler, tokpick_workspace *ws,
                                        const tokpick_row *row, int32_t token, float *logprob,
                                        size_t top_n, int32_t *top_ids, float *top_logprobs,
                                        size_t *count) {
    TP_CLEAR(count, 0);
    tp_candidates set;
    TP_TRY(run_with_sampler(&set, ws, row, sampler, NULL));
    TP_REQUIRE(!logprob || (size_t)token < set.vocab, "token must be inside the row");
    *count = tp_write_top_logprobs(&set, token, logprob, top_n, top_ids, top_logprobs);
    return TOKPICK_OK;
}
