/* Verifying drafts, by either rule of acceptance. */
#include "reference.h"
#include "shorthand.h"
#include "statistics.h"

enum { VOCAB = 700, DRAFTED = 3 };

ISA_TEST(ratio_is_distributed_as_the_target) {
    const double p[] = {0.1, 0.45, 0.45};
    const float q[] = {0.6f, 0.35f, 0.05f};
    tokpick_row target = ROW(logf(0.1f), logf(0.45f), logf(0.45f)), rows[] = {target, target};
    tokpick_row draft_row = ROW(logf(q[0]), logf(q[1]), logf(q[2]));
    tokpick_params params = PARAMS(.temperature = 1);
    for (int greedy = 0; greedy < 2; greedy++) {
        size_t counts[3] = {0}, draws = scaled(40000), passed = 0;
        scoped_sampler *sampler = create_sampler(&params, 3, 2 * draws);
        for (size_t i = 0; i < draws; i++) {
            int32_t drafted = 0, tokens[2]; /* with the target's seed, which must do no harm */
            if (!greedy)
                drafted = draw(ws, &draft_row, &params, tokpick_sampler_position(sampler));
            tokpick_draft draft =
                RATIO_DRAFT(.tokens = &drafted, .count = 1, .probs = greedy ? NULL : q);
            passed += verify(sampler, ws, rows, draft, tokens) - 1;
            counts[tokens[0]]++;
        }
        assert_fits(counts, p, 3, draws);
        assert_near((double)passed / (double)draws, greedy ? 0.1 : 0.5, 2.5 / sqrt((double)draws));
    }
}

/* One position by the rules, from the two distributions. */
static int32_t plain_ratio(const float *p, const float *q, int32_t drafted, uint64_t seed,
                           uint64_t position, bool *passed) {
    *passed = reference_coin(seed, position, FOR_ACCEPTANCE) * q[drafted] < p[drafted];
    int32_t winner = drafted;
    double best = 0;
    for (int32_t id = 0; !*passed && id < VOCAB; id++) {
        double pace = ((double)p[id] - q[id]) / reference_time(seed, position, FOR_RECOVERY, id);
        winner = pace > best ? id : winner;
        best = fmax(best, pace);
    }
    return winner;
}

typedef struct round_of_drafting {
    float logits[DRAFTED + 1][VOCAB], q[DRAFTED][VOCAB];
    tokpick_row rows[DRAFTED + 1];
    int32_t drafted[DRAFTED];
} round_of_drafting;

/* The drafter sees the target's logits, blurred. */
static void draft_round(round_of_drafting *round, const tokpick_sampler *sampler,
                        tokpick_workspace *ws, rng *random) {
    scoped_sampler *drafter = clone_sampler(sampler);
    double blur = rng_one_in(random, 2) ? 1 : 0.05;
    for (size_t i = 0; i <= DRAFTED; i++) {
        shape_fill(SHAPE_FLAT, random, round->logits[i], VOCAB);
        round->logits[i][7] = 8; /* so that penalties matter */
        round->rows[i] = tokpick_row_f32(round->logits[i], VOCAB);
        if (i == DRAFTED)
            break;
        for (size_t id = 0; id < VOCAB; id++)
            round->q[i][id] = (float)rng_normal(random, round->logits[i][id], blur);
        tokpick_row blurred = tokpick_row_f32(round->q[i], VOCAB);
        assert_ok(tokpick_sampler_sample(drafter, ws, &blurred, &round->drafted[i]));
        assert_ok(tokpick_sampler_filter(drafter, ws, &blurred, round->q[i]));
        assert_ok(tokpick_sampler_accept(drafter, round->drafted[i]));
    }
}

static void check_mode(tokpick_workspace *ws, tokpick_acceptance acceptance) {
    round_of_drafting *round = scratch(1, sizeof *round);
    size_t lengths[DRAFTED + 2] = {0};
    rng random = {101};
    for (uint64_t seed = 0; seed < 40 + scaled(60); seed++) {
        tokpick_params params =
            PARAMS(.seed = seed, .temperature = 1, .top_k = seed % 3 ? 0 : 30,
                   .top_p = seed % 2 ? 0.9 : 1, .frequency_penalty = 0.5,
                   .mirostat_tau = acceptance == TOKPICK_ACCEPT_MATCH && seed % 5 == 0 ? 4 : 0);
        scoped_sampler *sampler = create_sampler(&params, VOCAB, 99),
                       *plain = clone_sampler(sampler);
        uint64_t position = 0;
        for (int rounds = 0; rounds < 6; rounds++) {
            draft_round(round, sampler, ws, &random);
            tokpick_draft draft = SIZED(
                tokpick_draft, .acceptance = acceptance, .tokens = round->drafted, .count = DRAFTED,
                .probs = acceptance == TOKPICK_ACCEPT_RATIO ? round->q[0] : NULL,
                .probs_stride = sizeof round->q[0]);
            int32_t tokens[DRAFTED + 1];
            size_t count = verify(sampler, ws, round->rows, draft, tokens), i = 0;
            for (bool passed = true; passed; i++) {
                float p[VOCAB];
                assert_ok(tokpick_sampler_filter(plain, ws, &round->rows[i], p));
                int32_t expected = sampler_draw(plain, ws, &round->rows[i]);
                passed = i < DRAFTED && expected == round->drafted[i];
                if (acceptance == TOKPICK_ACCEPT_RATIO && i < DRAFTED)
                    expected =
                        plain_ratio(p, round->q[i], round->drafted[i], seed, position, &passed);
                assert_true(i < count && tokens[i] == expected);
                assert_ok(tokpick_sampler_accept(plain, expected));
                position = reference_next_position(position, expected);
            }
            assert_int_equal(count, i);
            lengths[count]++;
        }
    }
    assert_true(lengths[1] > 0 && lengths[2] > 0 && lengths[DRAFTED + 1] > 0);
}

ISA_TEST(match_gives_the_run_with_no_draft) { check_mode(ws, TOKPICK_ACCEPT_MATCH); }

ISA_TEST(ratio_follows_its_rules) { check_mode(ws, TOKPICK_ACCEPT_RATIO); }

ISA_TEST(failures_change_nothing) {
    const float sure[] = {0, -INFINITY}, with_nan[] = {0, NAN}, logits_as_q[] = {3, 1},
                all[] = {1, 1};
    tokpick_row rows[] = {tokpick_row_f32(sure, 2), tokpick_row_f32(with_nan, 2)};
    tokpick_params params = TOKPICK_PARAMS_INIT;
    scoped_sampler *sampler = create_sampler(&params, 2, 2);
    int32_t drafted = 0, tokens[2] = {7, 7};
    size_t count;
    tokpick_draft draft = RATIO_DRAFT(.tokens = &drafted, .count = 1);
#define VERIFY tokpick_sampler_verify(sampler, ws, rows, sizeof *rows, &draft, tokens, &count)
    assert_status(VERIFY, TOKPICK_NAN_LOGIT);
    draft.probs = with_nan;
    assert_bad(VERIFY, "probabilities");
    draft.probs = logits_as_q;
    assert_bad(VERIFY, "probabilities");
    draft.probs = sure;
    assert_bad(VERIFY, "no chance");
    draft.count = SIZE_MAX;
    draft.probs = NULL;
    assert_too_large(VERIFY, "draft");
    assert_true(count == 0 && tokens[0] == 7 && tokpick_sampler_position(sampler) == 0);

    drafted = 1; /* q covers p everywhere, so the token is drawn from p */
    draft.count = 1;
    draft.probs = all;
    assert_ok(VERIFY);
    assert_true(count == 1 && tokens[0] == 0);
    assert_too_large(VERIFY, "max_history");
}

ISA_TEST(a_draft_ends_at_an_end_token) {
    const int32_t drafted[] = {1, 3, 2};
    const uint32_t nothing = 0;
    tokpick_row rows[4] = {ROW(0, 9, 0, 0), ROW(0, 0, 0, 9)};
    rows[2] = with_mask(rows[1], &nothing, 1);
    tokpick_params params = PARAMS(.end_tokens = &drafted[1], .end_token_count = 1);
    for (int acceptance = 0; acceptance <= TOKPICK_ACCEPT_RATIO; acceptance++) {
        tokpick_draft draft = SIZED(tokpick_draft, .acceptance = (tokpick_acceptance)acceptance,
                                    .tokens = drafted, .count = 3);
        int32_t tokens[4];
        scoped_sampler *sampler = create_sampler(&params, 4, 4);
        assert_int_equal(verify(sampler, ws, rows, draft, tokens), 2);
        assert_true(tokens[0] == 1 && tokens[1] == 3);
    }
}

/* Each case must leave the first token distributed as the target: evenly over three. */
ISA_TEST(drafts_from_another_vocabulary_are_redrawn) {
    enum { DRAWS = 3000 };
    const float halves[] = {0.5f, 0, 0, 0.5f}, sure = 1;
    const tokpick_row rows[] = {ROW(0, 0, 0), ROW(0, 0, 0)};
    const struct {
        int32_t tokens[2];
        const float *probs;
        size_t length;
    } cases[] = {{{-1, 7}, NULL, 0}, {{-1, 7}, halves, 0}, {{0, 0}, &sure, 1}, {{0, 3}, halves, 4}};
    tokpick_params params = PARAMS(.temperature = 1);
    for (size_t c = 0; c < COUNT(cases); c++) {
        size_t counts[3] = {0};
        scoped_sampler *sampler = create_sampler(&params, 3, 2 * DRAWS);
        for (size_t i = 0; i < DRAWS; i++) {
            tokpick_draft draft =
                RATIO_DRAFT(.tokens = &cases[c].tokens[i % 2], .count = 1, .probs = cases[c].probs,
                            .probs_length = cases[c].length);
            int32_t tokens[2];
            verify(sampler, ws, rows, draft, tokens);
            counts[tokens[0]]++;
        }
        for (size_t id = 0; id < 3; id++)
            assert_near((double)counts[id], DRAWS / 3.0, 110); /* four deviations */
    }
}

ISA_TEST(a_draft_that_is_not_kept_makes_nothing_forgotten) {
    const int32_t drafted[5] = {0};
    const uint8_t follows[] = {0, 1, 1, 1, 1};
    tokpick_params params = PARAMS(.endless = 1);
    scoped_sampler *sampler = create_sampler(&params, 3, 8);
    for (size_t i = 0; i < 5; i++)
        assert_ok(tokpick_sampler_accept(sampler, 1));

    tokpick_row row = ROW(2, 1, 0), rows[] = {row, row, row, row, row};
    tokpick_draft draft = SIZED(tokpick_draft, .tokens = drafted, .count = COUNT(rows));
    tokpick_batch batch = SIZED(
        tokpick_batch, .row_count = COUNT(rows), .first_row = rows, .row_stride = sizeof *rows,
        .samplers = (tokpick_sampler *[]){sampler, sampler, sampler, sampler, sampler},
        .follows = follows, .draft = &draft);
    int32_t tokens[5];
    assert_ok(step_rows(ws, &batch, 0, COUNT(rows), tokens, NULL));
    assert_int_equal(tokens[4], 0);

    size_t count;
    draft.count = 4;
    rows[4] = ROW(NAN, 1, 0);
    assert_status(tokpick_sampler_verify(sampler, ws, rows, sizeof *rows, &draft, tokens, &count),
                  TOKPICK_NAN_LOGIT);
    assert_ok(tokpick_sampler_rewind(sampler, 5));
}
