/* No setting is ignored, no constraint fails open, and a call that fails leaves no trace. */
#include "shorthand.h"

ISA_TEST(what_cannot_act_is_refused) {
    const int32_t word[] = {0, 1}, only_top_p = TOKPICK_STAGE_TOP_P;
    const struct {
        tokpick_params params;
        const char *cause;
        bool suits_a_sampler;
    } cases[] = {
        {PARAMS(.repetition_penalty = 1.5), "repetition_penalty", true},
        {PARAMS(.presence_penalty = 1.5), "presence_penalty", true},
        {PARAMS(.frequency_penalty = 1.5), "frequency_penalty", true},
        {PARAMS(.dry_multiplier = 0.5), "dry_multiplier", true},
        {PARAMS(.no_repeat_ngram = 2), "no_repeat_ngram", true},
        {PARAMS(.bad_words = word, .bad_words_length = 2), "bad_words", true},
        {PARAMS(.mirostat_tau = 3), "mirostat_tau", true},
        {PARAMS(.adaptive_target = 0.3), "adaptive_target", true},
        {PARAMS(.min_tokens = 2), "end_tokens", false},
        {PARAMS(.top_k = 2, .stages = &only_top_p, .stage_count = 1), "top_k is set", false},
        {PARAMS(.temperature = 0.5, .stages = &only_top_p, .stage_count = 1), "temperature is set",
         false}};
    tokpick_row row = ROW(2, 1, 0);
    for (size_t i = 0; i < COUNT(cases); i++) {
        int32_t token;
        scoped_sampler *sampler = NULL;
        assert_bad(tokpick_sample(ws, &row, &cases[i].params, 0, &token), cases[i].cause);
        tokpick_outputs outputs = SIZED(tokpick_outputs, .tokens = &token);
        assert_bad(tokpick_step(ws, &row, &cases[i].params, 0, &outputs), cases[i].cause);
        tokpick_batch batch =
            SIZED(tokpick_batch, .row_count = 1, .first_row = &row, .params = &cases[i].params);
        assert_bad(tokpick_step_batch(ws, &batch, 0, 1, &outputs), cases[i].cause);
        assert_status(tokpick_sampler_create(&cases[i].params, 3, 4, &sampler),
                      cases[i].suits_a_sampler ? TOKPICK_OK : TOKPICK_BAD_ARGUMENT);
    }
}

ISA_TEST(no_allowed_id_is_no_candidate) {
    tokpick_row row = ROW(2, 1, 0);
    int32_t token = 0;
    tokpick_params params = PARAMS(.allowed_ids = &token, .allowed_count = 0);
    assert_status(tokpick_sample(ws, &row, &params, 0, &token), TOKPICK_NO_CANDIDATE);

    scoped_sampler *sampler = create_sampler(&params, 3, 4);
    save_and_restore(&sampler);
    assert_status(tokpick_sampler_sample(sampler, ws, &row, &token), TOKPICK_NO_CANDIDATE);
}

TEST(ids_are_told_from_the_words_of_a_mask) {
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

ISA_TEST(xtc_lets_a_reply_end) {
    tokpick_row row = ROW(logf(.85f), logf(.12f), logf(.03f));
    tokpick_params params = PARAMS(.temperature = 1, .xtc_probability = 1, .end_token_count = 1);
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

ISA_TEST(a_shift_changes_no_rule) {
    const double masked[] = {-30.1, -30.6, -33.1, -34.1, -10000},
                 large[] = {1000.00001, 1000.00002};
    float narrowed[5], probs[5];
    tokpick_params params = PARAMS(.temperature = 1, .top_n_sigma = 1);
    tokpick_row row = tokpick_row_f32(NULL, 5);
    assert_ok(tokpick_row_narrow(ws, &row, masked, &params, NULL, narrowed));
    assert_ok(tokpick_filter(ws, &row, &params, probs));
    assert_near(probs[0], 0.622459, 1e-6);
    assert_near(probs[2], 0, 0);

    /* The penalty takes 3e-5 from a logit of 1000. */
    params = PARAMS(.temperature = 1e-5, .repetition_penalty = 1 + 3e-8);
    scoped_sampler *sampler = create_sampler(&params, 2, 1);
    assert_ok(tokpick_sampler_accept(sampler, 1));
    row = tokpick_row_f32(NULL, 2);
    assert_ok(tokpick_row_narrow(ws, &row, large, NULL, sampler, narrowed));
    assert_ok(tokpick_sampler_filter(sampler, ws, &row, probs));
    assert_near(probs[0], 0.880797, 1e-5);
}

static void allow_all(void *context, const int32_t *ids, size_t count, uint8_t *legal) {
    (void)context, (void)ids;
    memset(legal, 1, count);
}

ISA_TEST(mirostat_learns_the_same_under_a_grammar) {
    float logits[16];
    for (size_t id = 0; id < COUNT(logits); id++)
        logits[id] = -0.1f * (float)id;
    for (int has_grammar = 0; has_grammar < 2; has_grammar++) {
        tokpick_row row = tokpick_row_f32(logits, COUNT(logits));
        row.grammar = has_grammar ? allow_all : NULL;
        tokpick_params params = PARAMS(.mirostat_tau = 2);
        scoped_sampler *sampler = create_sampler(&params, COUNT(logits), 5);
        generate(sampler, ws, &row, 5);
        size_t kept;
        params.temperature = 1;
        assert_ok(tokpick_sampler_set_params(sampler, &params));
        assert_ok(tokpick_sampler_shortlist(sampler, ws, &row, SIZE_MAX, NULL, NULL, NULL, &kept));
        assert_int_equal(kept, 14);
    }
}

ISA_TEST(a_row_that_fails_has_no_token) {
    /* These hide the NaN from all but raw scores. */
    tokpick_params params = PARAMS(.allowed_ids = (const int32_t[]){1}, .allowed_count = 1);
    scoped_sampler *sampler = create_sampler(&params, 3, 1);
    tokpick_row row = ROW(NAN, 1, 0);
    tokpick_batch batch =
        SIZED(tokpick_batch, .row_count = 1, .first_row = &row, .samplers = &sampler);
    int32_t token = 9;
    float logprob;
    tokpick_outputs outputs = SIZED(tokpick_outputs, .tokens = &token, .logprobs = &logprob);
    assert_status(tokpick_step_batch(ws, &batch, 0, 1, &outputs), TOKPICK_NAN_LOGIT);
    assert_true(token == -1 && tokpick_sampler_pending(sampler) == -1);
    token = 9;
    outputs.top_n = SIZE_MAX;
    assert_too_large(tokpick_step_batch(ws, &batch, 0, 1, &outputs), "top_n");
    assert_int_equal(token, -1);
}
