#include "oracle.h"

#include "reference.h"

scored_row scored_row_create(void) {
    return (scored_row){.logits = scratch(TEST_MAX_VOCAB, sizeof(float)),
                        .probs = scratch(TEST_MAX_VOCAB, sizeof(float)),
                        .scores = scratch(TEST_MAX_VOCAB, sizeof(double))};
}

void scored_row_fill(scored_row *self, size_t length, float logit) {
    self->row = tokpick_row_f32(self->logits, length);
    self->grammar = NULL;
    for (size_t id = 0; id < length; id++)
        self->logits[id] = logit;
}

void scored_row_score(scored_row *self, const tokpick_params *params) {
    double top = -INFINITY;
    for (size_t id = 0; id < self->row.length; id++)
        top = self->logits[id] > top ? self->logits[id] : top;
    for (int32_t id = 0; (size_t)id < self->row.length; id++) {
        self->scores[id] = (self->logits[id] - top) / params->temperature;
        if (self->logits[id] > -INFINITY)
            self->scores[id] -= log(reference_time(params->seed, 0, FOR_DRAW, id));
    }
}

int32_t checked_draw(tokpick_workspace *ws, scored_row *self, const tokpick_params *params) {
    int32_t best = -1;
    assert_ok(tokpick_filter(ws, &self->row, params, self->probs));
    for (int32_t id = 0; (size_t)id < self->row.length; id++)
        if (self->probs[id] > 0 && (best < 0 || self->scores[id] > self->scores[best]))
            best = id;
    tokpick_row row = self->row;
    if (self->grammar) {
        static float probs[TEST_MAX_VOCAB];
        const tokpick_row unmasked = tokpick_row_f32(self->logits, row.length);
        row = with_grammar(unmasked, self->grammar);
        assert_ok(tokpick_filter(ws, &row, params, probs));
        assert_true(memcmp(probs, self->probs, row.length * sizeof *probs) == 0);
        row = with_grammar(unmasked, self->grammar);
    }
    scoped_sampler *learner = params->mirostat_tau ? create_sampler(params, row.length, 1) : NULL;
    assert_int_equal(learner ? sampler_draw(learner, ws, &row) : draw(ws, &row, params, 0), best);
    return best;
}
