/* Where the end of the history occurred before, for DRY and the ban on repeated n-grams. */
#ifndef TOKPICK_SAMPLER_REPEATS_H
#define TOKPICK_SAMPLER_REPEATS_H

#include "sampler/step.h"

/* Searches the latest `span` tokens in linear time. For each `back` from 1 to `span`,
 * history->matches[back] says how many tokens before the one `back` from the end are the same as
 * the history's last ones. Returns the largest. */
TP_INTERNAL size_t tp_match_history(tp_history *history, size_t span);

/* Sets history->dry_repeats[id] to the longest repeat that each token would extend, if DRY
 * penalises it, and lists those tokens in history->matches. Returns how many they are. */
TP_INTERNAL size_t tp_find_dry_repeats(const tp_step *step);

/* Finite, and 0 or more. */
TP_INTERNAL double tp_dry_penalty(const tokpick_params *params, uint32_t repeat);

#endif
