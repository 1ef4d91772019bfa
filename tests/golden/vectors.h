/* Reads vectors.txt, whose top describes it. Needs no test library, so any target can run it. */
#ifndef TOKPICK_TESTS_VECTORS_H
#define TOKPICK_TESTS_VECTORS_H

#include <stdbool.h>
#include <stdio.h>

#include "tokpick.h"

enum { GOLDEN_VOCAB = 50257, GOLDEN_STEPS = 8, GOLDEN_MAX_IDS = 64 };

/* `params` and `prompt` point into it, so it cannot be copied. */
typedef struct golden_vector {
    tokpick_params params;
    tokpick_dtype dtype;
    size_t allow_every; /* 0: no mask */
    const int32_t *prompt;
    size_t prompt_length;

    size_t kept;
    double logprob;
    const int32_t *tokens; /* GOLDEN_STEPS of them */

    int32_t ids[GOLDEN_MAX_IDS]; /* all the lists, end to end */
    double values[GOLDEN_MAX_IDS];
    size_t id_count;
} golden_vector;

/* Whole numbers alone make the row, so that no libm can change it. */
void golden_fill_row(float *logits);

/* False at the file's end. Exits with a message if the line is malformed. */
bool golden_read(FILE *file, golden_vector *vector);

#endif
