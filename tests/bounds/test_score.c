/* Gumbel-max prunes by upper bounds on scores, yet must return the exact argmax. */
#include "oracle.h"
#include "reference.h"

enum { BLOCK = 128 };

ISA_TEST(draws_have_the_best_score) {
    scored_row row = scored_row_create();
    rng random = {1};
    for (size_t round = 0; round < scaled(600); round++) {
        scored_row_fill(&row, 1 + rng_below(&random, round % 16 ? 3000 : 60000), 0);
        shape_fill((row_shape)(round % SHAPE_COUNT), &random, row.logits, row.row.length);
        scenario step = scenario_of(row.row, row.logits);
        scenario_add_filters(&step, &random);
        step.params.temperature = exp(rng_uniform(&random, -3, 2));
        /* These would hide the temperature from the oracle, or need a sampler. */
        step.params.dynatemp_range = step.params.mirostat_tau = 0;
        step.params.stages = NULL;
        step.params.stage_count = 0;
        step.params.seed = round;
        scored_row_score(&row, &step.params);
        checked_draw(ws, &row, &step.params);
    }
}

/* A logit of T ln E(id) cancels the token's noise, so all scores tie but for the logit's rounding.
 * A challenger then gains one float at a time, and must win at exactly the right one. */
ISA_TEST(near_ties_go_to_the_best_score) {
    scored_row row = scored_row_create();
    rng random = {2};
    for (size_t round = 0; round < 50 + scaled(150); round++) {
        tokpick_params params =
            PARAMS(.temperature = exp(rng_uniform(&random, -2, 1)), .seed = round);
        params.top_k = round % 3 ? 0 : 400; /* a list, not the row */
        size_t length = round % 3 ? 2048 : 401;
        scored_row_fill(&row, length, 0);
        size_t luckiest = 0;
        for (size_t id = 0; id < row.row.length; id++) {
            double noise = reference_time(params.seed, 0, FOR_DRAW, (int32_t)id);
            row.logits[id] = (float)(params.temperature * log(noise));
            luckiest = row.logits[id] < row.logits[luckiest] ? id : luckiest;
        }
        if (params.top_k)
            row.logits[(luckiest + 1) % length] = -INFINITY;
        size_t challenger = round % 2 ? luckiest : (luckiest + 2) % length;
        float step = fmaxf(fabsf(row.logits[challenger]), (float)params.temperature) * 0x1p-23f;
        for (int steps = 0;; steps++) {
            scored_row_score(&row, &params);
            if ((size_t)checked_draw(ws, &row, &params) == challenger)
                break;
            assert_true(steps < 100);
            row.logits[challenger] += step;
        }
    }
}

/* Finds blocks whose 64 random bits pass a test, and lets the token that gets their least variate
 * win or lose to token 0 by a hair. Returns the furthest that such a token was below the top. */
static double challenge_with_blocks(tokpick_workspace *ws, bool (*wanted)(uint64_t bits)) {
    enum { BLOCKS = 256 };
    scored_row row = scored_row_create();
    tokpick_params params = PARAMS(.temperature = 1);
    double furthest = 0;
    for (int found = 0; found < 4; params.seed++) {
        uint64_t key = reference_threefry(params.seed, 0);
        for (uint64_t block = 1; block < BLOCKS; block++) {
            uint64_t bits = reference_threefry(key, block);
            if (!wanted(bits))
                continue;
            int32_t id = (int32_t)(block * BLOCK + bits % BLOCK);
            double lead = log(reference_time(params.seed, 0, FOR_DRAW, 0) /
                              reference_time(params.seed, 0, FOR_DRAW, id));
            for (int wins = 0; wins < 2; wins++) {
                scored_row_fill(&row, BLOCKS * BLOCK, -40);
                row.logits[0] = 0;
                row.logits[id] = (float)((wins ? 1e-5 : -1e-5) - lead);
                scored_row_score(&row, &params);
                assert_int_equal(checked_draw(ws, &row, &params), wins ? id : 0);
            }
            furthest = fmax(furthest, lead);
            found++;
        }
    }
    return furthest;
}

static bool is_one_in_a_million(uint64_t bits) { return bits >> 44 == 0; }

ISA_TEST(the_luckiest_tokens_win_from_far_below) {
    assert_true(challenge_with_blocks(ws, is_one_in_a_million) > 18);
}

/* A small uniform just above a power of two, where both u <= -ln(1 - u) and the chord under the
 * logarithm are within 0.002 bits of equality. */
static bool has_a_tight_bound(uint64_t bits) { return bits >> 44 == 1 << 10; }

ISA_TEST(the_tightest_bounds_keep_their_winners) { challenge_with_blocks(ws, has_a_tight_bound); }

/* The draft's distribution covers the top token, so after a rejection only tokens at the very edge
 * of having any weight are left. They have the lowest scores that a draw can meet. */
ISA_TEST(the_lightest_residual_is_drawn) {
    enum { LENGTH = 2048, DRAFTED = 1 };
    scored_row row = scored_row_create();
    scored_row_fill(&row, LENGTH, -69.9f);
    row.logits[0] = 0;
    row.logits[DRAFTED] = -INFINITY;
    const tokpick_row rows[] = {row.row, row.row};
    const int32_t drafted = DRAFTED;
    row.probs[0] = 1;
    row.probs[DRAFTED] = 1e-20f;
    tokpick_draft draft = RATIO_DRAFT(.tokens = &drafted, .count = 1, .probs = row.probs);

    tokpick_params params = PARAMS(.temperature = 1);
    for (params.seed = 0; params.seed < 30; params.seed++) {
        const int32_t kept[] = {2, 40, LENGTH - 1}, last = kept[params.seed % COUNT(kept)];
        params.top_k = last == LENGTH - 1 ? 0 : last;
        int32_t best = 2, tokens[2];
        for (int32_t id = 3; id <= last; id++)
            if (reference_time(params.seed, 0, FOR_RECOVERY, id) <
                reference_time(params.seed, 0, FOR_RECOVERY, best))
                best = id;
        scoped_sampler *sampler = create_sampler(&params, LENGTH, 2);
        assert_int_equal(verify(sampler, ws, rows, draft, tokens), 1);
        assert_int_equal(tokens[0], best);
    }
}
