/* A sequence's state: history, clones, rewinds and Mirostat. */
#include <string.h>

#include "harness.h"
#include "scenario.h"

enum { VOCAB = 40, ROOM = 200 };

static void the_worked_penalty(tokpick_workspace *ws) {
    const float logits[] = {2, -2, 1, 0}, expected[] = {1, 1, 0, -4};
    const int32_t history[] = {-1, 0, 0, 1, 4}, ranked[] = {0, 2, 3, 1};
    tokpick_row row = tokpick_row_f32(logits, 4);
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = 1;
    params.repetition_penalty = 2;
    params.presence_penalty = params.frequency_penalty = 5; /* which skip the prompt */
    tokpick_sampler *sampler;
    assert_ok(tokpick_sampler_create(&params, 4, 5, &sampler));
    assert_ok(tokpick_sampler_prompt(sampler, history, 5));
    int32_t ids[4];
    float edited[4];
    size_t count;
    assert_ok(tokpick_sampler_shortlist(sampler, ws, &row, 4, ids, edited, NULL, &count));
    assert_memory_equal(ids, ranked, sizeof ids);
    assert_memory_equal(edited, expected, sizeof edited);
    tokpick_sampler_destroy(sampler);
}

static tokpick_params stateful_params(rng *random) {
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = 1.2;
    params.repetition_penalty = 1.2;
    params.presence_penalty = 0.3;
    params.frequency_penalty = 0.1;
    params.dry_multiplier = 0.8;
    params.mirostat_tau = 3;
    params.penalty_window = (int64_t)rng_below(random, 12);
    return params;
}

static void assert_same_step(tokpick_sampler *a, tokpick_sampler *b, tokpick_workspace *ws,
                             const tokpick_row *row) {
    float first[VOCAB], second[VOCAB];
    assert_ok(tokpick_sampler_filter(a, ws, row, first));
    assert_ok(tokpick_sampler_filter(b, ws, row, second));
    assert_memory_equal(first, second, sizeof first);
    assert_int_equal(tokpick_sampler_position(a), tokpick_sampler_position(b));
}

static void generate(tokpick_sampler *sampler, tokpick_workspace *ws, const tokpick_row *row,
                     size_t count) {
    for (int32_t token; count > 0; count--) {
        assert_ok(tokpick_sampler_sample(sampler, ws, row, &token));
        assert_ok(tokpick_sampler_accept(sampler, token));
    }
}

/* A sampler that wanders, rewinds and is cloned stays the equal of one that goes straight. */
static void rewinds_and_clones_restore_everything(tokpick_workspace *ws) {
    const int32_t prompt[] = {3, 4, -1, 3, 4, 900};
    float logits[VOCAB] = {0}, other_logits[VOCAB] = {0};
    tokpick_row row = tokpick_row_f32(logits, VOCAB), other = tokpick_row_f32(other_logits, VOCAB);
    rng random = {31};
    for (size_t round = 0; round < scaled(60); round++) {
        shape_fill(SHAPE_FLAT, &random, logits, VOCAB);
        shape_fill(SHAPE_FLAT, &random, other_logits, VOCAB);
        tokpick_params params = stateful_params(&random), before = stateful_params(&random);
        tokpick_sampler *straight, *wanderer, *clone;
        assert_ok(tokpick_sampler_create(&params, VOCAB, ROOM, &straight));
        assert_ok(tokpick_sampler_create(&before, VOCAB, ROOM, &wanderer));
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
            assert_same_step(straight, wanderer, ws, &row);

            int32_t token; /* cloned between sampling and accepting */
            assert_ok(tokpick_sampler_sample(wanderer, ws, &row, &token));
            assert_ok(tokpick_sampler_clone(wanderer, &clone));
            tokpick_sampler_destroy(wanderer);
            assert_ok(tokpick_sampler_accept(wanderer = clone, token));
            generate(straight, ws, &row, 1);
        }
        tokpick_sampler_destroy(straight);
        tokpick_sampler_destroy(wanderer);
    }
}

static void mirostat_follows_its_formula(tokpick_workspace *ws) {
    enum { LENGTH = 500 };
    float logits[LENGTH] = {0}, all[LENGTH], kept[LENGTH];
    tokpick_row row = tokpick_row_f32(logits, LENGTH);
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = 1;
    params.mirostat_tau = 3;
    params.mirostat_eta = 0.2;
    tokpick_sampler *sampler;
    assert_ok(tokpick_sampler_create(&params, LENGTH, 600, &sampler));
    rng random = {32};
    double mu = 6, surprise = 0;
    for (int step = 0; step < 600; step++) {
        shape_fill(SHAPE_FLAT, &random, logits, LENGTH);
        assert_ok(tokpick_softmax(ws, &row, 1, all));
        assert_ok(tokpick_sampler_filter(sampler, ws, &row, kept));
        for (size_t id = 0; id < LENGTH; id++)
            if (kept[id] < 1 && fabs(-log2f(all[id]) - mu) > 1e-3)
                assert_int_equal(kept[id] > 0, -log2f(all[id]) <= mu);
        int32_t token;
        assert_ok(tokpick_sampler_sample(sampler, ws, &row, &token));
        bool overruled = step % 10 == 9; /* the host takes another token, so nothing is learnt */
        assert_ok(tokpick_sampler_accept(sampler, overruled ? (token + 1) % LENGTH : token));
        mu -= overruled ? 0 : 0.2 * (-log2f(kept[token]) - 3);
        surprise += -log2f(kept[token]) / 600;
    }
    assert_near(surprise, 3, 0.15);
    tokpick_sampler_destroy(sampler);
}

static void parameters_are_copied(tokpick_workspace *ws) {
    const float logits[] = {4, 3, 2, 1};
    int32_t ids[] = {0, 1, 2};
    double bias = -INFINITY;
    tokpick_row row = tokpick_row_f32(logits, 4);
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.bias_ids = &ids[0];
    params.bias_values = &bias;
    params.bad_words = &ids[1];
    params.end_tokens = &ids[2];
    params.bias_count = params.bad_words_length = params.end_token_count = params.min_tokens = 1;
    tokpick_sampler *sampler;
    assert_ok(tokpick_sampler_create(&params, 4, 1, &sampler));
    ids[0] = ids[1] = ids[2] = 3;
    bias = 9;
    for (int32_t expected = 3, token; expected >= 2; expected--) {
        assert_ok(tokpick_sampler_sample(sampler, ws, &row, &token));
        assert_int_equal(token, expected);
        assert_status(tokpick_sampler_accept(sampler, token),
                      expected == 3 ? TOKPICK_OK : TOKPICK_TOO_LARGE);
    }
    tokpick_sampler_destroy(sampler);
}

/* The repeat is 32,767 long, so the penalty is the capped one: 0.8 * 1.75^158. */
static void dry_on_one_token_repeated(tokpick_workspace *ws) {
    const float logits[] = {0, 0};
    tokpick_row row = tokpick_row_f32(logits, 2);
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = 1;
    params.dry_multiplier = 0.8;
    tokpick_sampler *sampler;
    assert_ok(tokpick_sampler_create(&params, 2, 32768, &sampler));
    assert_ok(tokpick_sampler_prompt(sampler, scratch(32768, sizeof(int32_t)), 32768));
    float edited[2];
    size_t count;
    assert_ok(tokpick_sampler_shortlist(sampler, ws, &row, 2, NULL, edited, NULL, &count));
    assert_near(edited[1] / (0.8 * pow(1.75, 158)), -1, 1e-6);
    tokpick_sampler_destroy(sampler);
}

/* Every token is edited, so every block loses its maximum. */
static void a_history_of_the_whole_vocabulary(tokpick_workspace *ws) {
    enum { LENGTH = 5000 };
    float *logits = scratch(LENGTH, 4), *by_penalty = scratch(LENGTH, 4),
          *by_bias = scratch(LENGTH, 4);
    int32_t *ids = scratch(LENGTH, sizeof *ids);
    double *biases = scratch(LENGTH, sizeof *biases);
    rng random = {33};
    shape_fill(SHAPE_FLAT, &random, logits, LENGTH);
    tokpick_row row = tokpick_row_f32(logits, LENGTH);
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = 1;
    params.top_k = 50;
    params.frequency_penalty = 2;
    tokpick_sampler *sampler;
    assert_ok(tokpick_sampler_create(&params, LENGTH, 3 * LENGTH, &sampler));
    for (int32_t id = 0; id < LENGTH; id++) {
        ids[id] = id;
        biases[id] = -2 * (1 + id % 3);
        for (int times = 0; times <= id % 3; times++)
            assert_ok(tokpick_sampler_accept(sampler, id));
    }
    params.bias_ids = ids;
    params.bias_values = biases;
    params.bias_count = LENGTH;
    params.frequency_penalty = 0;
    assert_ok(tokpick_sampler_filter(sampler, ws, &row, by_penalty));
    assert_ok(tokpick_filter(ws, &row, &params, by_bias));
    assert_memory_equal(by_penalty, by_bias, LENGTH * sizeof(float));
    for (size_t id = 0; id < LENGTH; id++)
        logits[id] += (float)biases[id];
    params.bias_count = 0;
    assert_ok(tokpick_filter(ws, &row, &params, logits));
    assert_memory_equal(by_penalty, logits, LENGTH * sizeof(float));
    tokpick_sampler_destroy(sampler);
}

static void logprobs_raw_and_processed(tokpick_workspace *ws) {
    const float logits[] = {logf(0.2f), logf(0.5f), logf(0.3f)};
    tokpick_row row = tokpick_row_f32(logits, 3);
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = 1;
    params.top_k = 2;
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

int main(int argc, char **argv) {
    const isa_test tests[] = {
        ISA_TEST(the_worked_penalty),           ISA_TEST(rewinds_and_clones_restore_everything),
        ISA_TEST(mirostat_follows_its_formula), ISA_TEST(parameters_are_copied),
        ISA_TEST(dry_on_one_token_repeated),    ISA_TEST(a_history_of_the_whole_vocabulary),
        ISA_TEST(logprobs_raw_and_processed)};
    return run_on_every_isa(tests, COUNT(tests), argc, argv);
}
