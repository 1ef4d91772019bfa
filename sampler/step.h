/* One step, from a row to its candidates or to its token. */
#ifndef TOKPICK_SAMPLER_STEP_H
#define TOKPICK_SAMPLER_STEP_H

#include "sampler/candidates.h"
#include "sampler/inputs.h"

/* Scans, edits and filters a checked row. With a `token`, it also draws one, and may then skip
 * filters that cannot change it: `set` is left exact only if a steering stage is on. */
TP_INTERNAL tokpick_status tp_run_step(tp_candidates *set, tokpick_workspace *ws,
                                       const tokpick_row *row, const tp_step *step, int32_t *token);

#endif
