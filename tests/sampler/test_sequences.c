/* Samplers over long sequences: forgetting, turns, copies, prepared biases and adaptive-p. */
#include "reference.h"
#include "shorthand.h"

enum { VOCAB = 300 };

/* Both give the same distribution and token, which is returned. */
static int32_t assert_alike(tokpick_workspace *ws, tokpick_sampler *a, tokpick_sampler *b,
                            const tokpick_row *row) {
    assert_same_state(a, b, ws, row);
    int32_t token = sampler_draw(a, ws, row);
    assert_int_equal(sampler_draw(b, ws, row), token);
    return token;
}

/* No rule reads more than 12 tokens, though the penalties may count them all. */
static tokpick_params windowed_params(rng *random) {
    static const int32_t words[] = {0, 1, 2, -1, 3, 3};
    tokpick_params params = PARAMS(.seed = rng_next(random));
    params.order = (tokpick_order)rng_below(random, 3);
    params.temperature = 1;
    params.repetition_penalty = rng_one_in(random, 2) ? 1.05 : 1;
    params.frequency_penalty = rng_one_in(random, 2) ? 0.01 : 0;
    params.penalty_window = rng_one_in(random, 2) ? 0 : 1 + (int64_t)rng_below(random, 12);
    params.dry_multiplier = rng_one_in(random, 2) ? 0.3 : 0;
    params.dry_window = 12;
    params.bad_words = params.dry_breakers = params.end_tokens = words;
    params.bad_words_length = params.dry_breakers_length = COUNT(words);
    params.end_token_count = 1;
    params.min_tokens = 3;
    size_t steering = rng_below(random, 3);
    params.mirostat_tau = steering == 1 ? 2 : 0;
    params.adaptive_target = steering == 2 ? 0.3 : 0;
    return params;
}

static void fill_repetitive_row(rng *random, float *logits) {
    shape_fill(SHAPE_FLAT, random, logits, VOCAB);
    for (size_t id = 0; id < 5; id++)
        logits[id] += 9;
}

/* The endless sampler is also cloned, copied and saved on the way. */
ISA_TEST(forgetting_changes_no_token) {
    enum { STEPS = 300, CAPACITY = 20, REWINDABLE = (CAPACITY - 12) / 2 };
    float logits[VOCAB] = {0};
    tokpick_row row = tokpick_row_f32(logits, VOCAB);
    rng random = {91};
    tokpick_params other = windowed_params(&random);
    scoped_sampler *spare = create_sampler(&other, VOCAB, 3);
    for (size_t round = 0; round < scaled(150); round++) {
        tokpick_params params = windowed_params(&random);
        scoped_sampler *whole = create_sampler(&params, VOCAB, 50 * STEPS);
        params.endless = 1;
        scoped_sampler *endless = create_sampler(&params, VOCAB, CAPACITY);
        tokpick_sampler *old;
        for (size_t step = 0, unrewound = 0; step < STEPS; step++) {
            if (step == 0 || rng_one_in(&random, 60)) {
                int32_t prompt[45];
                size_t length = rng_below(&random, COUNT(prompt));
                for (size_t i = 0; i < length; i++)
                    prompt[i] = (int32_t)rng_below(&random, i % 2 ? 5 : VOCAB + 9) - 1;
                tokpick_sampler_new_turn(whole);
                tokpick_sampler_new_turn(endless);
                assert_ok(tokpick_sampler_prompt(whole, prompt, length));
                assert_ok(tokpick_sampler_prompt(endless, prompt, length));
                unrewound = 0;
            }
            fill_repetitive_row(&random, logits);
            int32_t token = assert_alike(ws, whole, endless, &row);
            switch (rng_below(&random, 12)) {
            case 0:
                save_and_restore(&endless);
                break;
            case 1:
                assert_ok(tokpick_sampler_clone(old = endless, &endless));
                tokpick_sampler_destroy(old);
                break;
            case 2:
                assert_ok(tokpick_sampler_copy(spare, old = endless));
                endless = spare;
                spare = old;
                break;
            case 3:
                assert_ok(tokpick_sampler_set_params(endless, tokpick_sampler_params(endless)));
                break;
            }
            assert_ok(tokpick_sampler_accept(whole, token));
            assert_ok(tokpick_sampler_accept(endless, token));
            if (++unrewound >= REWINDABLE && rng_one_in(&random, 5)) {
                assert_ok(tokpick_sampler_rewind(whole, REWINDABLE));
                assert_ok(tokpick_sampler_rewind(endless, REWINDABLE));
                unrewound = 0;
            }
        }
    }
}

TEST(an_endless_sampler_refuses_what_it_cannot_do) {
    tokpick_params params = PARAMS(.endless = 1, .dry_multiplier = 1);
    scoped_sampler *sampler = NULL;
    assert_bad(tokpick_sampler_create(&params, VOCAB, 10, &sampler), "dry_window");
    params.dry_window = 10;
    assert_bad(tokpick_sampler_create(&params, VOCAB, 10, &sampler), "max_history");
    sampler = create_sampler(&params, VOCAB, 14);
    for (int32_t token = 0; token < 100; token++)
        assert_ok(tokpick_sampler_accept(sampler, token));
    assert_too_large(tokpick_sampler_rewind(sampler, 5), "forgotten");
    params.no_repeat_ngram = 2;
    assert_bad(tokpick_sampler_set_params(sampler, &params), "no_repeat_ngram");
    assert_non_null(strstr(tokpick_last_error_of(sampler), "no_repeat_ngram"));
    assert_int_equal(tokpick_sampler_position(sampler), 100);
}

ISA_TEST(a_new_turn_is_a_longer_prompt) {
    float logits[VOCAB] = {0};
    tokpick_row row = tokpick_row_f32(logits, VOCAB);
    rng random = {92};
    for (size_t round = 0; round < scaled(300); round++) {
        tokpick_params params = windowed_params(&random);
        params.mirostat_tau = params.adaptive_target = 0;
        scoped_sampler *chat = create_sampler(&params, VOCAB, 64),
                       *fresh = create_sampler(&params, VOCAB, 64);
        int32_t text[20];
        for (size_t i = 0; i < COUNT(text); i++) {
            text[i] = (int32_t)rng_below(&random, 6);
            if (i == 15)
                tokpick_sampler_new_turn(chat);
            assert_ok(i >= 5 && i < 15 ? tokpick_sampler_accept(chat, text[i])
                                       : tokpick_sampler_prompt(chat, &text[i], 1));
        }
        assert_ok(tokpick_sampler_prompt(fresh, text, COUNT(text)));
        for (size_t step = 0; step < 6; step++) {
            fill_repetitive_row(&random, logits);
            int32_t token = assert_alike(ws, chat, fresh, &row);
            assert_int_equal(tokpick_sampler_pending(chat), token);
            assert_ok(tokpick_sampler_accept(chat, token));
            assert_ok(tokpick_sampler_accept(fresh, token));
            assert_int_equal(tokpick_sampler_pending(chat), -1);
        }
    }
}

/* Most tokens are biased, often twice, so that the block maxima say little about the edited row. */
ISA_TEST(many_biases_agree_with_the_reference) {
    enum { LENGTH = 2000, BIASES = 3000 };
    static const double values[] = {-INFINITY, -100, -100, -3, 0.25, 2};
    float logits[LENGTH], probs[2][LENGTH];
    int32_t *ids = scratch(BIASES, sizeof *ids);
    double *biases = scratch(BIASES, sizeof *biases);
    rng random = {93};
    for (size_t round = 0; round < scaled(60); round++) {
        scenario_fill_row(&random, logits, LENGTH);
        scenario step = scenario_of(tokpick_row_f32(logits, LENGTH), logits);
        scenario_add_filters(&step, &random);
        if (round % 2)
            scenario_add_edits(&step, &random);
        for (size_t i = 0; i < BIASES; i++) {
            ids[i] = (int32_t)rng_below(&random, LENGTH);
            biases[i] = values[rng_below(&random, COUNT(values) - round % 3)];
        }
        step.params.bias_ids = ids;
        step.params.bias_values = biases;
        step.params.bias_count = BIASES;
        const char *fault = scenario_check(&step, ws, 2).fault;
        if (fault)
            fail_msg("round %zu: %s", round, fault);

        if (round % 2) /* those edits need a sampler */
            continue;

        scoped_sampler *sampler = create_sampler(&step.params, LENGTH, 64);
        tokpick_status status = tokpick_sampler_filter(sampler, ws, &step.row, probs[0]);
        assert_status(tokpick_filter(ws, &step.row, &step.params, probs[1]), status);
        if (status == TOKPICK_OK)
            assert_memory_equal(probs[0], probs[1], sizeof probs[0]);
    }
}

/* The reference keeps llama.cpp's two running sums, where the library keeps one mean. */
ISA_TEST(adaptive_p_follows_its_definition) {
    float logits[VOCAB] = {0}, before[VOCAB], after[VOCAB];
    tokpick_row row = tokpick_row_f32(logits, VOCAB);
    tokpick_params plain = PARAMS(.temperature = 0.9, .min_p = 0.01);
    tokpick_params params =
        PARAMS(.temperature = 0.9, .min_p = 0.01, .adaptive_target = 0.35, .adaptive_decay = 0.8);
    scoped_sampler *sampler = create_sampler(&params, VOCAB, 400);
    double weight = 1 / (1 - 0.8), sum = 0.35 * weight;
    rng random = {94};
    for (uint64_t position = 0; position < 400; position++) {
        shape_fill(SHAPE_FLAT, &random, logits, VOCAB);
        logits[position % VOCAB] = position % 50 ? logits[position % VOCAB] : INFINITY;
        tokpick_sampler_reseed(sampler, 0, position);
        assert_ok(tokpick_filter(ws, &row, &plain, before));
        assert_ok(tokpick_sampler_filter(sampler, ws, &row, after));
        double aim = fmin(1, fmax(0, 2 * 0.35 - sum / weight)), weights[VOCAB], total = 0, best = 0;
        int32_t expected = -1;
        for (int32_t id = 0; id < VOCAB; id++) {
            double distance = fabs(before[id] - aim) / 0.3;
            total += weights[id] =
                before[id] > 0 ? exp(5 - 10 * distance * distance / (1 + distance)) : 0;
            double pace = weights[id] / reference_time(0, position, FOR_DRAW, id);
            expected = pace > best ? id : expected;
            best = fmax(best, pace);
        }
        for (size_t id = 0; id < VOCAB; id++)
            assert_near(after[id], weights[id] / total, 1e-4 * weights[id] / total);
        assert_int_equal(sampler_draw(sampler, ws, &row), expected);
        assert_ok(tokpick_sampler_accept(sampler, expected));
        sum = before[expected] + 0.8 * sum;
        weight = 1 + 0.8 * weight;
    }
}

TEST(streams_follow_their_definition) {
    for (uint64_t seed = 0; seed < 40; seed++)
        for (uint64_t stream = 0; stream < 40; stream++)
            assert_int_equal(
                tokpick_stream_seed(seed, stream << seed),
                reference_threefry(reference_threefry(seed, UINT64_MAX), stream << seed));
    assert_int_equal(tokpick_stream_seed(42, 7), 0x1afeebcce0d1deca);
}
