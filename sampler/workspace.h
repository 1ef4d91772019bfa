/* One thread's scratch memory. Every array has room for padding, and nothing outlives a call. */
#ifndef TOKPICK_SAMPLER_WORKSPACE_H
#define TOKPICK_SAMPLER_WORKSPACE_H

#include "dispatch/cpu.h"

struct tokpick_workspace {
    const char *cause;
    tp_kernels kernels[1]; /* a copy, since the table itself is on another page */
    tokpick_isa isa;
    size_t max_vocab;
    void *allocation; /* NULL in the caller's memory */

    /* An item for each token. */
    float *logits; /* with `ids`, the candidates' list */
    int32_t *ids;
    float *overlay; /* the logits that edits have replaced, where `overlaid` is set */
    float *scratch; /* of the running function: any call that takes the candidates may spoil it */

    /* Likewise, but in the memory of those four, at a time when it is idle. Edits come before there
     * is a list, and the final sort after the row's last reading. */
    double *bias_sums;         /* in the list's */
    uint32_t *longest_repeats; /* in the list's */
    float *sorted_logits;      /* in scratch */
    int32_t *sorted_ids;       /* in the overlay's */

    /* A bit for each token. */
    uint32_t *overlaid;
    uint32_t *allowed;         /* the row's mask, less what allowed_ids or a beam leaves out */
    uint32_t *checked, *legal; /* a grammar's verdicts; a token counts as legal until checked */

    /* An item for each block. */
    float *block_maxima;
    float *live_maxima; /* with `live_blocks`, those of the latest tp_blocks_reaching */
    int32_t *live_blocks;
    float *live_bounds;       /* on their scores in the draw */
    float *chosen_thresholds; /* with `chosen_blocks`, those that a round of the draw opens */
    int32_t *chosen_blocks;

    tp_edits edits; /* what the step's row points to, if it has any */
};

#endif
