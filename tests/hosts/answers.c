/* Prints what the library answers on fixed rows, so that two builds of it can be compared. It needs
 * no test library, compiles as C or C++, and fails if the instruction sets disagree.
 *
 * Its own arithmetic is all exact, so it can run in any rounding mode and with every trap on. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tokpick.h"

enum { VOCAB = 5003, STEPS = 24 };
typedef enum { FLAT, PEAKED, TIED, BANNED, FORCED, HUGE_LOGITS, WITH_NAN, SHAPE_COUNT } shape;

static float logits[VOCAB], probs[VOCAB];

/* FNV-1a, a word at a time. */
static void mix(uint64_t *hash, int64_t value) {
    *hash = (*hash ^ (uint64_t)value) * 0x100000001b3u;
}

static void mix_floats(uint64_t *hash, const float *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        mix(hash, bits);
    }
}

/* Every value is exact in float, so no compiler can build other rows. */
static void fill_row(shape kind, uint64_t state) {
    for (int id = 0; id < VOCAB; id++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        int steps = (int)(state >> 48) - 32768, rare = (state >> 32) % 500 == 0;
        if (kind == TIED)
            steps = steps / 8192 * 8192;
        if (kind == PEAKED && rare)
            steps += 65536;
        logits[id] = (float)steps * (kind == HUGE_LOGITS ? 0x1p112f : 0x1p-12f);
        if (kind == BANNED && !rare)
            logits[id] = -INFINITY;
        if (kind == FORCED && rare)
            logits[id] = INFINITY;
        if (kind == WITH_NAN && rare)
            logits[id] = NAN;
    }
}

typedef struct {
    const char *name;
    double temperature;
    size_t offset; /* of one more parameter, a double */
    double value;
} recipe;

#define WITH(temperature, field, value)                                                            \
    { #field " " #value, temperature, offsetof(tokpick_params, field), value }

static const recipe recipes[] = {
    WITH(0, temperature, 0),
    WITH(0, temperature, 0.8),
    WITH(0, temperature, 1e-300),
    WITH(0, temperature, 1e300),
    WITH(0, temperature, NAN),
    WITH(0, temperature, INFINITY),
    WITH(0.9, top_p, 0.95),
    WITH(1, top_p, NAN),
    WITH(1, min_p, 0.05),
    WITH(0.7, repetition_penalty, 1.3),
    WITH(1, frequency_penalty, 0.3),
    WITH(1, presence_penalty, NAN),
    WITH(1, dry_multiplier, 0.8),
    WITH(1, typical_p, 0.9),
    WITH(1, top_n_sigma, 1.5),
    WITH(1, epsilon_cutoff, 3e-4),
    WITH(1, eta_cutoff, 3e-4),
    WITH(1, xtc_probability, 0.5),
    WITH(1, dynatemp_range, 0.5),
    WITH(1, mirostat_tau, 5),
    WITH(1, adaptive_target, 0.3),
};

static void mix_scores_and_draft(uint64_t *hash, tokpick_sampler *sampler, tokpick_workspace *ws,
                                 const tokpick_row *row) {
    int32_t tokens[2] = {0, 0};
    size_t count;
    mix(hash, tokpick_sampler_logprobs(sampler, ws, row, 0, NULL, 1, tokens, probs, &count));
    mix_floats(hash, probs, count);

    const int32_t drafted = tokens[0];
    const tokpick_row rows[] = {*row, *row};
    tokpick_draft draft = TOKPICK_DRAFT_INIT;
    draft.acceptance = TOKPICK_ACCEPT_RATIO;
    draft.tokens = &drafted;
    draft.count = 1;
    mix(hash, tokpick_sampler_verify(sampler, ws, rows, sizeof *rows, &draft, tokens, &count));
    for (size_t i = 0; i < count; i++)
        mix(hash, tokens[i]);
}

static void mix_saved(uint64_t *hash, const tokpick_sampler *sampler) {
    static unsigned char bytes[4096];
    size_t length;
    mix(hash, tokpick_sampler_save(sampler, bytes, sizeof bytes, &length));
    for (size_t i = 0; i < length; i++)
        mix(hash, bytes[i]);
}

/* A hash of the statuses, tokens and probabilities of a short generation on each shape of row. */
static uint64_t sampling_answers(tokpick_workspace *ws, const recipe *settings) {
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = settings->temperature;
    memcpy((char *)&params + settings->offset, &settings->value, sizeof(double));
    tokpick_row row = tokpick_row_f32(logits, VOCAB);
    uint64_t hash = 0xcbf29ce484222325u;

    for (int kind = 0; kind < SHAPE_COUNT; kind++) {
        for (params.top_k = 0; params.top_k <= 40; params.top_k += 40) {
            tokpick_sampler *sampler;
            fill_row((shape)kind, ++params.seed);
            mix(&hash, tokpick_sampler_create(&params, VOCAB, STEPS + 2, &sampler));
            for (int step = 0; sampler && step < STEPS; step++) {
                int32_t token;
                mix(&hash, tokpick_sampler_sample(sampler, ws, &row, &token));
                mix(&hash, token);
                mix(&hash, tokpick_sampler_accept(sampler, token));
            }
            if (sampler && tokpick_sampler_filter(sampler, ws, &row, probs) == TOKPICK_OK)
                mix_floats(&hash, probs, VOCAB);
            if (sampler) {
                mix_scores_and_draft(&hash, sampler, ws, &row);
                mix_saved(&hash, sampler);
            }
            tokpick_sampler_destroy(sampler);
        }
    }
    return hash;
}

/* The same for raw logprobs, and for the scores of beams. One libm's pow(112, 1.5) is off. */
static uint64_t scoring_answers(tokpick_workspace *ws) {
    tokpick_row row = tokpick_row_f32(logits, VOCAB);
    const tokpick_row rows[] = {row, row};
    uint64_t hash = 0xcbf29ce484222325u;

    for (int kind = 0; kind < SHAPE_COUNT; kind++) {
        fill_row((shape)kind, 1);
        size_t count, live = 1;
        mix(&hash, tokpick_logprobs(ws, &row, NULL, 0, NULL, 20, NULL, probs, &count));
        mix_floats(&hash, probs, count);
        mix(&hash, tokpick_softmax(ws, &row, 0.7, probs)); /* whose last bits may vary */

        tokpick_beam_params params = TOKPICK_BEAM_PARAMS_INIT;
        params.width = 2;
        params.max_tokens = 112;
        params.length_penalty = 1.5;
        tokpick_beams *beams;
        tokpick_status status = tokpick_beams_create(&params, &beams);
        int32_t parents[2], tokens[2];
        while (status == TOKPICK_OK && live > 0)
            status = tokpick_beams_step(beams, ws, rows, sizeof row, live, parents, tokens, &live);
        double score = 0;
        int64_t bits;
        mix(&hash, status ? status : tokpick_beams_result(beams, 0, NULL, &count, &score));
        memcpy(&bits, &score, sizeof bits);
        mix(&hash, bits);
        tokpick_beams_destroy(beams);
    }
    return hash;
}

/* `answers FIRST STRIDE` prints only those lines, for slow emulators. */
int main(int argc, char **argv) {
    const size_t recipe_count = sizeof recipes / sizeof *recipes;
    size_t first = argc == 3 ? strtoul(argv[1], NULL, 10) : 0;
    size_t stride = argc == 3 ? strtoul(argv[2], NULL, 10) : 1;
    for (size_t r = first; r <= recipe_count; r += stride) {
        const char *name = r < recipe_count ? recipes[r].name : "scores";
        uint64_t scalar = 0;
        for (int isa = TOKPICK_ISA_SCALAR; tokpick_isa_name((tokpick_isa)isa); isa++) {
            tokpick_workspace *ws;
            if (tokpick_workspace_create(VOCAB, (tokpick_isa)isa, &ws) != TOKPICK_OK)
                continue;
            uint64_t hash =
                r < recipe_count ? sampling_answers(ws, &recipes[r]) : scoring_answers(ws);
            tokpick_workspace_destroy(ws);
            if (isa == TOKPICK_ISA_SCALAR) {
                scalar = hash;
                printf("%s: %016llx\n", name, (unsigned long long)hash);
            } else if (hash != scalar) {
                fprintf(stderr, "%s: %s differs from scalar\n", name,
                        tokpick_isa_name((tokpick_isa)isa));
                return 1;
            }
        }
    }
    return 0;
}
