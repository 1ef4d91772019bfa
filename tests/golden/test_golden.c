/* What a release promises for ever: the tokens that a seed and a position give, and the
 * public numbers. Never edit a value here to make a test pass. */

#include "scenario.h"
#include "shorthand.h"
#include "vectors.h"

enum { VOCAB = GOLDEN_VOCAB, STEPS = GOLDEN_STEPS };

typedef struct golden {
    double temperature;
    int64_t top_k;
    size_t offset; /* of one more parameter, a double */
    double value;
    tokpick_order order;
    uint64_t digest; /* of the first distribution's bits, and of its token */
    int32_t tokens[STEPS];
} golden;

#define WITH(field, value) offsetof(tokpick_params, field), value

/* clang-format off */
static const golden goldens[] = {
    {0, 0, WITH(top_p, 1), TOKPICK_ORDER_DEFAULT,
     0x62e7695930fe9a0d, {26512, 26512, 26512, 26512, 26512, 26512, 26512, 26512}},
    {0.8, 0, WITH(top_p, 1), TOKPICK_ORDER_DEFAULT,
     0x9a00e322cf0cd87f, {26512, 38772, 46130, 5332, 26512, 26512, 26512, 5332}},
    {1, 0, WITH(min_p, 0.05), TOKPICK_ORDER_DEFAULT,
     0xc4e7c88f88c6de0f, {26512, 26512, 38466, 26512, 26512, 26512, 26512, 26512}},
    {0.8, 40, WITH(top_p, 0.95), TOKPICK_ORDER_DEFAULT,
     0x92830665d9d7bd87, {46130, 26512, 46130, 26512, 26512, 46130, 38466, 26512}},
    {1.9, 0, WITH(top_p, 0.95), TOKPICK_ORDER_DEFAULT,
     0x38e031b1da8f0f92, {42049, 26512, 32308, 30913, 18142, 24968, 8637, 8445}},
    {2.5, 0, WITH(top_p, 0.3), TOKPICK_ORDER_DEFAULT,
     0x5cd450eb6a1b6b4b, {12568, 32286, 46130, 3745, 32885, 10810, 7514, 13383}},
    {3, 5000, WITH(min_p, 0.01), TOKPICK_ORDER_VLLM,
     0x1d1cdb2bee1c4c52, {22008, 38466, 26512, 23917, 26806, 866, 32923, 24272}},
    {2, 100, WITH(top_p, 0.9), TOKPICK_ORDER_LLAMA_CPP,
     0x7cd861fe9b5666d5, {38772, 46130, 38466, 39908, 39908, 26512, 43414, 26512}},
    {1e+300, 0, WITH(top_p, 1), TOKPICK_ORDER_DEFAULT,
     0xd3eac3462b985432, {47097, 4189, 16023, 32037, 16234, 17820, 9814, 26419}},
    {0.5, 0, WITH(repetition_penalty, 1.3), TOKPICK_ORDER_DEFAULT,
     0x8639313ed6075b47, {26512, 38466, 46130, 38772, 43414, 32828, 39908, 16551}},
    {0.1, 0, WITH(frequency_penalty, 0.7), TOKPICK_ORDER_DEFAULT,
     0x31b7dc8e278bac62, {26512, 26512, 26512, 46130, 38466, 26512, 39908, 46130}},
    {0.03, 0, WITH(dry_multiplier, 0.8), TOKPICK_ORDER_DEFAULT,
     0x4989d214c85f0430, {26512, 26512, 26512, 26512, 26512, 46130, 26512, 26512}},
    {1.5, 0, WITH(typical_p, 0.5), TOKPICK_ORDER_DEFAULT,
     0x61eb69bc555e208e, {26512, 38772, 38466, 32828, 45375, 32828, 43414, 26512}},
    {2, 0, WITH(top_n_sigma, 2), TOKPICK_ORDER_DEFAULT,
     0x3f4803d75811dfd6, {26512, 16551, 32828, 26512, 39908, 38466, 26512, 13383}},
    {1.5, 0, WITH(epsilon_cutoff, 3e-4), TOKPICK_ORDER_DEFAULT,
     0x757eb41233683c10, {18582, 26512, 26512, 26512, 45375, 26512, 26512, 26512}},
    {1.5, 0, WITH(eta_cutoff, 3e-4), TOKPICK_ORDER_DEFAULT,
     0x16f98ab9344c1fdb, {43414, 26512, 26512, 26512, 38466, 43414, 38466, 26512}},
    {0.5, 0, WITH(xtc_probability, 0.5), TOKPICK_ORDER_DEFAULT,
     0x8639313ed6075b47, {26512, 39908, 26512, 26512, 26512, 26512, 26512, 26512}},
    {1.5, 0, WITH(dynatemp_range, 0.5), TOKPICK_ORDER_DEFAULT,
     0x41ff0b422c5fbc8b, {39822, 16551, 26512, 39908, 46130, 26512, 26512, 38466}},
    {1.5, 0, WITH(mirostat_tau, 5), TOKPICK_ORDER_DEFAULT,
     0x780de756e8148233, {16551, 38466, 5243, 26512, 26512, 38772, 43414, 26512}},
};
/* clang-format on */

ISA_TEST(seeds_give_the_pinned_tokens) {
    float *logits = scratch(VOCAB, sizeof(float));
    golden_fill_row(logits);
    for (const golden *g = goldens; g < goldens + COUNT(goldens); g++) {
        scenario step;
        scenario_start(&step, tokpick_row_f32(logits, VOCAB), logits);
        step.params.seed = 0x0123456789abcdef + (uint64_t)(g - goldens);
        step.params.order = g->order;
        step.params.temperature = g->temperature;
        step.params.top_k = g->top_k;
        memcpy((char *)&step.params + g->offset, &g->value, sizeof g->value);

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

#define PIN(name, number) _Static_assert(name == number, #name " has changed")
PIN(TOKPICK_OK, 0);
PIN(TOKPICK_BAD_ARGUMENT, 1);
PIN(TOKPICK_NAN_LOGIT, 2);
PIN(TOKPICK_NO_CANDIDATE, 3);
PIN(TOKPICK_TOO_LARGE, 4);
PIN(TOKPICK_UNSUPPORTED_ISA, 5);
PIN(TOKPICK_OUT_OF_MEMORY, 6);
PIN(TOKPICK_NOT_BUILT, 7);
PIN(TOKPICK_ISA_AUTO, 0);
PIN(TOKPICK_ISA_SCALAR, 1);
PIN(TOKPICK_ISA_AVX2, 2);
PIN(TOKPICK_ISA_AVX512, 3);
PIN(TOKPICK_ISA_NEON, 4);
PIN(TOKPICK_ISA_SIMD128, 5);
PIN(TOKPICK_F32, 0);
PIN(TOKPICK_F16, 1);
PIN(TOKPICK_BF16, 2);
PIN(TOKPICK_ORDER_DEFAULT, 0);
PIN(TOKPICK_ORDER_LLAMA_CPP, 1);
PIN(TOKPICK_ORDER_VLLM, 2);
PIN(TOKPICK_STOP_NONE, 0);
PIN(TOKPICK_STOP_END_TOKEN, 1);
PIN(TOKPICK_STOP_STRING, 2);
PIN(TOKPICK_STOP_MAX_TOKENS, 3);
PIN(TOKPICK_STOP_CONTEXT, 4);
PIN(TOKPICK_EARLY_STOPPING_HEURISTIC, 0);
PIN(TOKPICK_EARLY_STOPPING_ALWAYS, 1);
PIN(TOKPICK_EARLY_STOPPING_NEVER, 2);
PIN(TOKPICK_ACCEPT_MATCH, 0);
PIN(TOKPICK_ACCEPT_RATIO, 1);

/* A field that moved would shift the last one. */
#if UINTPTR_MAX == UINT64_MAX
PIN(offsetof(tokpick_params, mirostat_eta), 288);
PIN(offsetof(tokpick_row, mask_words), 40);
PIN(offsetof(tokpick_batch, positions), 64);
PIN(offsetof(tokpick_stop_params, prompt_length), 64);
PIN(offsetof(tokpick_beam_params, end_token_count), 48);
PIN(offsetof(tokpick_draft, probs_stride), 40);
#endif
