/* What a release promises for ever: the tokens that a seed and a position give, and the
 * public numbers. Never edit a value here to make a test pass. */

#include "scenario.h"
#include "shorthand.h"
#include "vectors.h"

enum { VOCAB = GOLDEN_VOCAB, STEPS = GOLDEN_STEPS };

typedef struct golden {
    tokpick_params params;
    uint64_t digest; /* of the first distribution's bits, and of its token */
    int32_t tokens[STEPS];
} golden;

ISA_TEST(seeds_give_the_pinned_tokens) {
    /* clang-format off */
    const golden goldens[] = {
        {PARAMS(.temperature = 0),
         0x62e7695930fe9a0d, {26512, 26512, 26512, 26512, 26512, 26512, 26512, 26512}},
        {PARAMS(.temperature = 0.8),
         0x9a00e322cf0cd87f, {26512, 38772, 46130, 5332, 26512, 26512, 26512, 5332}},
        {PARAMS(.temperature = 1, .min_p = 0.05),
         0xc4e7c88f88c6de0f, {26512, 26512, 38466, 26512, 26512, 26512, 26512, 26512}},
        {PARAMS(.temperature = 0.8, .top_k = 40, .top_p = 0.95),
         0x92830665d9d7bd87, {46130, 26512, 46130, 26512, 26512, 46130, 38466, 26512}},
        {PARAMS(.temperature = 1.9, .top_p = 0.95),
         0x38e031b1da8f0f92, {42049, 26512, 32308, 30913, 18142, 24968, 8637, 8445}},
        {PARAMS(.temperature = 2.5, .top_p = 0.3),
         0x5cd450eb6a1b6b4b, {12568, 32286, 46130, 3745, 32885, 10810, 7514, 13383}},
        {PARAMS(.temperature = 3, .top_k = 5000, .min_p = 0.01, .order = TOKPICK_ORDER_VLLM),
         0x1d1cdb2bee1c4c52, {22008, 38466, 26512, 23917, 26806, 866, 32923, 24272}},
        {PARAMS(.temperature = 2, .top_k = 100, .top_p = 0.9, .order = TOKPICK_ORDER_LLAMA_CPP),
         0x7cd861fe9b5666d5, {38772, 46130, 38466, 39908, 39908, 26512, 43414, 26512}},
        {PARAMS(.temperature = 1e+300),
         0xd3eac3462b985432, {47097, 4189, 16023, 32037, 16234, 17820, 9814, 26419}},
        {PARAMS(.temperature = 0.5, .repetition_penalty = 1.3),
         0x8639313ed6075b47, {26512, 38466, 46130, 38772, 43414, 32828, 39908, 16551}},
        {PARAMS(.temperature = 0.1, .frequency_penalty = 0.7),
         0x31b7dc8e278bac62, {26512, 26512, 26512, 46130, 38466, 26512, 39908, 46130}},
        {PARAMS(.temperature = 0.03, .dry_multiplier = 0.8),
         0x4989d214c85f0430, {26512, 26512, 26512, 26512, 26512, 46130, 26512, 26512}},
        {PARAMS(.temperature = 1.5, .typical_p = 0.5),
         0x61eb69bc555e208e, {26512, 38772, 38466, 32828, 45375, 32828, 43414, 26512}},
        {PARAMS(.temperature = 2, .top_n_sigma = 2),
         0x3f4803d75811dfd6, {26512, 16551, 32828, 26512, 39908, 38466, 26512, 13383}},
        {PARAMS(.temperature = 1.5, .epsilon_cutoff = 3e-4),
         0x757eb41233683c10, {18582, 26512, 26512, 26512, 45375, 26512, 26512, 26512}},
        {PARAMS(.temperature = 1.5, .eta_cutoff = 3e-4),
         0x16f98ab9344c1fdb, {43414, 26512, 26512, 26512, 38466, 43414, 38466, 26512}},
        {PARAMS(.temperature = 0.5, .xtc_probability = 0.5),
         0x8639313ed6075b47, {26512, 39908, 26512, 26512, 26512, 26512, 26512, 26512}},
        {PARAMS(.temperature = 1.5, .dynatemp_range = 0.5),
         0x41ff0b422c5fbc8b, {39822, 16551, 26512, 39908, 46130, 26512, 26512, 38466}},
        {PARAMS(.temperature = 1.5, .mirostat_tau = 5),
         0x780de756e8148233, {16551, 38466, 5243, 26512, 26512, 38772, 43414, 26512}},
    };
    /* clang-format on */
    float *logits = scratch(VOCAB, sizeof(float));
    golden_fill_row(logits);
    for (const golden *g = goldens; g < goldens + COUNT(goldens); g++) {
        scenario step = scenario_of(tokpick_row_f32(logits, VOCAB), logits);
        step.params = g->params;
        step.params.seed = 0x0123456789abcdef + (uint64_t)(g - goldens);

        verdict first = scenario_check(&step, ws, 1);
        assert_null(first.fault);
        assert_int_equal(first.digest, g->digest);
        scoped_sampler *sampler = create_sampler(&step.params, VOCAB, STEPS);
        for (size_t i = 0; i < STEPS; i++) {
            tokpick_sampler_reseed(sampler, step.params.seed, i);
            assert_int_equal(generate(sampler, ws, &step.row, 1), g->tokens[i]);
        }
    }
}

static void assert_numbered_from_0(const int *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        assert_int_equal(values[i], i);
}

#define FROM_0(...) assert_numbered_from_0((int[]){__VA_ARGS__}, COUNT(((int[]){__VA_ARGS__})))

TEST(numbers_are_pinned) {
    FROM_0(TOKPICK_OK, TOKPICK_BAD_ARGUMENT, TOKPICK_NAN_LOGIT, TOKPICK_NO_CANDIDATE,
           TOKPICK_TOO_LARGE, TOKPICK_UNSUPPORTED_ISA, TOKPICK_OUT_OF_MEMORY, TOKPICK_NOT_BUILT);
    FROM_0(TOKPICK_ISA_AUTO, TOKPICK_ISA_SCALAR, TOKPICK_ISA_AVX2, TOKPICK_ISA_AVX512,
           TOKPICK_ISA_NEON, TOKPICK_ISA_SIMD128);
    FROM_0(TOKPICK_F32, TOKPICK_F16, TOKPICK_BF16);
    FROM_0(TOKPICK_ORDER_DEFAULT, TOKPICK_ORDER_LLAMA_CPP, TOKPICK_ORDER_VLLM);
    FROM_0(TOKPICK_STOP_NONE, TOKPICK_STOP_END_TOKEN, TOKPICK_STOP_STRING, TOKPICK_STOP_MAX_TOKENS,
           TOKPICK_STOP_CONTEXT);
    FROM_0(TOKPICK_EARLY_STOPPING_HEURISTIC, TOKPICK_EARLY_STOPPING_ALWAYS,
           TOKPICK_EARLY_STOPPING_NEVER);
    FROM_0(TOKPICK_ACCEPT_MATCH, TOKPICK_ACCEPT_RATIO);
}

/* A field that moved would shift the last one. */
#define PIN(offset, bytes) _Static_assert(offset == bytes, #offset " has changed")
#if UINTPTR_MAX == UINT64_MAX
PIN(offsetof(tokpick_params, mirostat_eta), 288);
PIN(offsetof(tokpick_row, mask_words), 40);
PIN(offsetof(tokpick_batch, positions), 64);
PIN(offsetof(tokpick_stop_params, prompt_length), 64);
PIN(offsetof(tokpick_beam_params, end_token_count), 48);
PIN(offsetof(tokpick_draft, probs_stride), 40);
#endif
