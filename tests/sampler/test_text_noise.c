/* A sampler's noise follows its text. */
#include <stdlib.h>

#include "reference.h"
#include "shorthand.h"
#include "statistics.h"

enum { VOCAB = 3000, SEED = 42 };

static const float level[VOCAB];

static tokpick_sampler *create(size_t max_history, bool endless) {
    return create_sampler(&PARAMS(.seed = SEED, .temperature = 1, .endless = endless), VOCAB,
                          max_history);
}

static void assert_draws_at(tokpick_sampler *sampler, tokpick_workspace *ws, uint64_t position) {
    tokpick_row row = tokpick_row_f32(level, VOCAB);
    int32_t expected = draw(ws, &row, tokpick_sampler_params(sampler), position);
    assert_int_equal(sampler_draw(sampler, ws, &row), expected);
}

ISA_TEST(the_position_is_pinned) {
    const int32_t text[] = {15496, 11, -1, 995};
    scoped_sampler *sampler = create(4, false);
    assert_draws_at(sampler, ws, 0);
    assert_ok(tokpick_sampler_prompt(sampler, text, COUNT(text)));
    assert_int_equal(reference_position(text, COUNT(text)), 0x7efb4534ec202a91);
    assert_draws_at(sampler, ws, 0x7efb4534ec202a91);
}

ISA_TEST(only_the_text_matters_not_how_it_came) {
    rng random = {111};
    for (size_t round = 0; round < scaled(300); round++) {
        int32_t text[100];
        scoped_sampler *sampler = create(round % 2 ? 8 : COUNT(text), round % 2);
        for (size_t length = 0; length < COUNT(text); length++) {
            text[length] = (int32_t)rng_below(&random, VOCAB + 2) - 1;
            size_t way = rng_below(&random, 5);
            if (way < 2) {
                tokpick_sampler_new_turn(sampler);
                assert_ok((way ? tokpick_sampler_prompt
                               : tokpick_sampler_context)(sampler, &text[length], 1));
            } else {
                if (way == 2) {
                    assert_ok(tokpick_sampler_accept(sampler, 7));
                    assert_ok(tokpick_sampler_rewind(sampler, 1));
                    tokpick_sampler_reseed(sampler, SEED, TOKPICK_FOLLOW_TEXT);
                }
                assert_ok(tokpick_sampler_accept(sampler, text[length]));
            }
            if (rng_one_in(&random, 10))
                assert_draws_at(sampler, ws, reference_position(text, length + 1));
        }
    }
}

/* The prompts are as alike as they can be: of one length, and apart in two neighbouring tokens. */
TEST(one_seed_over_many_prompts_gives_the_distribution) {
    enum { LENGTH = 200, PROMPTS = 20000 };
    float logits[LENGTH];
    double probs[LENGTH], total = 0;
    size_t counts[LENGTH] = {0};
    for (size_t id = 0; id < LENGTH; id++) {
        logits[id] = -0.03f * (float)id;
        total += exp((double)logits[id]);
    }
    for (size_t id = 0; id < LENGTH; id++)
        probs[id] = exp((double)logits[id]) / total;
    scoped_sampler *sampler = create(4, false);
    tokpick_row row = tokpick_row_f32(logits, LENGTH);
    for (int32_t i = 0; i < PROMPTS; i++) {
        tokpick_sampler_reset(sampler);
        assert_ok(tokpick_sampler_prompt(sampler, (int32_t[]){5, i / 128, i % 128, 9}, 4));
        counts[sampler_draw(sampler, ws, &row)]++;
    }
    assert_fits(counts, probs, LENGTH, PROMPTS);
}

static int by_value(const void *left, const void *right) {
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

/* Writes what the sampler draws under four seeds, for its text and then for each longer one. */
static uint64_t *draw_for_each_text(tokpick_sampler *sampler, tokpick_workspace *ws, int depth,
                                    uint64_t *draws) {
    tokpick_row row = tokpick_row_f32(level, VOCAB);
    for (uint64_t seed = 0; seed < 4; seed++) {
        tokpick_sampler_reseed(sampler, seed, TOKPICK_FOLLOW_TEXT);
        *draws = *draws * VOCAB + (uint64_t)sampler_draw(sampler, ws, &row);
    }
    draws++;
    for (int32_t id = 0; depth > 0 && id < 2; id++) {
        assert_ok(tokpick_sampler_accept(sampler, id));
        draws = draw_for_each_text(sampler, ws, depth - 1, draws);
        assert_ok(tokpick_sampler_rewind(sampler, 1));
    }
    return draws;
}

/* Every text of up to 10 tokens over the ids 0 and 1. */
TEST(short_texts_never_share_their_noise) {
    enum { DEPTH = 10, TEXTS = (2 << DEPTH) - 1 };
    uint64_t draws[TEXTS] = {0};
    scoped_sampler *sampler = create(DEPTH, false);
    assert_true(draw_for_each_text(sampler, ws, DEPTH, draws) == draws + TEXTS);
    qsort(draws, TEXTS, sizeof *draws, by_value);
    for (size_t i = 1; i < TEXTS; i++)
        assert_true(draws[i] != draws[i - 1]);
}
