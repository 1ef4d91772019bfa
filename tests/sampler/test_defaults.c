/* No setting is ignored, no constraint fails open, and a call that fails leaves no trace. */
#include <math.h>
#include <string.h>

#include "harness.h"

static const float three[] = {2, 1, 0};

static void what_cannot_act_is_refused(tokpick_workspace *ws) {
    const int32_t word[] = {0, 1}, only_top_p = TOKPICK_STAGE_TOP_P;
    const char *const causes[] = {"repetition_penalty", "presence_penalty", "frequency_penalty",
                                  "dry_multiplier",     "no_repeat_ngram",  "bad_words",
                                  "end_tokens",         "top_k is set",     "temperature is set"};
    tokpick_params bad[COUNT(causes)];
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_ok(tokpick_params_init(&bad[i], sizeof bad[i]));
    bad[0].repetition_penalty = bad[1].presence_penalty = bad[2].frequency_penalty = 1.5;
    bad[3].dry_multiplier = bad[8].temperature = 0.5;
    bad[4].no_repeat_ngram = bad[6].min_tokens = bad[7].top_k = 2;
    bad[5].bad_words = word;
    bad[5].bad_words_length = 2;
    bad[7].stages = bad[8].stages = &only_top_p;
    bad[7].stage_count = bad[8].stage_count = 1;

    tokpick_row row = tokpick_row_f32(three, 3);
    for (size_t i = 0; i < COUNT(bad); i++) {
        int32_t token;
        tokpick_sampler *sampler;
        assert_bad(tokpick_sample(ws, &row, &bad[i], 0, &token), causes[i]);
        assert_status(tokpick_sampler_create(&bad[i], 3, 4, &sampler),
                      i < 6 ? TOKPICK_OK : TOKPICK_BAD_ARGUMENT);
        tokpick_sampler_destroy(sampler);
    }
}

static void no_allowed_id_is_no_candidate(tokpick_workspace *ws) {
    tokpick_row row = tokpick_row_f32(three, 3);
    tokpick_params params = TOKPICK_PARAMS_INIT;
    int32_t token = 0;
    params.allowed_ids = &token;
    assert_status(tokpick_sample(ws, &row, &params, 0, &token), TOKPICK_NO_CANDIDATE);

    tokpick_sampler *sampler;
    char bytes[1024];
    size_t length;
    assert_ok(tokpick_sampler_create(&params, 3, 4, &sampler));
    assert_ok(tokpick_sampler_save(sampler, bytes, sizeof bytes, &length));
    tokpick_sampler_destroy(sampler);
    assert_ok(tokpick_sampler_restore(bytes, length, &sampler));
    assert_status(tokpick_sampler_sample(sampler, ws, &row, &token), TOKPICK_NO_CANDIDATE);
    tokpick_sampler_destroy(sampler);
}

static void ids_are_told_from_the_words_of_a_mask(tokpick_workspace *ws) {
    (void)ws;
    uint32_t words[100] = {0};
    assert_bad(tokpick_mask_check((uint32_t[]){1, 1, 1}, 3, 3), "allowed_ids");
    assert_bad(tokpick_mask_check((uint32_t[]){7, 900, 41, UINT32_MAX}, 4, 3200), "allowed_ids");
    assert_ok(tokpick_mask_check((uint32_t[]){5}, 1, 3));
    for (int32_t id = 0; id < 3200; id++) {
        assert_ok(tokpick_mask_allow(&id, 1, words, COUNT(words)));
        assert_ok(tokpick_mask_check(words, COUNT(words), 3200));
    }
    for (uint32_t i = 0; i < COUNT(words); i++) /* as many ids as the mask would have words */
        words[i] = 31 * i;
    assert_bad(tokpick_mask_check(words, COUNT(words), 3200), "allowed_ids");
}

static void xtc_lets_a_reply_end(tokpick_workspace *ws) {
    const float logits[] = {logf(.85f), logf(.12f), logf(.03f)};
    tokpick_row row = tokpick_row_f32(logits, 3);
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = params.xtc_probability = 1;
    params.end_token_count = 1;
    float probs[3];
    for (int32_t end = 0; end < 2; end++) {
        params.end_tokens = &end;
        for (int order = 0; order < 3; order++) {
            params.order = (tokpick_order)order;
            assert_ok(tokpick_filter(ws, &row, &params, probs));
            assert_near(probs[0], end == 0 && order != TOKPICK_ORDER_LLAMA_CPP ? .85 : 0, 1e-6);
        }
    }
}

static void a_shift_changes_no_rule(tokpick_workspace *ws) {
    const double masked[] = {-30.1, -30.6, -33.1, -34.1, -10000},
                 large[] = {1000.00001, 1000.00002};
    float narrowed[5], probs[5];
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = params.top_n_sigma = 1;
    tokpick_row row = tokpick_row_f32(NULL, 5);
    assert_ok(tokpick_row_narrow(ws, &row, masked, &params, NULL, narrowed));
    assert_ok(tokpick_filter(ws, &row, &params, probs));
    assert_near(probs[0], 0.622459, 1e-6);
    assert_near(probs[2], 0, 0);

    tokpick_sampler *sampler;
    params.top_n_sigma = 0;
    params.temperature = 1e-5;
    params.repetition_penalty = 1 + 3e-8; /* takes 3e-5 from a logit of 1000 */
    assert_ok(tokpick_sampler_create(&params, 2, 1, &sampler));
    assert_ok(tokpick_sampler_accept(sampler, 1));
    row = tokpick_row_f32(NULL, 2);
    assert_ok(tokpick_row_narrow(ws, &row, large, NULL, sampler, narrowed));
    assert_ok(tokpick_sampler_filter(sampler, ws, &row, probs));
    assert_near(probs[0], 0.880797, 1e-5);
    tokpick_sampler_destroy(sampler);
}

static void allow_all(void *context, const int32_t *ids, size_t count, uint8_t *legal) {
    (void)context, (void)ids;
    memset(legal, 1, count);
}

static void mirostat_learns_the_same_under_a_grammar(tokpick_workspace *ws) {
    float logits[16];
    for (size_t id = 0; id < COUNT(logits); id++)
        logits[id] = -0.1f * (float)id;
    for (int has_grammar = 0; has_grammar < 2; has_grammar++) {
        tokpick_row row = tokpick_row_f32(logits, COUNT(logits));
        row.grammar = has_grammar ? allow_all : NULL;
        tokpick_params params = TOKPICK_PARAMS_INIT;
        params.mirostat_tau = 2;
        tokpick_sampler *sampler;
        assert_ok(tokpick_sampler_create(&params, COUNT(logits), 5, &sampler));
        for (int32_t step = 0, token; step < 5; step++) {
            assert_ok(tokpick_sampler_sample(sampler, ws, &row, &token));
            assert_ok(tokpick_sampler_accept(sampler, token));
        }
        size_t kept;
        params.temperature = 1;
        assert_ok(tokpick_sampler_set_params(sampler, &params));
        assert_ok(tokpick_sampler_shortlist(sampler, ws, &row, SIZE_MAX, NULL, NULL, NULL, &kept));
        assert_int_equal(kept, 14);
        tokpick_sampler_destroy(sampler);
    }
}

static void a_draft_that_is_not_kept_makes_nothing_forgotten(tokpick_workspace *ws) {
    const float with_nan[] = {NAN, 1, 0};
    const int32_t drafted[5] = {0};
    const uint8_t follows[] = {0, 1, 1, 1, 1};
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.endless = 1;
    tokpick_sampler *sampler;
    assert_ok(tokpick_sampler_create(&params, 3, 8, &sampler));
    for (size_t i = 0; i < 5; i++)
        assert_ok(tokpick_sampler_accept(sampler, 1));

    tokpick_row rows[5];
    for (size_t r = 0; r < COUNT(rows); r++)
        rows[r] = tokpick_row_f32(three, 3);
    tokpick_draft draft = TOKPICK_DRAFT_INIT;
    draft.tokens = drafted;
    draft.count = COUNT(rows);
    tokpick_batch batch = TOKPICK_BATCH_INIT;
    batch.row_count = COUNT(rows);
    batch.first_row = rows;
    batch.row_stride = sizeof *rows;
    batch.samplers = (tokpick_sampler *[]){sampler, sampler, sampler, sampler, sampler};
    batch.follows = follows;
    batch.draft = &draft;
    int32_t tokens[5];
    assert_ok(step_rows(ws, &batch, 0, COUNT(rows), tokens, NULL));
    assert_int_equal(tokens[4], 0);

    size_t count;
    draft.count = 4;
    rows[4].logits = with_nan;
    assert_status(tokpick_sampler_verify(sampler, ws, rows, sizeof *rows, &draft, tokens, &count),
                  TOKPICK_NAN_LOGIT);
    assert_ok(tokpick_sampler_rewind(sampler, 5));
    tokpick_sampler_destroy(sampler);
}

static void a_row_that_fails_has_no_token(tokpick_workspace *ws) {
    const float with_nan[] = {NAN, 1, 0};
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.allowed_ids = (const int32_t[]){1}; /* which hides the NaN from all but raw scores */
    params.allowed_count = 1;
    tokpick_sampler *sampler;
    assert_ok(tokpick_sampler_create(&params, 3, 1, &sampler));
    tokpick_row row = tokpick_row_f32(with_nan, 3);
    tokpick_batch batch = TOKPICK_BATCH_INIT;
    batch.row_count = 1;
    batch.first_row = &row;
    batch.samplers = &sampler;
    int32_t token = 9;
    float logprob;
    tokpick_outputs outputs = TOKPICK_OUTPUTS_INIT;
    outputs.tokens = &token;
    outputs.logprobs = &logprob;
    assert_status(tokpick_step_batch(ws, &batch, 0, 1, &outputs), TOKPICK_NAN_LOGIT);
    assert_true(token == -1 && tokpick_sampler_pending(sampler) == -1);
    token = 9;
    outputs.top_n = SIZE_MAX;
    assert_too_large(tokpick_step_batch(ws, &batch, 0, 1, &outputs), "top_n");
    assert_int_equal(token, -1);
    tokpick_sampler_destroy(sampler);
}

int main(int argc, char **argv) {
    const isa_test tests[] = {ISA_TEST(what_cannot_act_is_refused),
                              ISA_TEST(no_allowed_id_is_no_candidate),
                              ISA_TEST(ids_are_told_from_the_words_of_a_mask),
                              ISA_TEST(xtc_lets_a_reply_end),
                              ISA_TEST(a_shift_changes_no_rule),
                              ISA_TEST(mirostat_learns_the_same_under_a_grammar),
                              ISA_TEST(a_draft_that_is_not_kept_makes_nothing_forgotten),
                              ISA_TEST(a_row_that_fails_has_no_token)};
    return run_on_every_isa(tests, COUNT(tests), argc, argv);
}
