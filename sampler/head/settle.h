/* Making exact the top of a set whose row is a head's. */
#ifndef TOKPICK_SAMPLER_HEAD_SETTLE_H
#define TOKPICK_SAMPLER_HEAD_SETTLE_H

#include "sampler/candidates.h"
#include "sampler/head/head.h"

#if defined(TOKPICK_HEAD)

/* Lists the exact tokens, as if the row had no others; of those only the ones in `among`, unless it
 * is NULL. The set's cut is whole. */
TP_INTERNAL void tp_list_exact(tp_candidates *set, const uint32_t *among);

/* The logit of the `rank`-th best exact token, or -FLT_MAX if fewer are. The row's own is no lower.
 * It lists them. */
TP_INTERNAL float tp_exact_logit_at_rank(tp_candidates *set, size_t rank);

/* Computes logits until the best `rank` tokens are exact, or all that reach `floor` are. It leaves
 * the set as tp_find_top does. False if the whole row is needed. */
TP_INTERNAL bool tp_settle_best(tp_candidates *set, size_t rank, float floor);

#else
#define tp_list_exact(set, among) (void)0
#define tp_exact_logit_at_rank(set, rank) (-FLT_MAX)
#define tp_settle_best(set, rank, floor) false
#endif

#endif
