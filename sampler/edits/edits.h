/* What happens to single logits before the filters. */
#ifndef TOKPICK_SAMPLER_EDITS_EDITS_H
#define TOKPICK_SAMPLER_EDITS_EDITS_H

#include "sampler/edits/overlay.h"
#include "sampler/inputs.h"

/* edits.c: bias and penalties, then the bans. The set is scanned, and has no top yet. */
TP_INTERNAL tokpick_status tp_apply_edits(tp_candidates *set, const tp_step *step);

/* bans.c: infinite biases, the minimum length, repeated n-grams and bad words. */
TP_INTERNAL bool tp_has_bans(const tp_step *step);
TP_INTERNAL void tp_apply_bans(tp_overlay *overlay, const tp_step *step);

#endif
