/* A step's outputs, in a batch and for one row, against each other and against plain sums. */
#include "made_head.h"
#include "mask_grammar.h"
#include "reference.h"
#include "shorthand.h"

enum { VOCAB = 700, WORDS = VOCAB / 32 + 1, ROWS = 6, TOP = 4 };
enum { KINDS = TOKPICK_UNFILTERED_LOGITS + 1 };

typedef struct results {
    int32_t tokens[ROWS], ranks[ROWS], top_ids[ROWS][TOP];
    float logprobs[ROWS], entropies[ROWS], top_logprobs[ROWS][TOP];
    tokpick_status statuses[ROWS];
    const char *causes[ROWS];
} results;

static tokpick_outputs outputs_into(results *got) {
    memset(got, 0x55, sizeof *got);
    return SIZED(tokpick_outputs, .tokens = got->tokens, .statuses = got->statuses,
                 .causes = got->causes, .logprobs = got->logprobs, .ranks = got->ranks,
                 .top_n = TOP, .top_ids = got->top_ids[0], .top_logprobs = got->top_logprobs[0],
                 .entropies = got->entropies);
}

#define BATCH_OF(rows, ...)                                                                        \
    SIZED(tokpick_batch, .row_count = ROWS, .first_row = rows, .row_stride = sizeof *rows,         \
          __VA_ARGS__)

static void assert_empty(const results *got, size_t r) {
    assert_true(got->tokens[r] == -1 && got->ranks[r] == 0 && got->logprobs[r] == -INFINITY);
    assert_true(got->top_ids[r][TOP - 1] == -1 && got->top_logprobs[r][0] == -INFINITY);
    assert_true(got->entropies[r] == INFINITY);
}

typedef struct summary {
    double logprob, entropy;
} summary;

/* Of softmax(logits / temperature), in long double. */
static summary reference_summary(const float *logits, size_t length, double temperature,
                                 int32_t token) {
    long double top = -INFINITY, mass = 0, surprisal = 0, own = 0;
    for (size_t id = 0; id < length; id++)
        top = fmaxl(top, logits[id]);
    for (size_t id = 0; id < length; id++) {
        long double depth = logits[id] == top ? 0 : (top - logits[id]) / temperature;
        long double weight = depth < 700 ? expl(-depth) : 0;
        mass += weight;
        surprisal += weight > 0 ? weight * depth : 0;
        own = id == (size_t)token ? depth : own;
    }
    return (summary){(double)(-own - logl(mass)), (double)(logl(mass) + surprisal / mass)};
}

static void check_summary(const results *got, size_t r, const float *logits, size_t length,
                          double temperature) {
    summary expected = reference_summary(logits, length, temperature, got->tokens[r]);
    double logprob = fmax(expected.logprob, -1e30); /* so that it fits a float */
    assert_near(fmax(got->logprobs[r], -1e30), logprob, 2e-5 - 2e-7 * logprob);
    assert_near(got->entropies[r], expected.entropy, 1e-4);
}

/* `logits` are those of the distribution, at temperature 1. */
static void check_scores(const results *got, size_t r, const float *logits, bool as_logits,
                         double temperature) {
    ranked_token ranking[VOCAB];
    size_t count = reference_rank(logits, VOCAB, ranking), rank = 0;
    double own = logits[got->tokens[r]];
    for (size_t id = 0; id < VOCAB; id++)
        rank += logits[id] >= own;
    summary of_top = reference_summary(logits, VOCAB, temperature, ranking[0].id);
    double shift = as_logits ? 0 : ranking[0].logit / temperature - of_top.logprob;
    assert_int_equal(got->ranks[r], rank);
    assert_near(got->logprobs[r], own / temperature - shift, 2e-5);
    assert_near(got->entropies[r], of_top.entropy, 1e-4);
    for (size_t i = 0; i < TOP; i++) {
        assert_int_equal(got->top_ids[r][i], i < count ? ranking[i].id : -1);
        assert_near(got->top_logprobs[r][i],
                    i < count ? ranking[i].logit / temperature - shift : -INFINITY, 2e-5);
    }
}

ISA_TEST(each_kind_of_score_is_right) {
    float logits[ROWS][VOCAB], seen[VOCAB], probs[VOCAB];
    uint32_t mask[WORDS];
    scenario *steps = scratch(ROWS, sizeof *steps);
    rng random = {101};
    for (size_t round = 0; round < scaled(400); round++) {
        tokpick_row rows[ROWS];
        uint64_t seeds[ROWS], positions[ROWS] = {0};
        int32_t given[ROWS];
        scenario_fill_mask(&random, mask, WORDS);
        mask[0] |= 7;
        for (size_t r = 0; r < ROWS; r++) {
            static const int32_t biased[] = {0};
            static const double bias[] = {6};
            shape_fill(r % 2 ? SHAPE_BF16_TIES : SHAPE_ZIPF, &random, logits[r], VOCAB);
            rows[r] = tokpick_row_f32(logits[r], VOCAB);
            if (rng_one_in(&random, 3))
                rows[r] = with_mask(rows[r], mask, WORDS);
            steps[r] = scenario_of(rows[r], logits[r]);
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
        size_t kind = round % KINDS;
        outputs.scores = (tokpick_scores)kind;
        assert_ok(tokpick_step_batch(ws, &batch, 0, ROWS, &outputs));

        for (size_t r = 0; r < ROWS; r++) {
            tokpick_params *p = &steps[r].params;
            bool is_unfiltered = kind >= TOKPICK_UNFILTERED_LOGPROBS;
            bool processed = kind % 2 || is_unfiltered,
                 filtered = processed && !is_unfiltered && r > 0;
            p->seed = seeds[r];
            int32_t drawn = draw(ws, &rows[r], p, positions[r]);
            assert_int_equal(got.tokens[r], given[r] >= 0 ? given[r] : drawn);
            assert_ok(tokpick_filter(ws, &rows[r], p, probs));
            p->bias_count *= processed;
            reference_edit(&steps[r], seen);
            for (size_t id = 0; filtered && id < VOCAB; id++)
                seen[id] = probs[id] > 0 ? seen[id] : -INFINITY;
            check_scores(&got, r, seen,
                         kind >= TOKPICK_RAW_LOGITS && kind != TOKPICK_UNFILTERED_LOGPROBS,
                         processed && r >= 2 ? 0.8 : 1);
        }
    }
}

TEST(unfiltered_logprobs_have_the_temperature_but_no_filter) {
    const int32_t top_p_alone = TOKPICK_STAGE_TOP_P;
    const struct {
        tokpick_params params;
        double logprob;
    } cases[] = {
        {PARAMS(.temperature = 0.5, .top_p = 0.9), -0.142932},
        {PARAMS(.temperature = 0.5, .dynatemp_range = 0.4), -0.142932},
        {PARAMS(.temperature = 0), -0.407606},
        {PARAMS(.temperature = 1, .top_p = 0.1, .stages = &top_p_alone, .stage_count = 1),
         -0.407606},
    };
    tokpick_row row = ROW(2, 1, 0);
    results got;
    tokpick_outputs outputs = outputs_into(&got);
    outputs.scores = TOKPICK_UNFILTERED_LOGPROBS;
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_ok(tokpick_step(ws, &row, &cases[i].params, 0, &outputs));
        assert_near(got.top_logprobs[0][0], cases[i].logprob, 2e-5);
        assert_int_equal(got.top_ids[0][2], 2);
    }
    outputs.scores = (tokpick_scores)KINDS;
    assert_bad(tokpick_step(ws, &row, &cases[0].params, 0, &outputs), "scores");
}

/* Any row, of any type, with any edits and filters. Half of the masks come as grammars. */
ISA_TEST(unfiltered_scores_and_entropies_match_long_double) {
    float logits[VOCAB], stored[VOCAB], edited[VOCAB];
    mask_grammar grammar = {0};
    rng random = {104};
    size_t rounds = 60 + scaled(1000), tokens = 0;
    for (size_t round = 0; round < rounds; round++) {
        tokpick_row row = tokpick_row_of((tokpick_dtype)(round % 3), stored, VOCAB);
        scenario_fill_row(&random, logits, VOCAB);
        shape_store(row.dtype, logits, VOCAB, stored);
        scenario_fill_mask(&random, grammar.legal, WORDS);
        scenario step = scenario_of(round % 2 ? with_mask(row, grammar.legal, WORDS) : row, logits);
        scenario_add_filters(&step, &random);
        scenario_add_edits(&step, &random);
        row = round % 4 == 1 ? with_grammar(row, &grammar) : step.row;

        scoped_sampler *sampler = scenario_sampler(&step);
        results got, without_entropy;
        tokpick_outputs outputs = outputs_into(&got), fewer = outputs_into(&without_entropy);
        outputs.scores = fewer.scores = TOKPICK_UNFILTERED_LOGPROBS;
        fewer.entropies = NULL;
        int32_t token;
        tokpick_status status = tokpick_sampler_sample(sampler, ws, &step.row, &token);
        assert_status(tokpick_sampler_step(sampler, ws, &row, &outputs), status);
        assert_status(tokpick_sampler_step(sampler, ws, &step.row, &fewer), status);
        assert_true(got.tokens[0] == token && got.logprobs[0] == without_entropy.logprobs[0]);
        if (status) {
            assert_empty(&got, 0);
            continue;
        }
        bool has_stage = !step.params.stages;
        for (size_t i = 0; !has_stage && i < step.params.stage_count; i++)
            has_stage = step.stages[i] == TOKPICK_STAGE_TEMPERATURE;
        reference_edit(&step, edited);
        check_summary(&got, 0, edited, VOCAB,
                      has_stage && step.params.temperature > 0 ? step.params.temperature : 1);
        tokens++;
    }
    assert_in_range(tokens, rounds / 2, rounds - 1);
}

/* In a level tail every weight has the same error. The worst lies where it is first skipped. */
ISA_TEST(an_entropy_is_within_its_bound_and_the_same_on_every_cpu) {
    enum { LENGTH = 4000 };
    float *logits = scratch(LENGTH, sizeof(float));
    tokpick_row row = tokpick_row_f32(logits, LENGTH);
    size_t bytes = tokpick_workspace_size(LENGTH);
    tokpick_workspace *scalar;
    assert_ok(
        tokpick_workspace_place(scratch(bytes, 1), bytes, LENGTH, TOKPICK_ISA_SCALAR, &scalar));
    results got, portable;
    tokpick_outputs outputs = outputs_into(&got), of_scalar = outputs_into(&portable);
    for (int tenths = 0; tenths <= 241; tenths++) {
        for (size_t id = 1; id < LENGTH; id++)
            logits[id] = tenths <= 240 ? (float)tenths / -10 : -INFINITY;
        assert_ok(tokpick_step(ws, &row, &PARAMS(.temperature = 0), 0, &outputs));
        assert_ok(tokpick_step(scalar, &row, &PARAMS(.temperature = 0), 0, &of_scalar));
        check_summary(&got, 0, logits, LENGTH, 1);
        assert_memory_equal(&got, &portable, sizeof got);
    }
    assert_true(got.entropies[0] == 0);
}

#if defined(TOKPICK_HEAD)
ISA_TEST(a_heads_row_gives_the_full_rows_outputs) {
    rng random = {105};
    made_head made = make_head(HEAD_PLAIN, 4096, 64, &random);
    scoped_head *head = create_head(made.params, ws);
    const tokpick_params params = PARAMS(.temperature = 0.7, .top_k = 3);
    made_state(&made, &random, 12, made.hidden);
    for (int kind = 0; kind < KINDS; kind++) {
        results got, expected;
        tokpick_outputs own = outputs_into(&got), of_full = outputs_into(&expected);
        own.scores = of_full.scores = (tokpick_scores)kind;
        tokpick_row row = full_row(head, made.hidden);
        assert_ok(tokpick_step(ws, &row, &params, 0, &of_full));
        row = head_row(head, made.hidden);
        assert_ok(tokpick_step(ws, &row, &params, 0, &own));
        assert_memory_equal(&got, &expected, sizeof got);

        bool needs_all = kind != TOKPICK_PROCESSED_LOGPROBS && kind != TOKPICK_PROCESSED_LOGITS;
        own = SIZED(tokpick_outputs, .scores = own.scores, .entropies = got.entropies);
        assert_int_equal(tokpick_needs_all_logits(&params, &own), needs_all);
        assert_int_equal(tokpick_head_stats_of(head).computed == row.length, needs_all);
    }
}
#endif

/* Rounds take turns with parameters, a sampler, and a sampler that accepts. Some rows fail. */
ISA_TEST(one_rows_step_is_a_batch_of_one) {
    float logits[VOCAB];
    rng random = {103};
    size_t rounds = 60 + scaled(600), tokens = 0;
    for (uint64_t round = 0; round < rounds; round++) {
        bool has_sampler = round % 3 > 0, accepts = round % 3 == 2;
        scenario_fill_row(&random, logits, VOCAB);
        scenario step = scenario_of(tokpick_row_f32(logits, VOCAB), logits);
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
        own.scores = in_batch.scores = (tokpick_scores)(round / 3 % KINDS);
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
    tokpick_row good = ROW(1, 2), empty = {.size = sizeof empty};
    tokpick_row rows[ROWS] = {empty, ROW(1, NAN), good, good, good, good};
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
    assert_true(got.entropies[3] == INFINITY && got.entropies[4] < 1);
    assert_true(got.top_ids[4][0] == 1 && got.top_ids[4][1] == -1);
    assert_true(got.ranks[5] == 2 && got.top_ids[5][1] == 0 && got.top_ids[5][2] == -1);
    outputs.accept = 1;
    assert_bad(tokpick_step_batch(ws, &batch, 0, ROWS, &outputs), "samplers");
}
