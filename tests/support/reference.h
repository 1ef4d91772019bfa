/* The rules once more, as plainly as they can be written: float64, libm, a full sort, and nothing
 * shared with the library. */
#ifndef TOKPICK_TESTS_REFERENCE_H
#define TOKPICK_TESTS_REFERENCE_H

#include "scenario.h"

/* reference_edits.c: the row after mask and edits. */
void reference_edit(const scenario *step, float *logits);

typedef struct ranked_token {
    double logit;
    int32_t id;
} ranked_token;

/* reference_filters.c: sorts the tokens that are not -inf, and returns their number. */
size_t reference_rank(const float *logits, size_t length, ranked_token *ranking);

typedef struct rank_range {
    size_t begin, end;
} rank_range;

typedef struct reference_set {
    rank_range surely, at_most; /* they differ by the tokens within rounding of a line */
    double temperature;
    double tolerance; /* of a probability, relative */
    bool open;        /* a stage saw a set that rounding had left in doubt */
} reference_set;

/* Logits of +inf in `ranking` become 0. */
reference_set reference_filter(const scenario *step, ranked_token *ranking, size_t count);

/* reference_noise.c: the draw's noise, from docs/sampling.md. */
enum { FOR_DRAW, FOR_ACCEPTANCE, FOR_RECOVERY, FOR_XTC };

uint64_t reference_threefry(uint64_t key, uint64_t counter);
uint64_t reference_next_position(uint64_t position, int32_t id);
uint64_t reference_position(const int32_t *text, size_t length);
double reference_coin(uint64_t seed, uint64_t position, int purpose);
double reference_time(uint64_t seed, uint64_t position, int purpose, int32_t id);

#endif
