#include "sampler/draw/draft.h"

#include "sampler/draw/gumbel.h"
#include "sampler/outputs.h"
#include "sampler/scan.h"

tokpick_status tokpick_draft_init(tokpick_draft *draft, size_t size) {
    static const tokpick_draft defaults = TOKPICK_DRAFT_INIT;
    return tp_init_struct(draft, size, &defaults);
}

tokpick_status tp_check_draft(const tokpick_draft *draft, size_t vocab) {
    TP_REQUIRE_STRUCT(draft, "TOKPICK_DRAFT_INIT");
    TP_REQUIRE((unsigned)draft->acceptance <= TOKPICK_ACCEPT_RATIO,
               "acceptance is not a tokpick_acceptance");
    TP_REQUIRE(draft->tokens || draft->count == 0, "the draft's tokens are NULL");
    TP_REQUIRE(!draft->probs || draft->acceptance == TOKPICK_ACCEPT_RATIO,
               "the draft's probs need acceptance by ratio");
    size_t length = draft->probs_length ? draft->probs_length : vocab;
    TP_REQUIRE(!draft->probs || draft->count <= 1 ||
                   (draft->probs_stride % sizeof(float) == 0 &&
                    draft->probs_stride / sizeof(float) >= length),
               "probs_stride must be the bytes from one distribution to the next");
    TP_LIMIT(draft->count < TOKPICK_MAX_HISTORY, "the draft is past TOKPICK_MAX_HISTORY");
    return TOKPICK_OK;
}

static double draft_probability(const tp_drafted *drafted, int32_t id) {
    if (!drafted->q)
        return id == drafted->token;
    return (size_t)id < drafted->length ? tp_max_float(tp_flush(drafted->q[id]), 0) : 0;
}

tokpick_status tp_read_drafted(tp_drafted *drafted, const tokpick_draft *draft, size_t index,
                               tokpick_workspace *ws, size_t vocab) {
    drafted->token = draft->tokens[index];
    drafted->q = NULL;
    size_t length = draft->probs_length ? draft->probs_length : vocab;
    /* A token outside both the row and q is padding. It was not drawn from q, which would skew the
     * redraw. */
    if (!draft->probs || ((size_t)drafted->token >= length && (size_t)drafted->token >= vocab))
        return TOKPICK_OK;
    drafted->q = draft->probs + index * (draft->probs_stride / sizeof(float));
    drafted->length = tp_min_size(length, vocab);
    tokpick_row q = tokpick_row_f32(drafted->q, drafted->length);
    tp_candidates likeliest;
    TP_REQUIRE(tp_open_row(&likeliest, ws, &q) == TOKPICK_OK && likeliest.cut.first.logit <= 1,
               "the draft's probs must be probabilities");
    TP_REQUIRE((size_t)drafted->token >= vocab || draft_probability(drafted, drafted->token) > 0,
               "the draft's probs give one of its tokens no chance");
    return TOKPICK_OK;
}

typedef struct two_distributions {
    const tp_candidates *target;
    double mass;
    const tp_drafted *drafted;
} two_distributions;

/* max(p - q, 0) as a share of p. */
static double residual_share(void *context, tp_rank_key token) {
    const two_distributions *both = (const two_distributions *)context;
    double p = tp_probability(both->target, both->mass, token.logit);
    double q = draft_probability(both->drafted, token.id);
    return p > q ? (p - q) / p : 0;
}

int32_t tp_draw_by_ratio(tp_candidates *set, const tp_step *step, const tp_drafted *drafted,
                         bool *passed) {
    two_distributions both = {set, tp_mass(set), drafted};
    double u = tp_coin(tp_step_noise(step, TP_FOR_ACCEPTANCE));
    double p = tp_probability(set, both.mass, tp_logit_of(set, drafted->token));
    *passed = u * draft_probability(drafted, drafted->token) < p;
    if (*passed)
        return drafted->token;
    tp_noise noise = tp_step_noise(step, TP_FOR_RECOVERY);
    tp_residual residual = {residual_share, &both};
    int32_t token = tp_gumbel_max(set, noise, &residual).id;
    return token >= 0 ? token : tp_gumbel_max(set, noise, NULL).id; /* rounding left nothing */
}
