/* The four calls of one step, each with bare parameters and with a sampler. */
#include "sampler/outputs.h"
#include "sampler/params.h"
#include "sampler/race.h"
#include "sampler/sampler.h"

static tokpick_status run_with_params(tp_candidates *set, tokpick_workspace *ws,
                                      const tokpick_row *row, const tokpick_params *given) {
    tokpick_params params;
    TP_TRY(tp_read_params(&params, given));
    tp_step step = {&params, 0, NULL, NULL, 0};
    return tp_run_step(set, ws, row, &step);
}

static tokpick_status run_with_sampler(tp_candidates *set, tokpick_workspace *ws,
                                       const tokpick_row *row, tokpick_sampler *sampler) {
    TP_REQUIRE(sampler, "sampler is NULL");
    tp_step step = tp_sampler_step(sampler);
    return tp_run_step(set, ws, row, &step);
}

tokpick_status tokpick_sample(tokpick_workspace *ws, const tokpick_row *row,
                              const tokpick_params *params, uint64_t position, int32_t *token) {
    TP_REQUIRE(token, "token is NULL");
    *token = -1;
    tokpick_params own;
    TP_TRY(tp_read_params(&own, params));
    tp_step step = {&own, position, NULL, NULL, 0};
    tp_candidates set;
    TP_TRY(tp_run_step(&set, ws, row, &step));
    *token = tp_draw(&set, tp_step_noise(&step, TP_FOR_DRAW)).id;
    return TOKPICK_OK;
}

tokpick_status tokpick_sampler_sample(tokpick_sampler *sampler, tokpick_workspace *ws,
                                      const tokpick_row *row, int32_t *token) {
    TP_REQUIRE(token, "token is NULL");
    *token = -1;
    tp_candidates set;
    TP_TRY(run_with_sampler(&set, ws, row, sampler));
    tp_step step = tp_sampler_step(sampler);
    double mass = step.params->mirostat_tau > 0 ? tp_mass(&set) : 1;
    tp_place winner = tp_draw(&set, tp_step_noise(&step, TP_FOR_DRAW));
    tp_sampler_note(sampler, &set, mass, winner);
    *token = winner.id;
    return TOKPICK_OK;
}

tokpick_status tokpick_filter(tokpick_workspace *ws, const tokpick_row *row,
                              const tokpick_params *params, float *probs) {
    TP_REQUIRE(probs, "probs is NULL");
    tp_candidates set;
    TP_TRY(run_with_params(&set, ws, row, params));
    tp_write_probabilities(&set, probs);
    return TOKPICK_OK;
}

tokpick_status tokpick_sampler_filter(tokpick_sampler *sampler, tokpick_workspace *ws,
                                      const tokpick_row *row, float *probs) {
    TP_REQUIRE(probs, "probs is NULL");
    tp_candidates set;
    TP_TRY(run_with_sampler(&set, ws, row, sampler));
    tp_write_probabilities(&set, probs);
    return TOKPICK_OK;
}

tokpick_status tokpick_shortlist(tokpick_workspace *ws, const tokpick_row *row,
                                 const tokpick_params *params, size_t capacity, int32_t *ids,
                                 float *logits, float *probs, size_t *count) {
    TP_REQUIRE(count, "count is NULL");
    *count = 0;
    tp_candidates set;
    TP_TRY(run_with_params(&set, ws, row, params));
    *count = tp_write_shortlist(&set, capacity, ids, logits, probs);
    return TOKPICK_OK;
}

tokpick_status tokpick_sampler_shortlist(tokpick_sampler *sampler, tokpick_workspace *ws,
                                         const tokpick_row *row, size_t capacity, int32_t *ids,
                                         float *logits, float *probs, size_t *count) {
    TP_REQUIRE(count, "count is NULL");
    *count = 0;
    tp_candidates set;
    TP_TRY(run_with_sampler(&set, ws, row, sampler));
    *count = tp_write_shortlist(&set, capacity, ids, logits, probs);
    return TOKPICK_OK;
}

tokpick_status tokpick_logprobs(tokpick_workspace *ws, const tokpick_row *row,
                                const tokpick_params *params, int32_t token, float *logprob,
                                size_t top_n, int32_t *top_ids, float *top_logprobs,
                                size_t *count) {
    TP_REQUIRE(count, "count is NULL");
    *count = 0;
    tokpick_params raw = TOKPICK_PARAMS_INIT;
    raw.temperature = 1;
    tp_candidates set;
    TP_TRY(run_with_params(&set, ws, row, params ? params : &raw));
    TP_REQUIRE(!logprob || (size_t)token < set.vocab, "token must be inside the row");
    *count = tp_write_top_logprobs(&set, token, logprob, top_n, top_ids, top_logprobs);
    return TOKPICK_OK;
}

tokpick_status tokpick_sampler_logprobs(tokpick_sampler *sampler, tokpick_workspace *ws,
                                        const tokpick_row *row, int32_t token, float *logprob,
                                        size_t top_n, int32_t *top_ids, float *top_logprobs,
                                        size_t *count) {
    TP_REQUIRE(count, "count is NULL");
    *count = 0;
    tp_candidates set;
    TP_TRY(run_with_sampler(&set, ws, row, sampler));
    TP_REQUIRE(!logprob || (size_t)token < set.vocab, "token must be inside the row");
    *count = tp_write_top_logprobs(&set, token, logprob, top_n, top_ids, top_logprobs);
    return TOKPICK_OK;
}
