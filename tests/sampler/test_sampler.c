/* A sequence's state: history, clones, rewinds and Mirostat. */
#include "scenario.h"
#include "shorthand.h"

enum { VOCAB = 40, ROOM = 200 };

ISA_TEST(the_worked_penalty) {
    const float expected[] = {1, 1, 0, -4};
    const int32_t history[] = {-1, 0, 0, 1, 4}, ranked[] = {0, 2, 3, 1};
    tokpick_row row = ROW(2, -2, 1, 0);
    tokpick_params params = PARAMS(.temperature = 1, .repetition_penalty = 2);
    params.presence_penalty = params.frequency_penalty = 5; /* which skip the prompt */
    scoped_sampler *sampler = create_sampler(&params, 4, 5);
    assert_ok(tokpick_sampler_prompt(sampler, history, 5));
    int32_t ids[4];
    float edited[4];
    size_t count;
    assert_ok(tokpick_sampler_shortlist(sampler, ws, &row, 4, ids, edited, NULL, &count));
    assert_memory_equal(ids, ranked, sizeof ids);
    assert_memory_equal(edited, expected, sizeof edited);
}

static tokpick_params stateful_params(rng *random) {
    return PARAMS(.temperature = 1.2, .repetition_penalty = 1.2, .presence_penalty = 0.3,
                  .frequency_penalty = 0.1, .dry_multiplier = 0.8, .mirostat_tau = 3,
                  .penalty_window = (int64_t)rng_below(random, 12));
}

/* A sampler that wanders, rewinds and is cloned stays the equal of one that goes straight. */
ISA_TEST(rewinds_and_clones_restore_everything) {
    const int32_t prompt[] = {3, 4, -1, 3, 4, 900};
    float logits[VOCAB] = {0}, other_logits[VOCAB] = {0};
    tokpick_row row = tokpick_row_f32(logits, VOCAB), other = tokpick_row_f32(other_logits, VOCAB);
    rng random = {31};
    for (size_t round = 0; round < scaled(60); round++) {
        shape_fill(SHAPE_FLAT, &random, logits, VOCAB);
        shape_fill(SHAPE_FLAT, &random, other_logits, VOCAB);
        tokpick_params params = stateful_params(&random), before = stateful_params(&random);
        scoped_sampler *straight = create_sampler(&params, VOCAB, ROOM);
        scoped_sampler *wanderer = create_sampler(&before, VOCAB, ROOM);
        generate(wanderer, ws, &other, 20);
        tokpick_sampler_reset(wanderer);
        assert_ok(tokpick_sampler_prompt(straight, prompt, COUNT(prompt)));
        assert_ok(tokpick_sampler_prompt(wanderer, prompt, 2));
        assert_ok(tokpick_sampler_prompt(wanderer, prompt + 2, COUNT(prompt) - 2));
        assert_ok(tokpick_sampler_set_params(wanderer, &params));
        for (int step = 0; step < 40; step++) {
            size_t detour = rng_below(&random, 15);
            generate(wanderer, ws, &other, detour);
            assert_ok(tokpick_sampler_rewind(wanderer, detour));
            assert_same_state(straight, wanderer, ws, &row);

            int32_t token = sampler_draw(wanderer, ws, &row);
            scoped_sampler *original = wanderer; /* cloned between sampling and accepting */
            wanderer = clone_sampler(original);
            assert_ok(tokpick_sampler_accept(wanderer, token));
            generate(straight, ws, &row, 1);
        }
    }
}

ISA_TEST(mirostat_follows_its_formula) {
    enum { LENGTH = 500 };
    float logits[LENGTH] = {0}, all[LENGTH], kept[LENGTH];
    tokpick_row row = tokpick_row_f32(logits, LENGTH);
    tokpick_params params = PARAMS(.temperature = 1, .mirostat_tau = 3, .mirostat_eta = 0.2);
    scoped_sampler *sampler = create_sampler(&params, LENGTH, 600);
    rng random = {32};
    double mu = 6, surprise = 0;
    for (int step = 0; step < 600; step++) {
        shape_fill(SHAPE_FLAT, &random, logits, LENGTH);
        assert_ok(tokpick_softmax(ws, &row, 1, all));
        assert_ok(tokpick_sampler_filter(sampler, ws, &row, kept));
        for (size_t id = 0; id < LENGTH; id++)
            if (kept[id] < 1 && fabs(-log2f(all[id]) - mu) > 1e-3)
                assert_int_equal(kept[id] > 0, -log2f(all[id]) <= mu);
        int32_t token = sampler_draw(sampler, ws, &row);
        bool overruled = step % 10 == 9; /* the host takes another token, so nothing is learnt */
        assert_ok(tokpick_sampler_accept(sampler, overruled ? (token + 1) % LENGTH : token));
        mu -= overruled ? 0 : 0.2 * (-log2f(kept[token]) - 3);
        surprise += -log2f(kept[token]) / 600;
    }
    assert_near(surprise, 3, 0.15);
}

ISA_TEST(parameters_are_copied) {
    int32_t ids[] = {0, 1, 2};
    double bias = -INFINITY;
    tokpick_row row = ROW(4, 3, 2, 1);
    tokpick_params params = PARAMS(.bias_ids = &ids[0], .bias_values = &bias, .bad_words = &ids[1],
                                   .end_tokens = &ids[2], .bias_count = 1, .bad_words_length = 1,
                                   .end_token_count = 1, .min_tokens = 1);
    scoped_sampler *sampler = create_sampler(&params, 4, 1);
    ids[0] = ids[1] = ids[2] = 3;
    bias = 9;
    for (int32_t expected = 3; expected >= 2; expected--) {
        assert_int_equal(sampler_draw(sampler, ws, &row), expected);
        assert_status(tokpick_sampler_accept(sampler, expected),
                      expected == 3 ? TOKPICK_OK : TOKPICK_TOO_LARGE);
    }
}

/* The repeat is 32,767 long, so the penalty is the capped one: 0.8 * 1.75^158. */
ISA_TEST(dry_on_one_token_repeated) {
    tokpick_row row = ROW(0, 0);
    tokpick_params params = PARAMS(.temperature = 1, .dry_multiplier = 0.8);
    scoped_sampler *sampler = create_sampler(&params, 2, 32768);
    assert_ok(tokpick_sampler_prompt(sampler, scratch(32768, sizeof(int32_t)), 32768));
    float edited[2];
    size_t count;
    assert_ok(tokpick_sampler_shortlist(sampler, ws, &row, 2, NULL, edited, NULL, &count));
    assert_near(edited[1] / (0.8 * pow(1.75, 158)), -1, 1e-6);
}

/* Every token is edited, so every block loses its maximum. */
ISA_TEST(a_history_of_the_whole_vocabulary) {
    enum { LENGTH = 5000 };
    float *logits = scratch(LENGTH, 4), *by_penalty = scratch(LENGTH, 4),
          *by_bias = scratch(LENGTH, 4);
    int32_t *ids = scratch(LENGTH, sizeof *ids);
    double *biases = scratch(LENGTH, sizeof *biases);
    rng random = {33};
    shape_fill(SHAPE_FLAT, &random, logits, LENGTH);
    tokpick_row row = tokpick_row_f32(logits, LENGTH);
    tokpick_params params = PARAMS(.temperature = 1, .top_k = 50, .frequency_penalty = 2);
    scoped_sampler *sampler = create_sampler(&params, LENGTH, 3 * LENGTH);
    for (int32_t id = 0; id < LENGTH; id++) {
        ids[id] = id;
        biases[id] = -2 * (1 + id % 3);
        for (int times = 0; times <= id % 3; times++)
            assert_ok(tokpick_sampler_accept(sampler, id));
    }
    params = PARAMS(.temperature = 1, .top_k = 50, .bias_ids = ids, .bias_values = biases,
                    .bias_count = LENGTH);
    assert_ok(tokpick_sampler_filter(sampler, ws, &row, by_penalty));
    assert_ok(tokpick_filter(ws, &row, &params, by_bias));
    assert_memory_equal(by_penalty, by_bias, LENGTH * sizeof(float));
    for (size_t id = 0; id < LENGTH; id++)
        logits[id] += (float)biases[id];
    params.bias_count = 0;
    assert_ok(tokpick_filter(ws, &row, &params, logits));
    assert_memory_equal(by_penalty, logits, LENGTH * sizeof(float));
}

ISA_TEST(logprobs_raw_and_processed) {
    tokpick_row row = ROW(logf(0.2f), logf(0.5f), logf(0.3f));
    tokpick_params params = PARAMS(.temperature = 1, .top_k = 2);
    int32_t ids[3];
    float own, top[3];
    size_t count;
    assert_ok(tokpick_logprobs(ws, &row, NULL, 0, &own, 2, ids, top, &count));
    assert_true(count == 2 && ids[0] == 1 && ids[1] == 2);
    assert_near(own, log(0.2), 1e-6);
    assert_ok(tokpick_logprobs(ws, &row, &params, 0, &own, 3, NULL, top, &count));
    assert_true(count == 2 && own == -INFINITY);
    assert_near(top[1], log(0.375), 1e-6);
    assert_ok(tokpick_shortlist(ws, &row, &params, 1, ids, NULL, top, &count));
    assert_near(top[0], 0.625, 1e-6);
}

ISA_TEST(vllm_matches_bad_words_within_the_answer) {
    const int32_t word[] = {0, 1};
    tokpick_row row = ROW(0, 1);
    tokpick_params params = PARAMS(.bad_words = word, .bad_words_length = 2);
    for (int order = 0; order <= TOKPICK_ORDER_VLLM; order++) {
        params.order = (tokpick_order)order;
        scoped_sampler *sampler = create_sampler(&params, 2, 2);
        assert_ok(tokpick_sampler_prompt(sampler, word, 1));
        assert_int_equal(sampler_draw(sampler, ws, &row), order == TOKPICK_ORDER_VLLM);
        assert_ok(tokpick_sampler_accept(sampler, 0));
        assert_int_equal(sampler_draw(sampler, ws, &row), 0);
    }
}
