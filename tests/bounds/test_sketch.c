/* The three parts of the proof of a head's bounds: an error's tail, the margin for a count of
 * tokens, and how many tokens decide a step. */
#include "made_head.h"
#include "sampler/head/head.h"
#include "sampler/lazy/bracket.h"

enum { VOCAB = 2000 };

static double deviations_for(size_t deciding) { return sqrt(2 * log((double)deciding / 1e-8)); }

/* Turns a usual state into one of several that are unlike the examples. */
static void distort(const made_head *made, size_t round) {
    const size_t width = made->params.width;
    float *hidden = made->hidden;
    for (size_t j = 0; j < width; j++) {
        const float ways[] = {hidden[j], hidden[j] * (j == round % width), fabsf(hidden[0]),
                              made->weights[round * width + j] * 1e3f,
                              hidden[j] * (j == 1 ? 1e4f : 1)};
        hidden[j] = ways[round % COUNT(ways)];
    }
}

/* The proof gives a chance of at most e^(-z^2 / 2) for an error of z deviations. */
ISA_TEST(errors_are_sub_gaussian_for_any_weights_and_state) {
    const size_t widths[] = {3, 64, 100, 576, 1300};
    rng random = {99};
    for (head_kind kind = 0; kind < HEAD_KIND_COUNT; kind++) {
        size_t width = widths[kind == HEAD_PLAIN ? 3 : rng_below(&random, COUNT(widths))];
        made_head made = make_head(kind, VOCAB, width, &random);
        scoped_head *head = create_head(made.params, ws), *whole = share_head(head);
        double squares = 0, count = 0;
        for (size_t round = 0; round < 15; round++) {
            made_state(&made, &random, 6, made.hidden);
            distort(&made, round);
            const float *exact = full_row(whole, made.hidden).logits;
            head_row(head, made.hidden);
            assert_true(tp_bound_row(head, 1));
            for (int32_t id = 0; id < VOCAB; id++) {
                double margin = tp_margin_of(head, id, 1);
                double z =
                    (1 + ((double)exact[id] - head->logits[id]) / margin) * deviations_for(1);
                assert_true(fabs(z) < 5.5);
                squares += z * z, count++;
            }
        }
        assert_true(sqrt(squares / count) < 1);
        assert_true(kind != HEAD_PLAIN || sqrt(squares / count) > 0.7); /* or they are loose */
    }
}

/* Measures the errors' own spread, and takes from the library only how the tokens' margins compare.
 * The first width leaves the proof almost no slack. The other takes two runs of 16-bit sums. */
ISA_TEST(a_margin_is_as_many_deviations_as_its_deciding_tokens_need) {
    const size_t widths[] = {128, 2304}, counts[] = {1, 40, VOCAB};
    rng random = {100};
    for (size_t w = 0; w < COUNT(widths); w++) {
        made_head made = make_head(HEAD_PLAIN, VOCAB, widths[w], &random);
        scoped_head *head = create_head(made.params, ws), *whole = share_head(head);
        const float *exact = full_row(whole, made_state(&made, &random, 0, made.hidden)).logits;
        head_row(head, made.hidden);
        for (size_t i = 0; i < COUNT(counts); i++) { /* each finds the margins too narrow */
            assert_true(tp_bound_row(head, counts[i]));
            double sum = 0, squares = 0;
            for (int32_t id = 0; id < VOCAB; id++) {
                double room = (head->logits[id] - exact[id]) / tp_margin_of(head, id, 1);
                sum += room, squares += room * room;
            }
            double mean = sum / VOCAB, z = mean / sqrt(squares / VOCAB - mean * mean);
            assert_true(z > 0.95 * deviations_for(counts[i]) &&
                        z < 1.4 * deviations_for(counts[i]));
        }
    }
}

/* One column is all of the state, so its 8 bits are all of the error. Too many columns are wide for
 * the directions to take them, and together they keep the allowance for rounding small. */
ISA_TEST(a_cached_column_is_within_its_margin) {
    enum { WIDTH = 320, WIDE = 10, TOKENS = 5 * VOCAB };
    rng random = {101};
    made_head made = make_head(HEAD_PLAIN, TOKENS, WIDTH, &random);
    for (size_t i = 0; i < (size_t)TOKENS * WIDTH; i++)
        made.weights[i] *= i % WIDTH < WIDE ? 1 : 1e-4f;
    scoped_head *head = create_head(without_examples(made.params), ws), *whole = share_head(head);
    finish_build(head);
    for (size_t j = 0; j < WIDE; j++) {
        memset(made.hidden, 0, sizeof(float[WIDTH]));
        made.hidden[j] = j % 2 ? -1 : 1;
        const float *exact = full_row(whole, made.hidden).logits;
        head_row(head, made.hidden);
        assert_true(tp_bound_row(head, 1));
        for (int32_t id = 0; id < TOKENS; id++)
            assert_true(head->logits[id] >= exact[id] && head->logits[id] < exact[id] + 0.2);
    }
}

/* The kept set, or with `draws` the token, as one number. */
static uint64_t result_of(tokpick_workspace *ws, const float *logits, size_t length,
                          const tokpick_params *params, bool draws) {
    tokpick_row row = tokpick_row_f32(logits, length);
    if (draws)
        return (uint64_t)draw(ws, &row, params, 0);
    float probs[64];
    uint64_t hash = 0;
    assert_ok(tokpick_filter(ws, &row, params, probs));
    for (size_t id = 0; id < length; id++)
        hash = tokpick_stream_seed(hash, tp_bits_of(probs[id]));
    return hash;
}

/* The deciding tokens are the best few; or, for a draw, the winner in place of the last of them. */
TEST(lowering_any_but_the_deciding_tokens_changes_nothing) {
    enum { LENGTH = 64 };
    rng random = {102};
    size_t narrow_rounds = 0, rounds = 500 + scaled(4000);
    for (size_t round = 0; round < rounds; round++) {
        tokpick_params params =
            PARAMS(.seed = round, .order = (tokpick_order)rng_below(&random, 3),
                   .temperature = rng_one_in(&random, 6) ? 0 : 1.5,
                   .top_k = rng_one_in(&random, 2) ? 0 : (int64_t)rng_below(&random, 9),
                   .top_p = rng_one_in(&random, 3) ? 0.7 : 1,
                   .min_p = rng_one_in(&random, 2) ? 0.3 : 0,
                   .min_keep = rng_one_in(&random, 4) ? 5 : 0,
                   .typical_p = rng_one_in(&random, 8) ? 0.8 : 1);
        int32_t stages[] = {TOKPICK_STAGE_TOP_P, TOKPICK_STAGE_MIN_P, TOKPICK_STAGE_TOP_K,
                            TOKPICK_STAGE_TYPICAL, TOKPICK_STAGE_TEMPERATURE};
        if (rng_one_in(&random, 4))
            params.stages = stages, params.stage_count = COUNT(stages);
        const bool draws = round % 2;
        const tp_step step = tp_bare_step(&params, 0);
        const tp_stage *plan[TP_STAGE_COUNT + 1];
        tp_plan_stages(&step, plan);
        const size_t deciding = tp_count_deciding(&step, plan, draws);
        if (deciding >= LENGTH)
            continue;
        narrow_rounds++;

        float logits[LENGTH]; /* in descending order */
        for (size_t id = 0; id < LENGTH; id++)
            logits[id] = (id ? logits[id - 1] : 0) - (float)rng_uniform(&random, 0.01, 0.5);
        const uint64_t expected = result_of(ws, logits, LENGTH, &params, draws);
        const size_t best = deciding - (draws && expected >= deciding);
        assert_true(best > 0);
        for (size_t id = best; id < LENGTH; id++)
            if (!(draws && id == expected) && rng_one_in(&random, 2))
                logits[id] -= (float)rng_uniform(&random, 0, 9);
        assert_int_equal(result_of(ws, logits, LENGTH, &params, draws), expected);
    }
    assert_true(narrow_rounds > rounds / 3);
}
