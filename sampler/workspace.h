/* One thread's scratch memory. Every array has room for padding. */
#ifndef TOKPICK_SAMPLER_WORKSPACE_H
#define TOKPICK_SAMPLER_WORKSPACE_H

#include "dispatch/isa.h"

struct tokpick_workspace {
    const tp_kernels *kernels;
    tokpick_isa isa;
    size_t max_vocab;
    void *allocation; /* NULL in the caller's memory */

    /* An item for each token. `ids` follows `logits`, so that the two can hold a double each. */
    float *logits;
    int32_t *ids;
    float *scratch;
    tp_cell *edits;
    uint32_t *edited; /* a bit each */

    /* An item for each block. */
    float *block_maxima;
    float *live_maxima, *live_hopes, *chosen_floors;
    int32_t *live_blocks, *chosen_blocks;
};

#endif
