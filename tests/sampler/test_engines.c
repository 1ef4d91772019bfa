/* Inputs as engines really give them. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "harness.h"

static void finite_masks_count_as_bans_in_statistics(tokpick_workspace *ws) {
    const float masks[] = {-INFINITY, -1e4f, -65504, -1e9f, -FLT_MAX};
    float logits[] = {5, 4, 0, 0, 0}, expected[5], probs[5];
    tokpick_row row = tokpick_row_f32(logits, 5);
    tokpick_params sigma = TOKPICK_PARAMS_INIT, dynamic = TOKPICK_PARAMS_INIT;
    sigma.temperature = sigma.top_n_sigma = dynamic.temperature = 1;
    dynamic.dynatemp_range = 0.5;
    for (size_t i = 0; i < COUNT(masks); i++) {
        size_t kept;
        logits[4] = masks[i];
        assert_ok(tokpick_shortlist(ws, &row, &sigma, 5, NULL, NULL, NULL, &kept));
        assert_int_equal(kept, 2);
        assert_ok(tokpick_filter(ws, &row, &dynamic, i == 0 ? expected : probs));
        assert_true(i == 0 || (probs[0] == expected[0] && probs[4] == 0));
    }
}

static void a_finished_grammar_beats_the_minimum_length(tokpick_workspace *ws) {
    const float logits[] = {3, 2, 1};
    const int32_t end = 2;
    uint32_t mask = 4;
    tokpick_row row = tokpick_row_f32(logits, 3);
    row.mask = &mask;
    row.mask_words = 1;
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.min_tokens = 5;
    params.end_tokens = &end;
    params.end_token_count = 1;
    int32_t token;
    assert_ok(tokpick_sample(ws, &row, &params, 0, &token));
    assert_int_equal(token, 2);
    params.bad_words = &end;
    params.bad_words_length = 1;
    assert_status(tokpick_sample(ws, &row, &params, 0, &token), TOKPICK_NO_CANDIDATE);
}

static void vllm_matches_bad_words_within_the_answer(tokpick_workspace *ws) {
    const float logits[] = {0, 1};
    const int32_t word[] = {0, 1};
    tokpick_row row = tokpick_row_f32(logits, 2);
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.bad_words = word;
    params.bad_words_length = 2;
    for (int order = 0; order <= TOKPICK_ORDER_VLLM; order++) {
        tokpick_sampler *sampler;
        int32_t token;
        params.order = (tokpick_order)order;
        assert_ok(tokpick_sampler_create(&params, 2, 2, &sampler));
        assert_ok(tokpick_sampler_prompt(sampler, word, 1));
        assert_ok(tokpick_sampler_sample(sampler, ws, &row, &token));
        assert_int_equal(token, order == TOKPICK_ORDER_VLLM);
        assert_ok(tokpick_sampler_accept(sampler, 0));
        assert_ok(tokpick_sampler_sample(sampler, ws, &row, &token));
        assert_int_equal(token, 0);
        tokpick_sampler_destroy(sampler);
    }
}

static void a_draft_ends_at_an_end_token(tokpick_workspace *ws) {
    const float logits[2][4] = {{0, 9, 0, 0}, {0, 0, 0, 9}};
    const int32_t drafted[] = {1, 3, 2};
    const uint32_t nothing = 0;
    tokpick_row rows[4] = {tokpick_row_f32(logits[0], 4), tokpick_row_f32(logits[1], 4)};
    rows[2] = rows[1];
    rows[2].mask = &nothing;
    rows[2].mask_words = 1;
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.end_tokens = &drafted[1];
    params.end_token_count = 1;
    for (int acceptance = 0; acceptance <= TOKPICK_ACCEPT_RATIO; acceptance++) {
        tokpick_draft draft = {
            sizeof draft, (tokpick_acceptance)acceptance, drafted, 3, NULL, 0, 0};
        tokpick_sampler *sampler;
        int32_t tokens[4];
        size_t count;
        assert_ok(tokpick_sampler_create(&params, 4, 4, &sampler));
        assert_ok(tokpick_sampler_verify(sampler, ws, rows, sizeof *rows, &draft, tokens, &count));
        assert_true(count == 2 && tokens[0] == 1 && tokens[1] == 3);
        tokpick_sampler_destroy(sampler);
    }
}

/* Each case must leave the first token distributed as the target: evenly over three. */
static void drafts_from_another_vocabulary_are_redrawn(tokpick_workspace *ws) {
    enum { DRAWS = 3000 };
    const float logits[3] = {0}, halves[] = {0.5f, 0, 0, 0.5f};
    const tokpick_row rows[] = {tokpick_row_f32(logits, 3), tokpick_row_f32(logits, 3)};
    const float sure = 1;
    const struct {
        int32_t tokens[2];
        const float *probs;
        size_t length;
    } cases[] = {{{-1, 7}, NULL, 0}, {{-1, 7}, halves, 0}, {{0, 0}, &sure, 1}, {{0, 3}, halves, 4}};
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = 1;
    for (size_t c = 0; c < COUNT(cases); c++) {
        tokpick_sampler *sampler;
        size_t counts[3] = {0}, count;
        assert_ok(tokpick_sampler_create(&params, 3, 2 * DRAWS, &sampler));
        for (size_t i = 0; i < DRAWS; i++) {
            tokpick_draft draft = {
                sizeof draft,   TOKPICK_ACCEPT_RATIO, &cases[c].tokens[i % 2], 1, cases[c].probs, 0,
                cases[c].length};
            int32_t tokens[2];
            assert_ok(
                tokpick_sampler_verify(sampler, ws, rows, sizeof *rows, &draft, tokens, &count));
            counts[tokens[0]]++;
        }
        for (size_t id = 0; id < 3; id++)
            assert_near((double)counts[id], DRAWS / 3.0, 110); /* four deviations */
        tokpick_sampler_destroy(sampler);
    }
}

static void a_bad_order_is_refused(tokpick_workspace *ws) {
    (void)ws;
    const int32_t twice[] = {1, 1}, unknown[] = {1, 99}, early[] = {TOKPICK_STAGE_MIROSTAT, 1};
    const int32_t *const orders[] = {twice, unknown, early, NULL};
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.mirostat_tau = 5;
    params.stage_count = 2;
    for (size_t i = 0; i < COUNT(orders); i++) {
        params.stages = orders[i];
        assert_bad(tokpick_params_check(&params, 9), "stages");
    }
    params.stage_count = 0;
    params.adaptive_target = 0.5;
    assert_bad(tokpick_params_check(&params, 9), "adaptive_target");
}

/* As a language without macros starts its structs. */
static void initialisers_give_the_tables_defaults(tokpick_workspace *ws) {
    tokpick_params params;
    memset(&params, 0x55, sizeof params);
    assert_bad(tokpick_params_init(&params, sizeof params + 8), "size");
    assert_bad(tokpick_params_init(NULL, sizeof params), "NULL");
    assert_ok(tokpick_params_init(&params, sizeof params));

    const tokpick_param_info *info;
    for (size_t i = 0; (info = tokpick_param_at(i)); i++) {
        const void *field = (const char *)&params + info->offset;
        if (info->type == TOKPICK_PARAM_DOUBLE)
            assert_true(*(const double *)field == info->initial);
        if (info->type == TOKPICK_PARAM_INT64)
            assert_true((double)*(const int64_t *)field == info->initial);
    }

    const float logits[] = {1, 2};
    int32_t token;
    tokpick_row row;
    tokpick_batch batch;
    tokpick_outputs outputs;
    tokpick_draft draft;
    assert_ok(tokpick_row_init(&row, sizeof row, TOKPICK_F32, logits, 2));
    assert_ok(tokpick_batch_init(&batch, sizeof batch));
    assert_ok(tokpick_outputs_init(&outputs, sizeof outputs));
    assert_ok(tokpick_draft_init(&draft, sizeof draft));
    batch.row_count = 1;
    batch.first_row = &row;
    batch.params = &params;
    outputs.tokens = &token;
    assert_ok(tokpick_step_batch(ws, &batch, 0, 1, &outputs));
    assert_true(token == 1 && draft.size == sizeof draft && draft.count == 0);
}

int main(int argc, char **argv) {
    const isa_test tests[] = {ISA_TEST(finite_masks_count_as_bans_in_statistics),
                              ISA_TEST(a_finished_grammar_beats_the_minimum_length),
                              ISA_TEST(vllm_matches_bad_words_within_the_answer),
                              ISA_TEST(a_draft_ends_at_an_end_token),
                              ISA_TEST(drafts_from_another_vocabulary_are_redrawn),
                              ISA_TEST(a_bad_order_is_refused),
                              ISA_TEST(initialisers_give_the_tables_defaults)};
    return run_on_every_isa(tests, COUNT(tests), argc, argv);
}
