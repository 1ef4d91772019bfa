/* Saved samplers: the sample of each format, and bytes that must be refused. */
#include "reference.h"
#include "resealing.h"
#include "saved_sampler.h"
#include "shorthand.h"

enum { VOCAB = 8, SIZE = sizeof saved_sampler_1 };

static const float logits[VOCAB] = {2, 1.5f, 1, 0.5f, 0, -0.5f, -1, -1.5f};

static int32_t advance(tokpick_sampler *sampler, tokpick_workspace *ws) {
    tokpick_row row = tokpick_row_f32(logits, VOCAB);
    return generate(sampler, ws, &row, 1);
}

/* The sampler of the samples, which has a use for every field. Its text was drawn at positions that
 * count the output, as format 1's were. It has forgotten 15 tokens, which stand in its noise. */
static tokpick_sampler *make_sample(tokpick_workspace *ws) {
    static const int32_t ids[] = {1, 2, -1, 7}, allowed[] = {0, 1, 2, 3, 4, 5};
    static const int32_t stages[] = {TOKPICK_STAGE_TEMPERATURE, TOKPICK_STAGE_MIROSTAT};
    static const double biases[] = {0.25, -1};
    tokpick_params params =
        PARAMS(.order = TOKPICK_ORDER_LLAMA_CPP, .seed = 0x0123456789abcdef, .temperature = 1.25,
               .frequency_penalty = 0.125, .dry_multiplier = 0.5, .dry_window = 4,
               .mirostat_tau = 2, .endless = 1, .bias_ids = ids, .end_tokens = ids,
               .dry_breakers = ids, .bad_words = ids, .bias_values = biases, .bias_count = 2,
               .end_token_count = 2, .dry_breakers_length = COUNT(ids),
               .bad_words_length = COUNT(ids), .allowed_ids = allowed,
               .allowed_count = COUNT(allowed), .stages = stages, .stage_count = COUNT(stages));
    tokpick_sampler *sampler = create_sampler(&params, VOCAB, 10);
    assert_ok(tokpick_sampler_prompt(sampler, ids, COUNT(ids)));
    uint64_t position = 15;
    for (size_t step = 0; step < 20; step++) {
        tokpick_sampler_reseed(sampler, params.seed, step);
        int32_t token = advance(sampler, ws);
        if (COUNT(ids) + step >= 15)
            position = reference_next_position(position, token);
    }
    tokpick_sampler_reseed(sampler, params.seed, position);
    return sampler;
}

static void check_sample(tokpick_workspace *ws, const unsigned char *sample, size_t size) {
    scoped_sampler *made = make_sample(ws), *restored = NULL;
    unsigned char bytes[2][2 * SIZE];
    size_t lengths[2];
    assert_ok(tokpick_sampler_save(made, bytes[0], sizeof bytes[0], &lengths[0]));
    assert_ok(tokpick_sampler_restore(sample, size, &restored));
    assert_ok(tokpick_sampler_save(restored, bytes[1], sizeof bytes[1], &lengths[1]));
    assert_int_equal(lengths[0], lengths[1]);
    assert_memory_equal(bytes[0], bytes[1], lengths[0]);
    assert_ok(tokpick_sampler_rewind(made, 3));
    assert_ok(tokpick_sampler_rewind(restored, 3));
    for (size_t step = 0; step < 50; step++)
        assert_int_equal(advance(restored, ws), advance(made, ws));

    assert_ok(tokpick_sampler_save(made, NULL, 0, &lengths[0]));
    assert_too_large(tokpick_sampler_save(made, bytes[0], lengths[0] - 1, &lengths[1]), "capacity");
}

ISA_TEST(each_formats_sample_opens_whole) {
    check_sample(ws, saved_sampler_1, sizeof saved_sampler_1);
    check_sample(ws, saved_sampler_2, sizeof saved_sampler_2);
}

TEST(damage_is_refused_with_its_cause) {
    unsigned char bytes[SIZE];
    tokpick_sampler *sampler;
    for (size_t at = 0; at < SIZE; at++) {
        memcpy(bytes, saved_sampler_1, SIZE);
        assert_bad(tokpick_sampler_restore(bytes, at, &sampler), "cut short");
        bytes[at] ^= 1 << at % 8;
        assert_bad(tokpick_sampler_restore(bytes, SIZE, &sampler),
                   at < 7 ? "not saved by tokpick" : "damaged");
        assert_null(sampler);
    }
    const struct {
        size_t at;
        unsigned char value;
        const char *words;
    } forgeries[] = {
        {7, 'B', "another kind"}, {8, 200, "newer"}, {12, 100, "newer"}, {16, 9, "disagree"}};
    for (size_t i = 0; i < COUNT(forgeries); i++) {
        memcpy(bytes, saved_sampler_1, SIZE);
        bytes[forgeries[i].at] = forgeries[i].value;
        reseal(bytes, SIZE);
        assert_bad(tokpick_sampler_restore(bytes, SIZE, &sampler), forgeries[i].words);
    }
}
