/* All that one step depends on, and a check of the library against the reference. The property
 * tests invent scenarios, and the fuzzer decodes them. */
#ifndef TOKPICK_TESTS_SCENARIO_H
#define TOKPICK_TESTS_SCENARIO_H

#include "logits.h"
#include "real.h"
#include "shapes.h"

enum { SCENARIO_MAX_IDS = 64 };

typedef struct scenario {
    tokpick_row row;
    const float *logits; /* the row's values as floats */
    tokpick_params params;
    int32_t history[SCENARIO_MAX_IDS];
    size_t history_length, prompt_length;

    /* Storage for the parameters' arrays. */
    int32_t bias_ids[SCENARIO_MAX_IDS], breakers[SCENARIO_MAX_IDS];
    int32_t end_tokens[SCENARIO_MAX_IDS], bad_words[SCENARIO_MAX_IDS];
    int32_t stages[SCENARIO_MAX_IDS], allowed_ids[SCENARIO_MAX_IDS];
    double bias_values[SCENARIO_MAX_IDS];
} scenario;

/* Default parameters, and no history. */
scenario scenario_of(tokpick_row row, const float *logits);

/* Each turns on a few options at random. The first also takes a number from the table of parameters
 * at times, so a new parameter is tried without being named here. */
void scenario_add_filters(scenario *self, rng *random);
void scenario_add_edits(scenario *self, rng *random);

/* A row of any shape, at times with infinities, NaN, subnormals or huge values in it. */
void scenario_fill_row(rng *random, float *logits, size_t length);
void scenario_fill_mask(rng *random, uint32_t *mask, size_t words);

/* The real rows of a model, to be given back with logits_free. */
logits_table real_rows_of(const embedded_file *file);

/* A sampler with the scenario's parameters and history. Aborts if the library refuses them. */
tokpick_sampler *scenario_sampler(const scenario *self);

typedef struct verdict {
    const char *fault; /* NULL if all is well */
    bool judged_set;   /* false if it failed, or rounding leaves the kept set open */
    uint64_t digest;   /* of the status, the distribution's bits and the tokens */
} verdict;

/* Checks filter, shortlist and logprobs against the reference, and `draws` tokens against a
 * brute-force Gumbel-max. */
verdict scenario_check(const scenario *self, tokpick_workspace *ws, size_t draws);

#endif
