/* `check_golden vectors.txt` runs every vector on every instruction set that this CPU has, and
 * prints the name of each set that passes. */
#include <stdlib.h>
#include <string.h>

#include "shapes.h"
#include "vectors.h"

static tokpick_row make_row(const golden_vector *vector) {
    static float logits[GOLDEN_VOCAB], stored[GOLDEN_VOCAB];
    static uint32_t mask[(GOLDEN_VOCAB + 31) / 32];
    golden_fill_row(logits);
    shape_store(vector->dtype, logits, GOLDEN_VOCAB, stored);
    tokpick_row row = tokpick_row_of(vector->dtype, stored, GOLDEN_VOCAB);
    if (vector->allow_every) {
        memset(mask, 0, sizeof mask);
        for (size_t id = 0; id < GOLDEN_VOCAB; id += vector->allow_every)
            mask[id / 32] |= (uint32_t)1 << id % 32;
        row.mask = mask;
        row.mask_words = sizeof mask / sizeof *mask;
    }
    return row;
}

/* NULL if nothing does. */
static const char *what_differs(const golden_vector *vector, tokpick_sampler *sampler,
                                tokpick_workspace *ws) {
    tokpick_row row = make_row(vector);
    size_t kept, top_count;
    float logprob;
    if (tokpick_sampler_prompt(sampler, vector->prompt, vector->prompt_length) ||
        tokpick_sampler_shortlist(sampler, ws, &row, SIZE_MAX, NULL, NULL, NULL, &kept) ||
        tokpick_sampler_logprobs(sampler, ws, &row, vector->tokens[0], &logprob, 0, NULL, NULL,
                                 &top_count))
        return tokpick_last_error();
    if (kept != vector->kept)
        return "another number of tokens is kept";
    if (!(fabs(logprob - vector->logprob) <= 1e-4))
        return "the logprob differs";
    for (size_t step = 0; step < GOLDEN_STEPS; step++) {
        int32_t token;
        if (tokpick_sampler_sample(sampler, ws, &row, &token) ||
            tokpick_sampler_accept(sampler, token))
            return tokpick_last_error();
        if (token != vector->tokens[step])
            return "a token differs";
    }
    return NULL;
}

static bool passes(FILE *file, tokpick_workspace *ws) {
    const char *isa = tokpick_isa_name(tokpick_workspace_isa(ws));
    size_t count = 0, failures = 0;
    rewind(file);
    for (golden_vector vector; golden_read(file, &vector); count++) {
        tokpick_sampler *sampler;
        const char *fault = tokpick_sampler_create(&vector.params, GOLDEN_VOCAB, 64, &sampler)
                                ? tokpick_last_error()
                                : what_differs(&vector, sampler, ws);
        tokpick_sampler_destroy(sampler);
        if (fault)
            fprintf(stderr, "%s, vector %d: %s\n", isa, (int)count + 1, fault);
        failures += fault != NULL;
    }
    return count > 0 && failures == 0 && puts(isa) >= 0;
}

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    if (!file) {
        fprintf(stderr, "usage: %s vectors.txt\n", argv[0]);
        return EXIT_FAILURE;
    }
    bool all_pass = true;
    for (int isa = TOKPICK_ISA_SCALAR; tokpick_isa_name((tokpick_isa)isa); isa++) {
        tokpick_workspace *ws;
        if (!tokpick_isa_supported((tokpick_isa)isa))
            continue;
        all_pass &=
            !tokpick_workspace_create(GOLDEN_VOCAB, (tokpick_isa)isa, &ws) && passes(file, ws);
        tokpick_workspace_destroy(ws);
    }
    fclose(file);
    return all_pass ? EXIT_SUCCESS : EXIT_FAILURE;
}
