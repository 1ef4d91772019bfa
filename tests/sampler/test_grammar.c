/* A grammar that is asked gives what its full mask gives, and is asked little. */
#include "mask_grammar.h"
#include "scenario.h"
#include "shorthand.h"

enum { LONGEST = 3000 };

static void check_against_mask(tokpick_workspace *ws, const scenario *step, mask_grammar *grammar) {
    static float probs[2][LONGEST];
    uint32_t both[LONGEST / 32 + 1] = {0};
    tokpick_row masked = with_mask(step->row, both, (step->row.length + 31) / 32);
    for (size_t w = 0; w < masked.mask_words; w++)
        both[w] = grammar->legal[w] & (!step->row.mask            ? ~0u
                                       : w < step->row.mask_words ? step->row.mask[w]
                                                                  : 0);

    scoped_sampler *sampler = scenario_sampler(step);
    for (uint64_t position = 0; position < 6; position++) {
        int32_t token, expected;
        tokpick_row row = with_grammar(step->row, grammar);
        tokpick_sampler_reseed(sampler, step->params.seed, position);
        tokpick_status status = tokpick_sampler_sample(sampler, ws, &masked, &expected);
        assert_status(tokpick_sampler_sample(sampler, ws, &row, &token), status);
        assert_int_equal(token, expected);
    }
    tokpick_row row = with_grammar(step->row, grammar);
    tokpick_status status = tokpick_sampler_filter(sampler, ws, &masked, probs[0]);
    assert_status(tokpick_sampler_filter(sampler, ws, &row, probs[1]), status);
    if (status == TOKPICK_OK)
        assert_memory_equal(probs[0], probs[1], row.length * sizeof(float));
}

ISA_TEST(every_filter_gives_the_full_masks_answer) {
    mask_grammar *grammar = scratch(1, sizeof *grammar);
    float logits[LONGEST];
    uint32_t mask[LONGEST / 32 + 1] = {0};
    rng random = {81};
    for (size_t round = 0; round < scaled(8000); round++) {
        size_t length = 1 + rng_below(&random, round % 2 ? LONGEST : 200);
        scenario_fill_row(&random, logits, length);
        scenario step = scenario_of(tokpick_row_f32(logits, length), logits);
        scenario_add_filters(&step, &random);
        if (rng_one_in(&random, 12) && step.params.mirostat_tau == 0 && !step.params.stages)
            step.params.adaptive_target = 0.3;
        if (rng_one_in(&random, 3))
            scenario_add_edits(&step, &random);
        if (rng_one_in(&random, 5)) {
            step.row = with_mask(step.row, mask, (length + 31) / 32 - rng_below(&random, 2));
            scenario_fill_mask(&random, mask, step.row.mask_words);
        }
        scenario_fill_mask(&random, grammar->legal, LONGEST / 32 + 1);
        check_against_mask(ws, &step, grammar);
    }
}

/* The hard case: too few tokens are legal to fill top-k, so its mass can only be bounded. */
ISA_TEST(few_legal_tokens_need_few_questions) {
    mask_grammar *grammar = scratch(1, sizeof *grammar);
    float *logits = scratch(TEST_MAX_VOCAB, sizeof(float));
    tokpick_params params = PARAMS(.order = TOKPICK_ORDER_LLAMA_CPP, .temperature = 0.8,
                                   .top_k = 40, .top_p = 0.95, .min_p = 0.05);
    rng random = {82};
    size_t offered = 0;
    for (const embedded_file *file = embedded_files; file->name; file++) {
        logits_table table = real_rows_of(file);
        for (size_t round = 0; round < 8 * table.row_count; round++) {
            logits_narrow(&table, round % table.row_count, logits);
            tokpick_row masked = tokpick_row_f32(logits, table.length),
                        row = with_grammar(masked, grammar);
            int32_t best[16], legal[6];
            size_t count;
            assert_ok(tokpick_top_k(ws, &masked, COUNT(best), best, NULL, &count));
            for (size_t i = 0; i < COUNT(legal); i++)
                legal[i] = i < 3 ? best[rng_below(&random, count)]
                                 : (int32_t)rng_below(&random, table.length);
            masked = with_mask(masked, grammar->legal, (table.length + 31) / 32);
            assert_ok(tokpick_mask_allow(legal, COUNT(legal), grammar->legal, masked.mask_words));
            assert_int_equal(draw(ws, &row, &params, round), draw(ws, &masked, &params, round));
            offered += table.length;
        }
        logits_free(&table);
    }
    assert_true(grammar->checks < offered / 100);
}

ISA_TEST(kernels_ask_and_raw_logprobs_do_not) {
    mask_grammar *grammar = scratch(1, sizeof *grammar);
    grammar->legal[0] = 6;
    tokpick_row row = with_grammar(ROW(3, 2, 1), grammar);
    int32_t token;
    float logprob;
    size_t count;
    assert_ok(tokpick_logprobs(ws, &row, NULL, 0, &logprob, 0, NULL, NULL, &count));
    assert_near(logprob, -0.407606, 1e-5);
    assert_int_equal(grammar->checks, 0);
    assert_ok(tokpick_argmax(ws, &row, &token));
    assert_int_equal(token, 1);
}

ISA_TEST(a_finished_grammar_beats_the_minimum_length) {
    const int32_t end = 2;
    uint32_t mask = 4;
    tokpick_row row = with_mask(ROW(3, 2, 1), &mask, 1);
    tokpick_params params = PARAMS(.min_tokens = 5, .end_tokens = &end, .end_token_count = 1);
    int32_t token = draw(ws, &row, &params, 0);
    assert_int_equal(token, 2);
    params.bad_words = &end;
    params.bad_words_length = 1;
    assert_status(tokpick_sample(ws, &row, &params, 0, &token), TOKPICK_NO_CANDIDATE);
}

TEST(a_bad_bias_is_refused_before_any_question) {
    mask_grammar *grammar = scratch(1, sizeof *grammar);
    tokpick_row row = with_grammar(tokpick_row_f32((float[]){1, 3, 2}, 3), grammar);
    tokpick_params params =
        PARAMS(.bias_ids = (int32_t[]){7}, .bias_values = (double[]){1}, .bias_count = 1);
    assert_bad(tokpick_sample(ws, &row, &params, 0, &(int32_t){0}), "bias");
    assert_int_equal(grammar->checks, 0);
}
