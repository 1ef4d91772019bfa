/* The noise, and the statistics of the draw. Every instruction set draws the same tokens, as
 * test_properties.c shows, so the statistics are taken once. */
#include "reference.h"
#include "sampler/noise.h"
#include "sampler/workspace.h"
#include "shorthand.h"
#include "statistics.h"

/* The known answers of the Random123 distribution. */
TEST(threefry_gives_the_published_values) {
    static const uint64_t known[][3] = {
        {0, 0, 0x8bd507319d1c5ec6},
        {UINT64_MAX, UINT64_MAX, 0x2d17272cfd36d048},
        {0x0370734413198a2e, 0x85a308d3243f6a88, 0xf27d669eba3e4725}};
    for (size_t i = 0; i < COUNT(known); i++) {
        uint64_t key = known[i][0], counter = known[i][1];
        assert_int_equal(reference_threefry(key, counter), known[i][2]);
        assert_int_equal(tp_threefry(key, (uint32_t)counter, (uint32_t)(counter >> 32)),
                         known[i][2]);
    }
}

TEST(own_log_and_exp_are_accurate) {
    rng random = {20};
    for (size_t i = 0; i < scaled(100000); i++) {
        double x = i % 2 ? -rng_uniform(&random, 0, 700) : -exp(rng_uniform(&random, -36, 0));
        double y = i % 4 < 2 ? exp(x) : exp(-x);
        assert_near(tp_exp(x), exp(x), 4.5e-16 * exp(x));
        assert_near(tp_log(y), log(y), 4.5e-16 * fabs(log(y)));
    }
    assert_true(tp_log(1) == 0 && tp_exp(0) == 1 && tp_exp(-1e300) == 0);
}

/* A bound that is too low by a hair would change one token in thousands, so check each directly. */
ISA_TEST(score_bounds_hold) {
    enum { COUNTED = 32 * TP_BLOCK };
    float *block_bounds = ws->live_bounds, *bounds = ws->scratch;
    rng random = {21};
    for (uint64_t seed = 0; seed < scaled(100); seed++) {
        tp_weighting weighting = tp_weighting_at(3, 0.7);
        tp_list tokens = {ws->logits, ws->ids, COUNTED},
                blocks = {ws->live_maxima, ws->live_blocks, 32};
        for (int32_t id = 0; id < COUNTED + TP_PADDING; id++) {
            tokens.ids[id] = id;
            if (id % TP_BLOCK == 0)
                blocks.logits[id / TP_BLOCK] = (float)rng_uniform(&random, -45, 3);
            blocks.ids[id % TP_PADDING] = id % TP_PADDING;
            tokens.logits[id] = blocks.logits[id / TP_BLOCK];
        }
        tp_noise noise = tp_noise_for(seed, 5, TP_FOR_RECOVERY);
        ws->kernels->bound_token_scores(tokens, weighting, noise, bounds);
        ws->kernels->bound_block_scores(blocks, weighting, noise, block_bounds);
        for (int32_t id = 0; id < COUNTED; id++) {
            double time = reference_time(seed, 5, FOR_RECOVERY, id);
            double score = ((tokens.logits[id] - 3.0) / 0.7 - log(time)) / log(2);
            assert_near(tp_exponential(noise, id), time, 1e-15 * time);
            assert_true(bounds[id] >= score + 1e-3 && block_bounds[id / TP_BLOCK] >= score + 1e-3);
            assert_true(time > 0.01 || bounds[id] < score + 1);
        }
    }
}

/* The bound is tightest for the earliest starts, where only the margin keeps it above the score. */
ISA_TEST(the_luckiest_blocks_keep_a_margin) {
    tp_noise noise = tp_noise_for(1, 2, TP_FOR_DRAW);
    tp_list lucky = {ws->logits, ws->ids, 0};
    for (uint32_t block = 0; lucky.count < 4096; block++) {
        lucky.logits[lucky.count] = 0;
        lucky.ids[lucky.count] = (int32_t)block;
        lucky.count += tp_threefry(noise.key, block, noise.level) >> 54 == 0;
    }
    ws->kernels->bound_block_scores(lucky, tp_weighting_at(0, 1), noise, ws->scratch);
    for (size_t i = 0; i < lucky.count; i++) {
        double u = tp_uniform(tp_threefry(noise.key, (uint32_t)lucky.ids[i], noise.level));
        assert_true(ws->scratch[i] >= -log2(-log1p(-u) / TP_BLOCK) + 2e-3);
    }
}

ISA_TEST(estimates_bracket_the_mass) {
    float logits[TP_BLOCK];
    tp_view view = {{logits, TP_BLOCK, TOKPICK_F32, false, NULL, NULL, NULL, NULL}, NULL, 1};
    for (int step = 0; step < 2000; step++) {
        for (size_t i = 0; i < TP_BLOCK; i++)
            logits[i] = (float)step * -0.0173f;
        double ratio = ws->kernels->approximate_mass(&view, tp_weighting_at(0, 1), NULL).rest /
                       (TP_BLOCK * exp((double)logits[0]));
        assert_true(ratio > 1 - 1e-4 && ratio < TP_APPROXIMATION_EXCESS);
    }
}

/* Weights of 1, 1/2 and 1/4 are estimated exactly enough to count one misplaced tie. */
ISA_TEST(estimates_split_ties_by_id) {
    enum { LENGTH = 3 * TP_BLOCK + 5 };
    float logits[LENGTH];
    rng random = {23};
    for (size_t id = 0; id < LENGTH; id++)
        logits[id] = (float)(floor(rng_uniform(&random, 0, 3)) * -log(2));
    tp_view view = {{logits, LENGTH, TOKPICK_F32, false, NULL, NULL, NULL, NULL}, NULL, 4};
    for (int32_t id = 0; id < LENGTH; id++) {
        tp_rank_key key = {logits[id], id};
        double above = 0, rest = 0;
        for (int32_t other = 0; other < LENGTH; other++) {
            bool is_above = logits[other] > key.logit || (logits[other] == key.logit && other < id);
            *(is_above ? &above : &rest) += exp((double)logits[other]);
        }
        tp_split_mass mass = ws->kernels->approximate_mass(&view, tp_weighting_at(0, 1), &key);
        assert_near(mass.above, above, 0.05);
        assert_near(mass.rest, rest, 0.05);
    }
}

/* A weight of 2^-n is estimated exactly, and one of 2^-(n + 0.56) is 6% over. With one kind above
 * the line and the other below, top-p must still draw as a top-k of the same tokens does. */
ISA_TEST(skewed_estimates_move_no_line) {
    enum { LENGTH = 32 * TP_BLOCK, GROUP = 16 };
    static const double bits[][2] = {{0.56, 2}, {1, 1.56}};
    static float logits[LENGTH];
    static int32_t ids[LENGTH];
    tokpick_row row = tokpick_row_f32(logits, LENGTH);
    for (size_t round = 0; round < 100; round++) {
        for (size_t id = 0; id < LENGTH; id++)
            logits[id] = id % TP_BLOCK ? -INFINITY
                                       : (float)(bits[round % 2][id / TP_BLOCK / GROUP] * -log(2));
        logits[1] = 0;
        tokpick_params by_mass = PARAMS(.temperature = 1, .top_p = 0.5 + 0.004 * (double)round);
        size_t kept;
        assert_ok(tokpick_top_p(ws, &row, 1, by_mass.top_p, ids, &kept));
        tokpick_params by_count = PARAMS(.temperature = 1, .top_k = (int64_t)kept);
        for (uint64_t position = 0; position < 200; position++)
            assert_int_equal(draw(ws, &row, &by_mass, position),
                             draw(ws, &row, &by_count, position));
    }
}

static void check_fit(tokpick_workspace *ws, const tokpick_row *row, tokpick_params params,
                      size_t draws) {
    static float probs[TEST_MAX_VOCAB];
    static double chances[TEST_MAX_VOCAB];
    static size_t counts[TEST_MAX_VOCAB];
    assert_ok(tokpick_filter(ws, row, &params, probs));
    for (size_t id = 0; id < row->length; id++) {
        chances[id] = probs[id];
        counts[id] = 0;
    }
    for (uint64_t position = 0; position < draws; position++)
        counts[draw(ws, row, &params, position)]++;
    assert_fits(counts, chances, row->length, draws);
}

TEST(real_rows_fit_each_recipe) {
    const tokpick_params recipes[] = {
        PARAMS(.temperature = 1, .min_p = 0.05),
        PARAMS(.temperature = 0.8, .top_k = 40, .top_p = 0.95, .min_p = 0.05),
        PARAMS(.temperature = 0.8), PARAMS(.temperature = 0.9, .top_p = 0.95),
        PARAMS(.temperature = 2, .top_p = 0.5)};
    float *logits = scratch(TEST_MAX_VOCAB, sizeof(float));
    uint64_t seed = 0;
    for (const embedded_file *file = embedded_files; file->name; file++) {
        logits_table table = real_rows_of(file);
        logits_narrow(&table, table.row_count - 1, logits);
        tokpick_row row = tokpick_row_f32(logits, table.length);
        for (size_t r = 0; r < COUNT(recipes); r++) {
            tokpick_params params = recipes[r];
            params.seed = seed++;
            check_fit(ws, &row, params, scaled(200000000 / table.length));
        }
        logits_free(&table);
    }
}

/* Tokens of one block share its start, and those of a short last block may have no leader. */
TEST(ids_are_independent) {
    float logits[300];
    tokpick_params params = PARAMS(.temperature = 1);
    for (int kind = 0; kind < 3; kind++) {
        for (size_t id = 0; id < COUNT(logits); id++)
            logits[id] = kind == 0 ? 0 : kind == 1 ? (float)(id % 5) : id % 64 < 2 ? 0 : -INFINITY;
        tokpick_row row = tokpick_row_f32(logits, COUNT(logits));
        check_fit(ws, &row, params, scaled(100000));
    }
}

/* Pairs of draws whose seeds or positions differ by one step fill an 8 x 8 table evenly. */
TEST(neighbours_are_independent) {
    static const uint64_t steps[][2] = {
        {1, 0}, {0, 1}, {1, UINT64_MAX}, {1ull << 32, 0}, {0, 1ull << 32}};
    tokpick_row row = ROW([0 ... 7] = 0);
    tokpick_params params = PARAMS(.temperature = 1);
    const double even[] = {[0 ... 63] = 1.0 / 64};
    for (size_t s = 0; s < COUNT(steps); s++) {
        size_t counts[64] = {0}, pairs = scaled(60000);
        for (uint64_t i = 0; i < pairs; i++) {
            params.seed = 2 * (i / 200);
            int32_t a = draw(ws, &row, &params, 2 * (i % 200));
            params.seed += steps[s][0];
            int32_t b = draw(ws, &row, &params, 2 * (i % 200) + steps[s][1]);
            counts[8 * a + b]++;
        }
        assert_fits(counts, even, 64, pairs);
    }
}

/* 129,279 e^-20 is 26.6 in 100,000. Noise of 24 bits would never draw these tokens. */
TEST(the_far_tail_gets_its_share) {
    enum { LENGTH = 129280 };
    float *logits = scratch(LENGTH, sizeof(float));
    for (size_t id = 1; id < LENGTH; id++)
        logits[id] = -20;
    tokpick_row row = tokpick_row_f32(logits, LENGTH);
    tokpick_params params = PARAMS(.temperature = 1);
    size_t lost = 0, draws = scaled(100000);
    for (uint64_t position = 0; position < draws; position++)
        lost += draw(ws, &row, &params, position) != 0;
    double expected = 26.6e-5 * (double)draws;
    print_message("%zu of %zu draws went to the tail\n", lost, draws);
    assert_near((double)lost, expected, 3 * sqrt(expected) + 1);
}

ISA_TEST(the_token_ignores_the_rows_length) {
    float logits[1000];
    rng random = {22};
    shape_fill(SHAPE_FLAT, &random, logits, COUNT(logits));
    for (size_t id = 333; id < COUNT(logits); id++)
        logits[id] = -INFINITY;
    tokpick_row shorter = tokpick_row_f32(logits, 333), longer = tokpick_row_f32(logits, 1000);
    tokpick_params params = PARAMS(.temperature = 2);
    for (uint64_t position = 0; position < 500; position++)
        assert_int_equal(draw(ws, &shorter, &params, position),
                         draw(ws, &longer, &params, position));
}
