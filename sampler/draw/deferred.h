/* Filtering and drawing together, so that most filters need never run. */
#ifndef TOKPICK_SAMPLER_DRAW_DEFERRED_H
#define TOKPICK_SAMPLER_DRAW_DEFERRED_H

#include "sampler/stages/stages.h"

/* The token that running `stages` and then drawing gives. Leaves the set exact if the last stage
 * needs that and may not wait. */
TP_INTERNAL int32_t tp_filter_and_draw(tp_candidates *set, const tp_step *step,
                                       const tp_stage *const *stages);

#endif
