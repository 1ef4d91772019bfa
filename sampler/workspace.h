/* One thread's scratch memory. Every array has room for padding, and nothing outlives a call.
 *
 *   array          while editing           while filtering       while drawing or ranking
 *   logits, ids    biases' sums, repeats   the candidates' list  the same, or a round's tokens
 *   scratch        biases' sums            one selection's       score bounds; a sort's spare
 *   overlay        written                 read with the row     a sort's spare, at the very end
 *   block_maxima   raised by edits         tightened, and read   read
 *   live_*         -                       the latest view       the draw's blocks
 *   chosen_*       -                       -                     a round's blocks
 *
 * `scratch` belongs to the function that is running: nothing in it survives a call that takes the
 * candidates. */
#ifndef TOKPICK_SAMPLER_WORKSPACE_H
#define TOKPICK_SAMPLER_WORKSPACE_H

#include "dispatch/cpu.h"

struct tokpick_workspace {
    const char *cause;
    const tp_kernels *kernels;
    tokpick_isa isa;
    size_t max_vocab;
    void *allocation; /* NULL in the caller's memory */

    /* An item for each token. */
    float *logits;
    int32_t *ids;
    float *scratch;
    float *overlay;

    /* A bit for each token. */
    uint32_t *overlaid;
    uint32_t *allowed;       /* the row's mask, less what allowed_ids leaves out */
    uint32_t *asked, *legal; /* a grammar's answers; what it was not asked counts as legal */

    /* An item for each block. */
    float *block_maxima;
    float *live_maxima, *live_bounds, *chosen_thresholds;
    int32_t *live_blocks, *chosen_blocks;

    tp_edits edits; /* what the step's row points to, if it has any */
};

#endif
