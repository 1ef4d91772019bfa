/* Speculative acceptance: which drafted tokens the target keeps, and the token that follows. */
#include "sampler/draw/gumbel.h"
#include "sampler/outputs.h"
#include "sampler/scan.h"
#include "sampler/sequence/sampler.h"

/* One drafted token, and the two distributions that it is judged by. */
typedef struct draft_step {
    int32_t token;
    const float *q; /* NULL: all on the token */
    const tp_candidates *target;
    double mass;
} draft_step;

static double draft_probability(const draft_step *draft, int32_t id) {
    return draft->q ? tp_max_float(tp_flush(draft->q[id]), 0) : (float)(id == draft->token);
}

/* max(p - q, 0) as a share of p. */
static double residual_share(const void *context, tp_rank_key token) {
    const draft_step *draft = (const draft_step *)context;
    double p = tp_probability(draft->target, draft->mass, token.logit);
    double q = draft_probability(draft, token.id);
    return p > q ? (p - q) / p : 0;
}

/* Scanning q uses the workspace, so this comes before the target's row. */
static tokpick_status check_draft_step(const draft_step *draft, tokpick_workspace *ws,
                                       const tokpick_row *row) {
    tokpick_row own;
    TP_TRY(tp_read_row(&own, row, ws));
    TP_REQUIRE((size_t)draft->token < own.length, "the draft's tokens must be inside the row");
    if (!draft->q)
        return TOKPICK_OK;
    tokpick_row q = tokpick_row_f32(draft->q, own.length);
    int32_t likeliest;
    TP_REQUIRE(tokpick_argmax(ws, &q, &likeliest) == TOKPICK_OK && draft->q[likeliest] <= 1,
               "the draft's probs must be probabilities");
    TP_REQUIRE(draft_probability(draft, draft->token) > 0,
               "the draft's probs give one of its tokens no chance");
    return TOKPICK_OK;
}

static tokpick_status accept_by_ratio(tokpick_sampler *sampler, tokpick_workspace *ws,
                                      const tokpick_row *row, draft_step draft, int32_t *token,
                                      bool *passed) {
    TP_TRY(check_draft_step(&draft, ws, row));
    tp_step step = tp_sampler_step(sampler);
    tp_candidates set;
    TP_TRY(tp_run_step(&set, ws, row, &step, NULL));
    draft.target = &set;
    draft.mass = tp_mass(&set);

    tp_rank_key chosen = {tp_logit_of(&set, draft.token), draft.token};
    double u = tp_coin(tp_step_noise(&step, TP_FOR_ACCEPTANCE));
    *passed =
        u * draft_probability(&draft, draft.token) < tp_probability(&set, draft.mass, chosen.logit);
    if (!*passed) {
        tp_noise noise = tp_step_noise(&step, TP_FOR_RECOVERY);
        tp_residual residual = {residual_share, &draft};
        chosen = tp_gumbel_max(&set, noise, &residual);
        if (chosen.id < 0) /* rounding left nothing */
            chosen = tp_gumbel_max(&set, noise, NULL);
    }
    tp_sampler_note(sampler, &set, chosen.id);
    *token = chosen.id;
    return TOKPICK_OK;
}

static tokpick_status accept_draft(tokpick_sampler *sampler, tokpick_workspace *ws,
                                   const tokpick_row *rows, size_t row_stride,
                                   const tokpick_draft *draft) {
    bool passed = true;
    for (size_t i = 0; passed; i++) {
        const tokpick_row *row = tp_row_at(rows, row_stride, i);
        int32_t token;
        if (i < draft->count && draft->acceptance == TOKPICK_ACCEPT_RATIO) {
            size_t offset = i * (draft->probs_stride / sizeof(float));
            draft_step step = {draft->tokens[i], draft->probs ? draft->probs + offset : NULL, NULL,
                               0};
            TP_TRY(accept_by_ratio(sampler, ws, row, step, &token, &passed));
        } else {
            TP_TRY(tokpick_sampler_sample(sampler, ws, row, &token));
            passed = i < draft->count && token == draft->tokens[i];
        }
        TP_TRY(tokpick_sampler_accept(sampler, token));
    }
    return TOKPICK_OK;
}

static tokpick_status read_draft(tokpick_draft *own, const tokpick_draft *given,
                                 const tokpick_row *rows) {
    TP_REQUIRE(tp_read_struct(own, given, TP_SIZE_THROUGH(tokpick_draft, probs_stride)),
               "draft is NULL or did not start from TOKPICK_DRAFT_INIT");
    TP_REQUIRE((unsigned)own->acceptance <= TOKPICK_ACCEPT_RATIO,
               "acceptance is not a tokpick_acceptance");
    TP_REQUIRE(own->tokens || own->count == 0, "the draft's tokens are NULL");
    TP_REQUIRE(rows, "rows is NULL");
    TP_REQUIRE(!own->probs || own->count <= 1 ||
                   (own->probs_stride % sizeof(float) == 0 &&
                    own->probs_stride / sizeof(float) >= rows->length),
               "probs_stride must be the bytes from one distribution to the next");
    TP_LIMIT(own->count < TOKPICK_MAX_HISTORY, "the draft is past TOKPICK_MAX_HISTORY");
    return TOKPICK_OK;
}

tokpick_status tokpick_sampler_verify(tokpick_sampler *sampler, tokpick_workspace *ws,
                                      const tokpick_row *rows, size_t row_stride,
                                      const tokpick_draft *draft, int32_t *tokens, size_t *count) {
    TP_CLEAR(count, 0);
    TP_REQUIRE(tokens, "tokens is NULL");
    tokpick_draft own = TOKPICK_DRAFT_INIT;
    TP_TRY(read_draft(&own, draft, rows));
    TP_TRY(tp_check_row_array(rows, row_stride, own.count + 1));
    TP_TRY(tp_sampler_check_room(sampler, own.count + 1));

    const tokpick_sampler before = *sampler;
    tokpick_status status = accept_draft(sampler, ws, rows, row_stride, &own);
    if (status != TOKPICK_OK) {
        tp_history_truncate(&sampler->history, before.history.length);
        sampler->sampled = before.sampled;
        sampler->drift_if_accepted = before.drift_if_accepted;
        return status;
    }
    *count = sampler->history.length - before.history.length;
    memcpy(tokens, sampler->history.tokens + before.history.length, *count * sizeof *tokens);
    return TOKPICK_OK;
}
