/* The draw as docs/sampling.md defines it: every kept token is scored in double, and none is
 * pruned. All draws here are at position 0, where tokpick_filter tells the kept set. */
#ifndef TOKPICK_TESTS_BOUNDS_ORACLE_H
#define TOKPICK_TESTS_BOUNDS_ORACLE_H

#include "mask_grammar.h"
#include "shorthand.h"

/* A row with no edits but bans, and its tokens' scores under one seed and temperature. */
typedef struct scored_row {
    tokpick_row row;
    float *logits, *probs;
    double *scores;
    mask_grammar *grammar; /* if set, the draw gets this in place of the row's mask */
} scored_row;

/* Room for the longest row, in the test's scratch memory. */
scored_row scored_row_create(void);

/* Makes the row `length` tokens of one logit, with no mask. */
void scored_row_fill(scored_row *self, size_t length, float logit);

/* Call this again whenever the logits, the seed or the temperature change. */
void scored_row_score(scored_row *self, const tokpick_params *params);

/* Returns tokpick_sample's token, having checked that no kept token has a higher score.
 * Leaves the distribution in `probs`. */
int32_t checked_draw(tokpick_workspace *ws, scored_row *self, const tokpick_params *params);

#endif
