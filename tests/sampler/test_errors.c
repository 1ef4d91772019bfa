/* Bad input gets a status that names its cause, and changes nothing. */
#include "shorthand.h"

static const float four[] = {1, 2, 3, 4};

#define BAD(field, value)                                                                          \
    { #field, offsetof(tokpick_params, field), value }

ISA_TEST(every_number_has_its_range) {
    static const struct {
        const char *name;
        size_t offset;
        double value;
    } ranges[] = {BAD(temperature, -1e-320),
                  BAD(top_p, 1.0000001),
                  BAD(top_p, -0.1),
                  BAD(min_p, 2),
                  BAD(repetition_penalty, 0),
                  BAD(presence_penalty, -INFINITY),
                  BAD(frequency_penalty, -INFINITY),
                  BAD(dry_multiplier, -1),
                  BAD(dry_base, 0.5),
                  BAD(top_n_sigma, -INFINITY),
                  BAD(typical_p, 1.5),
                  BAD(epsilon_cutoff, -1),
                  BAD(eta_cutoff, 3),
                  BAD(xtc_probability, 50),
                  BAD(xtc_threshold, -1),
                  BAD(dynatemp_range, -1),
                  BAD(dynatemp_exponent, -1),
                  BAD(mirostat_tau, -5),
                  BAD(mirostat_eta, -1)};
    tokpick_row row = tokpick_row_f32(four, 4);
    for (size_t i = 0; i < 3 * COUNT(ranges); i++) {
        double value = i % 3 == 0 ? ranges[i / 3].value : i % 3 == 1 ? NAN : INFINITY;
        tokpick_params params = TOKPICK_PARAMS_INIT;
        memcpy((char *)&params + ranges[i / 3].offset, &value, sizeof value);
        int32_t token = 0;
        assert_bad(tokpick_params_check(&params, 4), ranges[i / 3].name);
        assert_bad(tokpick_sample(ws, &row, &params, 0, &token), ranges[i / 3].name);
        assert_int_equal(token, -1);
    }
}

#define CHECK_WITH(...) tokpick_params_check(&PARAMS(__VA_ARGS__), 4)

TEST(arrays_are_checked) {
    static const int32_t ids[] = {4, -1, -1, -2}, zeros[TOKPICK_MAX_BREAKER + 1];
    const double values[] = {0, NAN};
    assert_bad(CHECK_WITH(.dry_allowed_length = 0), "dry_allowed_length");
    assert_bad(CHECK_WITH(.order = (tokpick_order)3), "order");
    assert_bad(CHECK_WITH(.bias_count = 1), "NULL");
    assert_bad(CHECK_WITH(.bias_count = 1, .bias_ids = ids, .bias_values = values), "bias_ids");
    assert_bad(CHECK_WITH(.bias_count = 1, .bias_ids = ids + 1, .bias_values = values), "bias_ids");
    assert_bad(CHECK_WITH(.bias_count = 2, .bias_ids = zeros, .bias_values = values), "NaN");
    assert_bad(CHECK_WITH(.end_token_count = 1), "end_tokens");
    assert_bad(CHECK_WITH(.end_token_count = 2, .end_tokens = ids), "end_tokens");
    assert_ok(CHECK_WITH(.bad_words_length = 2, .bad_words = ids));
    assert_bad(CHECK_WITH(.bad_words_length = 3, .bad_words = ids), "bad_words");
    assert_bad(CHECK_WITH(.bad_words_length = 1), "bad_words");
    assert_bad(CHECK_WITH(.dry_breakers_length = 1, .dry_breakers = ids + 3), "dry_breakers");
    assert_ok(CHECK_WITH(.dry_breakers_length = TOKPICK_MAX_BREAKER, .dry_breakers = zeros));
    assert_too_large(CHECK_WITH(.dry_breakers_length = COUNT(zeros), .dry_breakers = zeros),
                     "MAX_BREAKER");
    assert_too_large(CHECK_WITH(.bias_count = SIZE_MAX, .bias_ids = zeros), "MAX_HISTORY");
}

static void assert_every_call_fails(tokpick_workspace *ws, const tokpick_row *row,
                                    tokpick_status status, const char *words) {
    tokpick_params params = TOKPICK_PARAMS_INIT;
    float out[4] = {7, 7, 7, 7};
    int32_t ids[4] = {7, 7, 7, 7}, token = 7;
    size_t counts[5] = {7, 7, 7, 7, 7};
    double total = 7;
    assert_refused(tokpick_argmax(ws, row, &token), status, words);
    assert_refused(tokpick_softmax(ws, row, 1, out), status, words);
    assert_refused(tokpick_log_softmax(ws, row, 1, out), status, words);
    assert_refused(tokpick_softmax_precise(ws, row, 1, out), status, words);
    assert_refused(tokpick_logsumexp(ws, row, &total), status, words);
    assert_refused(tokpick_filter(ws, row, &params, out), status, words);
    assert_refused(tokpick_top_k(ws, row, 2, ids, out, &counts[0]), status, words);
    assert_refused(tokpick_top_p(ws, row, 1, 0.5, ids, &counts[1]), status, words);
    assert_refused(tokpick_min_p(ws, row, 1, 0.5, ids, &counts[2]), status, words);
    assert_refused(tokpick_shortlist(ws, row, &params, 2, ids, out, out, &counts[3]), status,
                   words);
    assert_refused(tokpick_logprobs(ws, row, NULL, 0, out, 2, ids, out, &counts[4]), status, words);
    assert_true(token == -1 && total == 7 && out[0] == 7 && out[3] == 7 && ids[0] == 7);
    assert_int_equal(counts[0] + counts[1] + counts[2] + counts[3] + counts[4], 0);
}

ISA_TEST(bad_rows_change_no_output) {
    const uint32_t none[] = {0xfffffff0};
    const tokpick_row good = tokpick_row_f32(four, 4);
    assert_every_call_fails(NULL, &good, TOKPICK_BAD_ARGUMENT, "ws");
    assert_every_call_fails(ws, NULL, TOKPICK_BAD_ARGUMENT, "row");
    const struct {
        tokpick_row row;
        tokpick_status status;
        const char *words;
    } rows[] = {{{.logits = four, .length = 4}, TOKPICK_BAD_ARGUMENT, "tokpick_row_f32"},
                {tokpick_row_of((tokpick_dtype)3, four, 4), TOKPICK_BAD_ARGUMENT, "dtype"},
                {SIZED(tokpick_row, .logits = four, .length = 4, .shift = NAN),
                 TOKPICK_BAD_ARGUMENT, "shift"},
                {tokpick_row_f16(four, 0), TOKPICK_BAD_ARGUMENT, "empty"},
                {tokpick_row_bf16(NULL, 4), TOKPICK_BAD_ARGUMENT, "logits"},
                {with_mask(good, NULL, 1), TOKPICK_BAD_ARGUMENT, "mask"},
                {with_mask(good, none, 1), TOKPICK_NO_CANDIDATE, "masked"},
                {with_mask(good, none, 0), TOKPICK_NO_CANDIDATE, "masked"},
                {ROW(1, NAN), TOKPICK_NAN_LOGIT, "NaN"},
                {tokpick_row_f32(four, TEST_MAX_VOCAB + 1), TOKPICK_TOO_LARGE, "max_vocab"}};
    for (size_t i = 0; i < COUNT(rows); i++)
        assert_every_call_fails(ws, &rows[i].row, rows[i].status, rows[i].words);
}

ISA_TEST(missing_outputs_are_refused) {
    tokpick_row row = tokpick_row_f32(four, 4);
    tokpick_params params = TOKPICK_PARAMS_INIT;
    size_t count;
    float out[4];
    assert_bad(tokpick_argmax(ws, &row, NULL), "token");
    assert_bad(tokpick_sample(ws, &row, &params, 0, NULL), "token");
    assert_bad(tokpick_softmax(ws, &row, 1, NULL), "probs");
    assert_bad(tokpick_softmax(ws, &row, -1, out), "temperature");
    assert_bad(tokpick_filter(ws, &row, &params, NULL), "probs");
    assert_bad(tokpick_filter(ws, &row, NULL, out), "params");
    assert_bad(tokpick_logsumexp(ws, &row, NULL), "result");
    assert_bad(tokpick_top_k(ws, &row, 1, NULL, NULL, NULL), "count");
    assert_bad(tokpick_top_p(ws, &row, 1, 1, NULL, &count), "ids");
    assert_bad(tokpick_logprobs(ws, &row, NULL, 4, out, 0, NULL, NULL, &count), "token");
}

ISA_TEST(a_sampler_refuses_and_stays_as_it_was) {
    const int32_t ids[] = {3, 3, 3};
    tokpick_params params = PARAMS(.presence_penalty = 9);
    scoped_sampler *sampler = scratch(1, 1); /* not NULL, until a refusal makes it so */
    assert_bad(tokpick_sampler_create(&params, 0, 2, &sampler), "vocab");
    assert_too_large(tokpick_sampler_create(&params, TOKPICK_MAX_VOCAB + 1, 2, &sampler), "vocab");
    assert_too_large(tokpick_sampler_create(&params, 4, SIZE_MAX, &sampler), "max_history");
    assert_bad(tokpick_sampler_create(NULL, 4, 2, &sampler), "params");
    assert_bad(tokpick_sampler_clone(NULL, &sampler), "sampler");
    assert_null(sampler);
    assert_ok(tokpick_sampler_create(&params, 4, 2, &sampler));
    assert_too_large(tokpick_sampler_prompt(sampler, ids, 3), "max_history");
    assert_ok(tokpick_sampler_accept(sampler, 3));
    assert_bad(tokpick_sampler_prompt(sampler, ids, 1), "before the output");
    assert_bad(tokpick_sampler_rewind(sampler, 2), "count");
    params.presence_penalty = 0;
    params.top_p = 9;
    assert_bad(tokpick_sampler_set_params(sampler, &params), "top_p");

    int32_t token;
    tokpick_row row = tokpick_row_f32(scratch(5, sizeof(float)), 5);
    assert_too_large(tokpick_sampler_sample(sampler, ws, &row, &token), "sampler's vocab");
    assert_bad(tokpick_sampler_sample(NULL, ws, &row, &token), "sampler");
    row = tokpick_row_f32(four, 4);
    assert_int_equal(sampler_draw(sampler, ws, &row), 2);
    tokpick_sampler_destroy(NULL);
    tokpick_sampler_reset(NULL);
}

ISA_TEST(workspaces_keep_to_their_limits) {
    tokpick_isa isa = tokpick_workspace_isa(ws);
    for (size_t vocab = 1; vocab <= TOKPICK_MAX_VOCAB; vocab *= 2)
        assert_in_range(tokpick_workspace_size(vocab), vocab, 20 * vocab + 65536);
    assert_int_equal(tokpick_workspace_size(0) + tokpick_workspace_size(TOKPICK_MAX_VOCAB + 1), 0);
    tokpick_workspace *made = ws;
    assert_bad(tokpick_workspace_create(0, isa, &made), "max_vocab");
    assert_too_large(tokpick_workspace_create(TOKPICK_MAX_VOCAB + 1, isa, &made), "max_vocab");
    assert_bad(tokpick_workspace_create(4, (tokpick_isa)99, &made), "isa");
    assert_bad(tokpick_workspace_place(&isa, sizeof isa, 4, isa, &made), "bytes");
    assert_null(made);
}

TEST(statuses_have_their_own_messages) {
    for (int a = 0; a <= TOKPICK_NOT_BUILT + 1; a++)
        for (int b = 0; b < a; b++)
            assert_string_not_equal(tokpick_status_message((tokpick_status)a),
                                    tokpick_status_message((tokpick_status)b));
    assert_string_equal(tokpick_version(), TOKPICK_VERSION);
}

TEST(a_bad_order_is_refused) {
    const int32_t twice[] = {1, 1}, unknown[] = {1, 99}, early[] = {TOKPICK_STAGE_MIROSTAT, 1};
    const int32_t *const orders[] = {twice, unknown, early, NULL};
    for (size_t i = 0; i < COUNT(orders); i++)
        assert_bad(CHECK_WITH(.mirostat_tau = 5, .stages = orders[i], .stage_count = 2), "stages");
    assert_bad(CHECK_WITH(.mirostat_tau = 5, .adaptive_target = 0.5), "adaptive_target");
}
