/* Selection and beam search read only the tokens and rows that a bound leaves in. */
#include "oracle.h"
#include "reference.h"
#include "sampler/workspace.h"

enum { BLOCK = 128, BLOCKS = 96, TOP_K_LENGTH = BLOCKS * BLOCK };

static void check_top_k_below(tokpick_workspace *ws, const float *logits, size_t limit) {
    static ranked_token ranking[TOP_K_LENGTH];
    static int32_t ids[TOP_K_LENGTH];
    tokpick_row row = tokpick_row_f32(logits, TOP_K_LENGTH);
    reference_rank(logits, TOP_K_LENGTH, ranking);
    for (size_t k = 1, count; k < limit; k++) {
        assert_ok(tokpick_top_k(ws, &row, k, ids, NULL, &count));
        assert_int_equal(count, k);
        for (size_t rank = 0; rank < k; rank++)
            assert_int_equal(ids[rank], ranking[rank].id);
    }
}

/* The best tokens are spread one to a block, where the guess at a threshold lists too few. */
ISA_TEST(top_k_finds_tokens_in_any_blocks) {
    float logits[TOP_K_LENGTH];
    rng random = {4};
    for (size_t per_block = 1; per_block <= BLOCK; per_block *= 2) {
        for (size_t id = 0; id < TOP_K_LENGTH; id++)
            logits[id] = (float)rng_uniform(&random, 0, 1) + (id % BLOCK < per_block ? 2 : 0);
        check_top_k_below(ws, logits, 3 * BLOCKS);
    }
}

/* Most blocks tie for the k-th best maximum, with many tokens or with one, and a few lie above. */
ISA_TEST(top_k_takes_the_first_of_tied_blocks) {
    rng random = {5};
    for (size_t stride = 1; stride <= BLOCK; stride *= 2) {
        float logits[TOP_K_LENGTH] = {0};
        for (size_t id = stride - 1; id < TOP_K_LENGTH; id += stride)
            logits[id] = 1;
        for (int above = 0; above < 6; above++)
            logits[rng_below(&random, TOP_K_LENGTH)] = 2;
        check_top_k_below(ws, logits, BLOCKS);
    }
}

/* The nucleus takes only the first few of a level tail. Each of those is then barely heavier than
 * the mass outside the nucleus divided by the row's length, below which tokens may be skipped. */
ISA_TEST(top_p_reaches_into_a_level_tail) {
    enum { LENGTH = 4096 };
    static int32_t ids[LENGTH];
    scored_row row = scored_row_create();
    for (int depth = 4; depth <= 12; depth++) {
        scored_row_fill(&row, LENGTH, (float)-depth);
        row.logits[0] = 0;
        double weight = exp(-depth), mass = 1 + (LENGTH - 1) * weight;
        for (size_t taken = 1, count; taken < LENGTH; taken *= 2) {
            double top_p = (1 + ((double)taken - 0.5) * weight) / mass;
            assert_ok(tokpick_top_p(ws, &row.row, 1, top_p, ids, &count));
            assert_int_equal(count, 1 + taken);
        }
    }
}

/* Whether a greedy sampler takes token `id` of a level row, with token 0 just below `lifted`. */
static bool is_lifted_to(tokpick_workspace *ws, const tokpick_params *params, int32_t id,
                         float level, float lifted) {
    float logits[4 * BLOCK];
    for (size_t i = 0; i < COUNT(logits); i++)
        logits[i] = i > 0 ? level : nextafterf(lifted, -INFINITY);
    tokpick_row row = tokpick_row_f32(logits, COUNT(logits));
    scoped_sampler *sampler = create_sampler(params, row.length, 1);
    assert_ok(tokpick_sampler_accept(sampler, id));
    return sampler_draw(sampler, ws, &row) == id;
}

/* An edit is made only when its block is read, so the block's bound alone must show that its token
 * now leads, by one float. */
ISA_TEST(a_lifted_token_raises_its_block) {
    const int32_t id = 2 * BLOCK + 5;
    rng random = {5};
    for (int round = 0; round < 256; round++) {
        const float level = (float)rng_uniform(&random, -9, 9);
        const double bias = rng_uniform(&random, 0.1, 9);
        tokpick_params params = PARAMS(.bias_ids = &id, .bias_values = &bias);
        params.bias_count = round % 16 == 0 || round & 1;
        params.repetition_penalty = round & 2 ? 0.5 : 1;
        params.presence_penalty = round & 4 ? -0.25 : 0;
        params.frequency_penalty = round & 8 ? -0.5 : 0;
        double lifted = level + (params.bias_count ? bias : 0);
        lifted *= lifted > 0 ? 1 / params.repetition_penalty : params.repetition_penalty;
        lifted = lifted - params.presence_penalty - params.frequency_penalty;
        assert_true(is_lifted_to(ws, &params, id, level, (float)lifted));
    }
}

/* A grammar's bounds compare masses rank by rank, so a lower logit must never weigh more. Exponents
 * are multiples of 2^-23, and those from 0 to -2 meet every argument of the polynomial. */
ISA_TEST(weights_never_rise_down_the_ranking) {
    enum { PIECE = 4096 };
    static float exponents[PIECE], weights[PIECE];
    const tp_weighting identity = {.prescale = 1, .scale = 1, .threshold = -101};
    const tp_source source = {.logits = exponents, .length = PIECE, .dtype = TOKPICK_F32};
    for (size_t first = 0; first < scaled(1 << 24); first += PIECE - 1) {
        for (size_t i = 0; i < PIECE; i++)
            exponents[i] = (float)((double)(first + i) * -0x1p-23);
        ws->kernels->write_probabilities(&source, identity, 1, weights);
        size_t rises = 0;
        for (size_t i = 1; i < PIECE; i++)
            rises += weights[i] > weights[i - 1];
        assert_true(rises == 0 && weights[PIECE - 1] < weights[0]);
    }
}

/* Returns the parent of the second beam after two steps. */
static int32_t second_parent(tokpick_workspace *ws, const tokpick_row *first,
                             const tokpick_row *next) {
    scoped_beams *beams = create_beams(&BEAM_PARAMS(.width = 2));
    int32_t parents[2], tokens[2];
    size_t live;
    assert_ok(tokpick_beams_step(beams, ws, first, sizeof *first, 1, parents, tokens, &live));
    assert_ok(tokpick_beams_step(beams, ws, next, sizeof *next, live, parents, tokens, &live));
    return parents[1];
}

/* A beam is skipped by a bound from its block maxima, which is tight with one token in each block
 * and far too loose with the same tokens packed together. Both layouts must give the same search,
 * while the second beam's best token overtakes the first's by less than a logprob's rounding. */
ISA_TEST(a_beam_that_barely_places_is_read) {
    enum { TOKENS = 100, LENGTH = TOKENS * BLOCK };
    scored_row level = scored_row_create(), spread = scored_row_create();
    scored_row packed = scored_row_create();
    scored_row_fill(&level, TOKENS, 0);
    scored_row_fill(&packed, TOKENS, 0);
    scored_row_fill(&spread, LENGTH, -INFINITY);
    for (size_t id = 0; id < LENGTH; id += BLOCK)
        spread.logits[id] = 0;
    size_t placed = 0, tries = 0;
    for (int lag = 1; lag <= 16; lag++) {
        const tokpick_row first = ROW(0, (float)lag * -0x1p-24f);
        for (int lighter = 0; lighter < 40; lighter++, tries++) {
            packed.logits[1] = spread.logits[BLOCK] = (float)lighter * -5e-6f;
            int32_t expected = second_parent(ws, &first, (tokpick_row[]){level.row, packed.row});
            assert_int_equal(second_parent(ws, &first, (tokpick_row[]){level.row, spread.row}),
                             expected);
            placed += expected == 1;
        }
    }
    assert_true(placed > 0 && placed < tries);
}
