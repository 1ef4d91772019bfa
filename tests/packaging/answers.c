/* Prints what the library answers on fixed rows, so that two builds of it can be compared. It needs
 * no test library, compiles as C or C++, and fails if the instruction sets disagree. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "tokpick.h"

enum { VOCAB = 5003, STEPS = 24 };
typedef enum { FLAT, PEAKED, TIED, BANNED, FORCED, HUGE_LOGITS, WITH_NAN, SHAPE_COUNT } shape;

static float logits[VOCAB], probs[VOCAB];

/* FNV-1a, a word at a time. */
static void mix(uint64_t *hash, int64_t value) {
    *hash = (*hash ^ (uint64_t)value) * 0x100000001b3u;
}

static uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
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
};

/* A hash of the statuses, tokens and probabilities of a short generation on each shape of row. */
static uint64_t answers(tokpick_workspace *ws, const recipe *settings) {
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = settings->temperature;
    memcpy((char *)&params + settings->offset, &settings->value, sizeof(double));
    tokpick_row row = tokpick_row_f32(logits, VOCAB);
    uint64_t hash = 0xcbf29ce484222325u;

    for (int kind = 0; kind < SHAPE_COUNT; kind++) {
        for (params.top_k = 0; params.top_k <= 40; params.top_k += 40) {
            tokpick_sampler *sampler;
            fill_row((shape)kind, ++params.seed);
            mix(&hash, tokpick_sampler_create(&params, VOCAB, STEPS, &sampler));
            for (int step = 0; sampler && step < STEPS; step++) {
                int32_t token;
                mix(&hash, tokpick_sampler_sample(sampler, ws, &row, &token));
                mix(&hash, token);
                mix(&hash, tokpick_sampler_accept(sampler, token));
            }
            if (sampler && tokpick_sampler_filter(sampler, ws, &row, probs) == TOKPICK_OK)
                for (int id = 0; id < VOCAB; id++)
                    mix(&hash, bits_of(probs[id]));
            tokpick_sampler_destroy(sampler);
        }
    }
    return hash;
}

int main(void) {
    for (size_t r = 0; r < sizeof recipes / sizeof *recipes; r++) {
        uint64_t scalar = 0;
        for (int isa = TOKPICK_ISA_SCALAR; isa <= TOKPICK_ISA_NEON; isa++) {
            tokpick_workspace *ws;
            if (tokpick_workspace_create(VOCAB, (tokpick_isa)isa, &ws) != TOKPICK_OK)
                continue;
            uint64_t hash = answers(ws, &recipes[r]);
            tokpick_workspace_destroy(ws);
            if (isa == TOKPICK_ISA_SCALAR) {
                scalar = hash;
                printf("%s: %016llx\n", recipes[r].name, (unsigned long long)hash);
            } else if (hash != scalar) {
                fprintf(stderr, "%s: %s differs from scalar\n", recipes[r].name,
                        tokpick_isa_name((tokpick_isa)isa));
                return 1;
            }
        }
    }
    return 0;
}
