/* One row of a batch: its token, and all that is reported about it. */
#ifndef TOKPICK_SAMPLER_API_BATCH_ROW_H
#define TOKPICK_SAMPLER_API_BATCH_ROW_H

#include "sampler/draw/draft.h"
#include "sampler/sequence/sampler.h"

typedef struct tp_batch_row {
    const tokpick_row *row;
    size_t index;             /* in the outputs, and in the draft */
    tokpick_sampler *sampler; /* that the step is of; or NULL */
    tp_step step;
    int32_t given;              /* or TOKPICK_DRAW */
    const tokpick_draft *draft; /* NULL if the row has no drafted token */
} tp_batch_row;

/* Gives row `index` the outputs of one without a token. */
TP_INTERNAL void tp_clear_outputs(const tokpick_outputs *outputs, size_t index);

/* Writes the row's outputs over those, and accepts nothing. *goes_on says whether its token is the
 * drafted one, and no end token. */
TP_INTERNAL tokpick_status tp_run_batch_row(tokpick_workspace *ws, const tp_batch_row *job,
                                            const tokpick_outputs *outputs, bool *goes_on);

#endif
