/* One beam's best next tokens, after the bans and the repetition penalty of a search. */
#ifndef TOKPICK_DECODE_BEAM_EDITS_H
#define TOKPICK_DECODE_BEAM_EDITS_H

#include "sampler/history/history.h"

/* Up to `capacity` tokens, best first. */
typedef struct tp_beam_row {
    size_t capacity, count;
    int32_t *tokens;
    float *logprobs;
} tp_beam_row;

/* A zeroed one, or one whose building failed, may be freed. */
typedef struct tp_beam_edits {
    tokpick_beam_params params; /* with its own arrays */
    tp_trie end_tokens;
    int32_t *output; /* follows params.prompt; the caller writes a beam's tokens here */

    /* Scratch, for each token of prompt and output, and for each token that is edited. */
    tp_repeat *repeats;
    int32_t *ids;
    uint8_t *legal;
    double *values;
} tp_beam_edits;

/* Checks the edits and the end tokens of `params`, and copies all of it. */
TP_INTERNAL tokpick_status tp_beam_edits_build(tp_beam_edits *edits,
                                               const tokpick_beam_params *params);
TP_INTERNAL void tp_beam_edits_free(tp_beam_edits *edits);

/* False if a beam of `length` tokens goes on with the plain logprobs of its row, behind its mask.
 * Here and below, `row` has been checked. */
TP_INTERNAL bool tp_beam_is_edited(const tp_beam_edits *edits, const tokpick_row *row,
                                   size_t length);

/* The best tokens after `length` of edits->output. There may be none. */
TP_INTERNAL tokpick_status tp_rank_edited_row(tp_beam_edits *edits, tokpick_workspace *ws,
                                              const tokpick_row *row, size_t length,
                                              tp_beam_row *best);

#endif
