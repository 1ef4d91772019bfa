/* A row's token is the same alone and in any batch. */
#include "reference.h"
#include "shorthand.h"

enum { ROWS = 6, LENGTH = 700, STRIDE = 777, WORDS = (LENGTH + 31) / 32 };

typedef struct fixture {
    float *logits; /* NaN between the rows, and a guard page after the last */
    uint32_t masks[ROWS][WORDS];
    tokpick_row first;
    tokpick_params params[ROWS];
    tokpick_batch batch;
} fixture;

static fixture *open_fixture(void) {
    fixture *f = scratch(1, sizeof *f);
    size_t bytes = ((ROWS - 1) * STRIDE + LENGTH) * sizeof(float);
    f->logits = memset(guarded_scratch(bytes).end - bytes, 0xff, bytes);
    rng random = {41};
    for (size_t r = 0; r < ROWS; r++) {
        shape_fill(SHAPE_FLAT, &random, f->logits + r * STRIDE, LENGTH);
        scenario_fill_mask(&random, f->masks[r], WORDS);
        f->params[r] = PARAMS(.temperature = 3 - 0.5 * (double)r, .seed = rng_next(&random));
    }
    f->first = with_mask(tokpick_row_f32(f->logits, LENGTH), f->masks[0], WORDS);
    f->batch = SIZED(tokpick_batch, .row_count = ROWS, .first_row = &f->first,
                     .logits_stride = STRIDE * sizeof(float), .mask_stride = sizeof f->masks[0],
                     .params = f->params, .params_stride = sizeof f->params[0]);
    return f;
}

static int32_t alone(const fixture *f, tokpick_workspace *ws, size_t r,
                     const tokpick_params *params, uint64_t position) {
    tokpick_row row = f->first;
    row.logits = f->logits + r * STRIDE;
    row.mask = f->masks[f->batch.mask_stride ? r : 0];
    return draw(ws, &row, params, position);
}

ISA_TEST(rows_with_their_own_parameters) {
    const uint64_t positions[ROWS] = {5, 0, UINT64_MAX, 9, 9, 1};
    fixture *f = open_fixture();
    f->batch.positions = positions;
    int32_t tokens[ROWS] = {-7, -7, -7, -7, -7, -7};
    assert_ok(step_rows(ws, &f->batch, 2, ROWS, tokens, NULL));
    assert_true(tokens[0] == -7 && tokens[1] == -7);
    assert_ok(step_rows(ws, &f->batch, 0, 2, tokens, NULL));
    for (size_t r = 0; r < ROWS; r++)
        assert_int_equal(tokens[r], alone(f, ws, r, &f->params[r], positions[r]));
}

ISA_TEST(shared_parameters_give_each_row_a_stream) {
    fixture *f = open_fixture();
    f->batch.params_stride = f->batch.mask_stride = 0;
    int32_t tokens[ROWS];
    assert_ok(step_rows(ws, &f->batch, 0, ROWS, tokens, NULL));
    for (size_t r = 0; r < ROWS; r++) {
        tokpick_params own = f->params[0];
        own.seed = tokpick_stream_seed(own.seed, r);
        assert_int_equal(tokens[r], alone(f, ws, r, &own, 0));
    }
}

ISA_TEST(rows_with_samplers) {
    fixture *f = open_fixture();
    tokpick_sampler *samplers[ROWS];
    for (size_t r = 0; r < ROWS; r++) {
        samplers[r] = create_sampler(&f->params[r], LENGTH, 1);
        assert_ok(tokpick_sampler_accept(samplers[r], 0));
    }
    int32_t tokens[ROWS];
    f->batch.samplers = samplers;
    assert_status(step_rows(ws, &f->batch, 0, ROWS, tokens, NULL), TOKPICK_BAD_ARGUMENT);
    f->batch.params = NULL;
    assert_ok(step_rows(ws, &f->batch, 0, ROWS, tokens, NULL));
    for (size_t r = 0; r < ROWS; r++) {
        assert_int_equal(tokens[r],
                         alone(f, ws, r, &f->params[r], reference_position((int32_t[]){0}, 1)));
        tokpick_sampler_destroy(samplers[r]);
    }
}

ISA_TEST(a_bad_row_spoils_no_other) {
    const tokpick_status expected[ROWS] = {TOKPICK_OK, TOKPICK_BAD_ARGUMENT, TOKPICK_OK,
                                           TOKPICK_NAN_LOGIT, TOKPICK_NO_CANDIDATE};
    fixture *f = open_fixture();
    f->params[1].top_p = 2;
    f->logits[3 * STRIDE] = NAN;
    f->masks[3][0] |= 1;
    memset(f->masks[4], 0, sizeof f->masks[4]);
    int32_t tokens[ROWS];
    tokpick_status statuses[ROWS];
    assert_status(step_rows(ws, &f->batch, 0, ROWS, tokens, statuses), expected[1]);
    assert_string_equal(tokpick_last_error(), "top_p must be from 0 to 1");
    assert_memory_equal(statuses, expected, sizeof expected);
    for (size_t r = 0; r < ROWS; r++)
        assert_int_equal(tokens[r], expected[r] ? -1 : alone(f, ws, r, &f->params[r], 0));

    f->batch.logits_stride = STRIDE; /* in floats, by mistake */
    assert_status(step_rows(ws, &f->batch, 0, ROWS, tokens, statuses), TOKPICK_BAD_ARGUMENT);
    assert_true(tokens[0] == -1 && statuses[ROWS - 1] == TOKPICK_BAD_ARGUMENT);
    assert_status(step_rows(ws, &f->batch, 0, ROWS + 1, tokens, NULL), TOKPICK_BAD_ARGUMENT);
}

/* Sequences of 4 and 2 rows, split between two ranges at any row. */
ISA_TEST(drafts_in_a_batch_are_verified_as_alone) {
    const uint8_t follows[ROWS] = {0, 1, 1, 1, 0, 1};
    const size_t firsts[] = {0, 4, ROWS};
    float logits[ROWS][4], q[ROWS][4];
    size_t longest = 0;
    rng random = {102};
    for (size_t round = 0; round < scaled(2000) + 200; round++) {
        tokpick_params params =
            PARAMS(.temperature = 1, .frequency_penalty = 0.5, .mirostat_tau = 3,
                   .end_tokens = (int32_t[]){2}, .end_token_count = 1);
        tokpick_sampler *samplers[ROWS], *alone[ROWS];
        tokpick_row rows[ROWS];
        int32_t drafted[ROWS], tried[ROWS], got[ROWS];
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
            SIZED(tokpick_batch, .row_count = ROWS, .first_row = rows, .row_stride = sizeof *rows,
                  .samplers = samplers, .follows = follows, .draft = &draft);
        float logprobs[ROWS];
        tokpick_outputs outputs = SIZED(tokpick_outputs, .scores = TOKPICK_UNFILTERED_LOGPROBS,
                                        .accept = 1, .tokens = got, .logprobs = logprobs);
        assert_ok(step_rows(ws, &batch, 0, ROWS, tried, NULL));
        assert_ok(tokpick_step_batch(ws, &batch, round % ROWS, ROWS, &outputs));
        assert_ok(tokpick_step_batch(ws, &batch, 0, round % ROWS, &outputs));
        assert_memory_equal(tried, got, sizeof got);

        for (size_t s = 0; s < 2; s++) {
            size_t first = firsts[s];
            int32_t tokens[ROWS];
            draft.tokens = drafted + first;
            draft.probs = round % 2 ? q[first] : NULL;
            draft.count = firsts[s + 1] - first - 1;
            size_t count = verify(alone[first], ws, rows + first, draft, tokens);
            assert_memory_equal(got + first, tokens, count * sizeof *tokens);
            for (size_t r = first; r < first + count; r++) {
                for (size_t earlier = first; earlier < r; earlier++)
                    logits[r][got[earlier]] -= 0.5f; /* the frequency penalty */
                assert_ok(tokpick_log_softmax(ws, &rows[r], 1, q[r]));
                assert_near(logprobs[r], q[r][got[r]], 4e-5);
            }
            for (size_t r = first + count; r < firsts[s + 1]; r++)
                assert_true(got[r] == -1 && logprobs[r] == -INFINITY);
            assert_same_state(alone[first], samplers[first], ws, rows);
            longest = count > longest ? count : longest;
            tokpick_sampler_destroy(alone[first]);
            tokpick_sampler_destroy(samplers[first]);
        }
    }
    assert_int_equal(longest, 4);
}
