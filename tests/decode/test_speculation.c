#include <string.h>

#include "reference.h"
#include "statistics.h"

enum { VOCAB = 700, DRAFTED = 3 };

static void ratio_is_distributed_as_the_target(tokpick_workspace *ws) {
    const double p[] = {0.1, 0.45, 0.45};
    const float target[] = {logf(0.1f), logf(0.45f), logf(0.45f)}, q[] = {0.6f, 0.35f, 0.05f};
    const float drafter[] = {logf(q[0]), logf(q[1]), logf(q[2])};
    tokpick_row rows[] = {tokpick_row_f32(target, 3), tokpick_row_f32(target, 3)};
    tokpick_row draft_row = tokpick_row_f32(drafter, 3);
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = 1;
    for (int greedy = 0; greedy < 2; greedy++) {
        size_t counts[3] = {0}, draws = scaled(40000), passed = 0, count;
        tokpick_sampler *sampler;
        assert_ok(tokpick_sampler_create(&params, 3, 2 * draws, &sampler));
        for (size_t i = 0; i < draws; i++) {
            int32_t drafted = 0, tokens[2]; /* with the target's seed, which must do no harm */
            if (!greedy)
                assert_ok(tokpick_sample(ws, &draft_row, &params, tokpick_sampler_position(sampler),
                                         &drafted));
            tokpick_draft draft = {
                sizeof draft, TOKPICK_ACCEPT_RATIO, &drafted, 1, greedy ? NULL : q, 0, 0};
            assert_ok(
                tokpick_sampler_verify(sampler, ws, rows, sizeof *rows, &draft, tokens, &count));
            counts[tokens[0]]++;
            passed += count - 1;
        }
        assert_fits(counts, p, 3, draws);
        assert_near((double)passed / (double)draws, greedy ? 0.1 : 0.5, 2.5 / sqrt((double)draws));
        tokpick_sampler_destroy(sampler);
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
    tokpick_sampler *drafter;
    assert_ok(tokpick_sampler_clone(sampler, &drafter));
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
    tokpick_sampler_destroy(drafter);
}

static void check_mode(tokpick_workspace *ws, tokpick_acceptance acceptance) {
    round_of_drafting *round = scratch(1, sizeof *round);
    size_t lengths[DRAFTED + 2] = {0};
    rng random = {101};
    for (uint64_t seed = 0; seed < 40 + scaled(60); seed++) {
        tokpick_params params = TOKPICK_PARAMS_INIT;
        params.seed = seed;
        params.temperature = 1;
        params.top_k = seed % 3 ? 0 : 30;
        params.top_p = seed % 2 ? 0.9 : 1;
        params.frequency_penalty = 0.5;
        params.mirostat_tau = acceptance == TOKPICK_ACCEPT_MATCH && seed % 5 == 0 ? 4 : 0;
        tokpick_sampler *sampler, *plain;
        assert_ok(tokpick_sampler_create(&params, VOCAB, 99, &sampler));
        assert_ok(tokpick_sampler_clone(sampler, &plain));
        uint64_t position = 0;
        for (int rounds = 0; rounds < 6; rounds++) {
            draft_round(round, sampler, ws, &random);
            tokpick_draft draft = {sizeof draft,
                                   acceptance,
                                   round->drafted,
                                   DRAFTED,
                                   acceptance == TOKPICK_ACCEPT_RATIO ? round->q[0] : NULL,
                                   sizeof round->q[0],
                                   0};
            int32_t tokens[DRAFTED + 1], expected;
            size_t count, i = 0;
            assert_ok(tokpick_sampler_verify(sampler, ws, round->rows, sizeof(tokpick_row), &draft,
                                             tokens, &count));
            for (bool passed = true; passed; i++) {
                float p[VOCAB];
                assert_ok(tokpick_sampler_filter(plain, ws, &round->rows[i], p));
                assert_ok(tokpick_sampler_sample(plain, ws, &round->rows[i], &expected));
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
        tokpick_sampler_destroy(sampler);
        tokpick_sampler_destroy(plain);
    }
    assert_true(lengths[1] > 0 && lengths[2] > 0 && lengths[DRAFTED + 1] > 0);
}

static void match_gives_the_run_with_no_draft(tokpick_workspace *ws) {
    check_mode(ws, TOKPICK_ACCEPT_MATCH);
}

static void ratio_follows_its_rules(tokpick_workspace *ws) { check_mode(ws, TOKPICK_ACCEPT_RATIO); }

static void failures_change_nothing(tokpick_workspace *ws) {
    const float sure[] = {0, -INFINITY}, with_nan[] = {0, NAN}, logits_as_q[] = {3, 1},
                all[] = {1, 1};
    tokpick_row rows[] = {tokpick_row_f32(sure, 2), tokpick_row_f32(with_nan, 2)};
    tokpick_params params = TOKPICK_PARAMS_INIT;
    tokpick_sampler *sampler;
    assert_ok(tokpick_sampler_create(&params, 2, 2, &sampler));
    int32_t drafted = 0, tokens[2] = {7, 7};
    size_t count;
    tokpick_draft draft = {sizeof draft, TOKPICK_ACCEPT_RATIO, &drafted, 1, NULL, 0, 0};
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
    tokpick_sampler_destroy(sampler);
}

int main(int argc, char **argv) {
    const isa_test tests[] = {ISA_TEST(ratio_is_distributed_as_the_target),
                              ISA_TEST(match_gives_the_run_with_no_draft),
                              ISA_TEST(ratio_follows_its_rules), ISA_TEST(failures_change_nothing)};
    return run_on_every_isa(tests, COUNT(tests), argc, argv);
}
