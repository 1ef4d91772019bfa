/* A step's outputs, in a batch and for one row, against each other and against plain sums. */
#include "reference.h"
#include "shorthand.h"

enum { VOCAB = 700, ROWS = 6, TOP = 4 };

typedef struct results {
    int32_t tokens[ROWS], ranks[ROWS], top_ids[ROWS][TOP];
    float logprobs[ROWS], top_logprobs[ROWS][TOP];
    tokpick_status statuses[ROWS];
    const char *causes[ROWS];
} results;

static tokpick_outputs outputs_into(results *got) {
    memset(got, 0x55, sizeof *got);
    return SIZED(tokpick_outputs, .tokens = got->tokens, .statuses = got->statuses,
                 .causes = got->causes, .logprobs = got->logprobs, .ranks = got->ranks,
                 .top_n = TOP, .top_ids = got->top_ids[0], .top_logprobs = got->top_logprobs[0]);
}

#define BATCH_OF(rows, ...)                                                                        \
    SIZED(tokpick_batch, .row_count = ROWS, .first_row = rows, .row_stride = sizeof *rows,         \
          __VA_ARGS__)

static void assert_empty(const results *got, size_t r) {
    assert_true(got->tokens[r] == -1 && got->ranks[r] == 0 && got->logprobs[r] == -INFINITY);
    assert_true(got->top_ids[r][TOP - 1] == -1 && got->top_logprobs[r][0] == -INFINITY);
}

/* `logits` are those of the distribution, at temperature 1. */
static void check_scores(const results *got, size_t r, const float *logits, bool as_logits,
                         double temperature) {
    ranked_token ranking[VOCAB];
    size_t count = reference_rank(logits, VOCAB, ranking), rank = 0;
    double total = 0, top = ranking[0].logit / temperature, own = logits[got->tokens[r]];
    for (size_t id = 0; id < VOCAB; id++) {
        total += exp(logits[id] / temperature - top);
        rank += logits[id] >= own;
    }
    double shift = as_logits ? 0 : top + log(total);
    assert_int_equal(got->ranks[r], rank);
    assert_near(got->logprobs[r], own / temperature - shift, 2e-5);
    for (size_t i = 0; i < TOP; i++) {
        assert_int_equal(got->top_ids[r][i], i < count ? ranking[i].id : -1);
        assert_near(got->top_logprobs[r][i],
                    i < count ? ranking[i].logit / temperature - shift : -INFINITY, 2e-5);
    }
}

ISA_TEST(each_kind_of_score_is_right) {
    float logits[ROWS][VOCAB], seen[VOCAB], probs[VOCAB];
    uint32_t mask[VOCAB / 32 + 1];
    scenario *steps = scratch(ROWS, sizeof *steps);
    rng random = {101};
    for (size_t round = 0; round < scaled(400); round++) {
        tokpick_row rows[ROWS];
        uint64_t seeds[ROWS], positions[ROWS] = {0};
        int32_t given[ROWS];
        scenario_fill_mask(&random, mask, COUNT(mask));
        mask[0] |= 7;
        for (size_t r = 0; r < ROWS; r++) {
            static const int32_t biased[] = {0};
            static const double bias[] = {6};
            shape_fill(r % 2 ? SHAPE_BF16_TIES : SHAPE_ZIPF, &random, logits[r], VOCAB);
            rows[r] = tokpick_row_f32(logits[r], VOCAB);
            if (rng_one_in(&random, 3))
                rows[r] = with_mask(rows[r], mask, COUNT(mask));
            scenario_start(&steps[r], rows[r], logits[r]);
            steps[r].params = PARAMS(.order = r == 0 ? TOKPICK_ORDER_VLLM : TOKPICK_ORDER_DEFAULT,
                                     .temperature = r < 2 ? 0 : 0.8, .top_p = r % 2 ? 0.9 : 1,
                                     .top_k = r == 4 ? 3 : 0, .bias_ids = biased,
                                     .bias_values = bias, .bias_count = rng_below(&random, 2));
            seeds[r] = rng_next(&random);
            positions[r] = rng_below(&random, 9);
            given[r] = rng_one_in(&random, 3) ? (int32_t)rng_below(&random, VOCAB) : TOKPICK_DRAW;
        }
        tokpick_batch batch =
            BATCH_OF(rows, .params = &steps[0].params, .params_stride = sizeof *steps,
                     .seeds = seeds, .positions = positions, .given = given);
        results got;
        tokpick_outputs outputs = outputs_into(&got);
        outputs.scores = (tokpick_scores)(round % 4);
        assert_ok(tokpick_step_batch(ws, &batch, 0, ROWS, &outputs));

        for (size_t r = 0; r < ROWS; r++) {
            tokpick_params *p = &steps[r].params;
            bool processed = round % 2, filtered = processed && r > 0;
            p->seed = seeds[r];
            int32_t drawn = draw(ws, &rows[r], p, positions[r]);
            assert_int_equal(got.tokens[r], given[r] >= 0 ? given[r] : drawn);
            assert_ok(tokpick_filter(ws, &rows[r], p, probs));
            p->bias_count *= processed;
            reference_edit(&steps[r], seen);
            for (size_t id = 0; filtered && id < VOCAB; id++)
                seen[id] = probs[id] > 0 ? seen[id] : -INFINITY;
            check_scores(&got, r, seen, round % 4 >= 2, processed && r >= 2 ? 0.8 : 1);
        }
    }
}

/* Rounds take turns with parameters, a sampler, and a sampler that accepts. Some rows fail. */
ISA_TEST(one_rows_step_is_a_batch_of_one) {
    float logits[VOCAB];
    rng random = {103};
    size_t rounds = 60 + scaled(600), tokens = 0;
    for (uint64_t round = 0; round < rounds; round++) {
        bool has_sampler = round % 3 > 0, accepts = round % 3 == 2;
        scenario step;
        scenario_fill_row(&random, logits, VOCAB);
        scenario_start(&step, tokpick_row_f32(logits, VOCAB), logits);
        scenario_add_filters(&step, &random);
        if (has_sampler)
            scenario_add_edits(&step, &random);
        scoped_sampler *alone = scenario_sampler(&step), *batched = scenario_sampler(&step);
        uint64_t before = tokpick_sampler_position(alone);

        tokpick_batch batch = has_sampler
                                  ? SIZED(tokpick_batch, .samplers = &batched)
                                  : SIZED(tokpick_batch, .params = &step.params,
                                          .params_stride = sizeof step.params, .positions = &round);
        batch.row_count = 1;
        batch.first_row = &step.row;
        results got, expected;
        tokpick_outputs own = outputs_into(&got), in_batch = outputs_into(&expected);
        own.scores = in_batch.scores = (tokpick_scores)(round % 4);
        own.accept = in_batch.accept = accepts;
        tokpick_status status = tokpick_step_batch(ws, &batch, 0, 1, &in_batch);
        assert_status(has_sampler ? tokpick_sampler_step(alone, ws, &step.row, &own)
                                  : tokpick_step(ws, &step.row, &step.params, round, &own),
                      status);
        assert_memory_equal(&got, &expected, sizeof got);
        assert_int_equal(tokpick_sampler_position(alone), before + (accepts && !status));
        assert_int_equal(tokpick_sampler_pending(alone), tokpick_sampler_pending(batched));
        tokens += !status;
    }
    assert_in_range(tokens, rounds / 2, rounds - 1);
}

ISA_TEST(rows_fail_or_are_skipped_alone) {
    const float good[] = {1, 2}, with_nan[] = {1, NAN};
    tokpick_row rows[ROWS] = {{0}, tokpick_row_f32(with_nan, 2)};
    rows[2] = rows[3] = rows[4] = rows[5] = tokpick_row_f32(good, 2);
    rows[0].size = sizeof rows[0];
    const int32_t given[] = {TOKPICK_SKIP, TOKPICK_DRAW, 2, TOKPICK_DRAW, TOKPICK_DRAW, 0};
    const int32_t wanted[] = {0, 0, 0, -1, 1, 9};
    tokpick_params params = TOKPICK_PARAMS_INIT;
    tokpick_batch batch = BATCH_OF(rows, .params = &params, .given = given);
    results got;
    tokpick_outputs outputs = outputs_into(&got);
    outputs.wanted = wanted;
    assert_refused(tokpick_step_batch(ws, &batch, 0, ROWS, &outputs), TOKPICK_NAN_LOGIT, "NaN");
    assert_string_equal(tokpick_last_error_of(ws), "a logit is NaN");
    for (size_t r = 0; r < 3; r++)
        assert_empty(&got, r);
    assert_true(!got.statuses[0] && !got.causes[0] && got.statuses[1] == TOKPICK_NAN_LOGIT);
    assert_non_null(strstr(got.causes[2], "given"));
    assert_true(got.tokens[3] == 1 && got.ranks[3] == 0 && got.top_ids[3][0] == -1);
    assert_true(got.top_ids[4][0] == 1 && got.top_ids[4][1] == -1);
    assert_true(got.ranks[5] == 2 && got.top_ids[5][1] == 0 && got.top_ids[5][2] == -1);
    outputs.accept = 1;
    assert_bad(tokpick_step_batch(ws, &batch, 0, ROWS, &outputs), "samplers");
}

/* Sequences of 4 and 2 rows, split between two ranges at any row. */
ISA_TEST(drafts_in_a_batch_are_verified_as_alone) {
    const uint8_t follows[ROWS] = {0, 1, 1, 1, 0, 1};
    const size_t firsts[] = {0, 4, ROWS};
    const int32_t end_token = 2;
    float logits[ROWS][4], q[ROWS][4];
    size_t longest = 0;
    rng random = {102};
    for (size_t round = 0; round < scaled(2000) + 200; round++) {
        tokpick_params params =
            PARAMS(.temperature = 1, .frequency_penalty = 0.5, .mirostat_tau = 3,
                   .end_tokens = &end_token, .end_token_count = 1);
        tokpick_sampler *samplers[ROWS], *alone[ROWS];
        tokpick_row rows[ROWS];
        int32_t drafted[ROWS];
        for (size_t r = 0; r < ROWS; r++) {
            params.seed = rng_next(&random);
            shape_fill(SHAPE_FLAT, &random, logits[r], 4);
            rows[r] = tokpick_row_f32(logits[r], 4);
            assert_ok(tokpick_softmax(ws, &rows[r], 2, q[r]));
            assert_ok(tokpick_argmax(ws, &rows[r], &drafted[r]));
            samplers[r] = follows[r] ? NULL : create_sampler(&params, 4, 9);
            alone[r] = follows[r] ? NULL : clone_sampler(samplers[r]);
        }
        tokpick_draft draft =
            SIZED(tokpick_draft, .acceptance = (tokpick_acceptance)(round % 2), .tokens = drafted,
                  .count = ROWS, .probs = round % 2 ? q[0] : NULL, .probs_stride = sizeof q[0]);
        tokpick_batch batch =
            BATCH_OF(rows, .samplers = samplers, .follows = follows, .draft = &draft);
        results tried, got;
        tokpick_outputs trying = outputs_into(&tried), outputs = outputs_into(&got);
        outputs.accept = 1;
        assert_ok(tokpick_step_batch(ws, &batch, 0, ROWS, &trying));
        assert_ok(tokpick_step_batch(ws, &batch, round % ROWS, ROWS, &outputs));
        assert_ok(tokpick_step_batch(ws, &batch, 0, round % ROWS, &outputs));
        assert_memory_equal(&tried, &got, sizeof got);

        for (size_t s = 0; s < 2; s++) {
            size_t first = firsts[s], count;
            int32_t tokens[ROWS];
            draft.tokens = drafted + first;
            draft.probs = round % 2 ? q[first] : NULL;
            draft.count = firsts[s + 1] - first - 1;
            assert_ok(tokpick_sampler_verify(alone[first], ws, rows + first, sizeof *rows, &draft,
                                             tokens, &count));
            assert_memory_equal(got.tokens + first, tokens, count * sizeof *tokens);
            for (size_t r = first + count; r < firsts[s + 1]; r++)
                assert_empty(&got, r);
            assert_same_state(alone[first], samplers[first], ws, rows);
            longest = count > longest ? count : longest;
            tokpick_sampler_destroy(alone[first]);
            tokpick_sampler_destroy(samplers[first]);
        }
    }
    assert_int_equal(longest, 4);
}
