/* The state of a beam search. */
#ifndef TOKPICK_DECODE_BEAMS_H
#define TOKPICK_DECODE_BEAMS_H

#include "decode/beam_edits.h"

/* A sequence's last token, and the beam that it continues. */
typedef struct beam_link {
    int32_t parent, token;
} beam_link;

typedef struct beam_continuation {
    double sum; /* of logprobs */
    beam_link link;
    bool ends;
} beam_continuation;

typedef struct beam_result {
    double score;
    beam_link link;
    size_t length;
} beam_result;

struct tokpick_beams {
    const char *cause;
    tp_beam_edits edits; /* with all the parameters */

    size_t length, live, finished;
    double *sums;         /* of the live beams, best first */
    beam_link *links;     /* `width` for each step so far; 0 where there was no beam */
    beam_result *results; /* best first */

    /* A step's scratch. The row's capacity is such that `width` of its tokens go on. */
    tp_beam_row row;
    size_t ranked_count;
    beam_continuation *ranked, *merged; /* room for `width` that end and `width` that do not */
};

#endif
