/* The tokens that are still in the running, and all that a stage may do with them.
 *
 * Whatever the filters, the candidates are one range of the row's ranking, so a filter only moves
 * an end of it. They are copied into a list when that pays, and otherwise read in the row,
 * where the block maxima tell which blocks to skip.
 *
 * Only the three narrowing functions change who is a candidate. Any other that takes the set
 * without `const` may refill the list, which is a cache. */
#ifndef TOKPICK_SAMPLER_CANDIDATES_H
#define TOKPICK_SAMPLER_CANDIDATES_H

#include "sampler/numerics.h"
#include "sampler/workspace.h"

typedef struct tp_candidates {
    tokpick_workspace *ws;
    const tp_kernels *kernels;
    size_t vocab;  /* the row's length */
    tp_source row; /* cut short where its mask ends */
    double shift;  /* what was subtracted from its logits */
    size_t block_count;
    bool may_hold_nan;
    bool edited; /* and so the block maxima are only upper bounds */

    tp_rank_range range; /* `first` is always a token: the top candidate */
    bool lost_top;       /* the row has tokens above `first` */
    double temperature;

    /* If `has_list`, the candidates with a logit of at least `list_threshold`. */
    tp_list list;
    bool has_list;
    float list_threshold;
    /* The list alone describes the candidates, with logits that are not the row's. Either they are
     * `forced`, being +inf in the row and 0 in the list, or adaptive-p has replaced them. */
    bool list_only, forced;
    struct {
        double temperature, mass; /* a mass of 0 if adaptive-p has not run */
        float top;
    } replaced;
} tp_candidates;

TP_INLINE bool tp_ranks_above(tp_rank_key a, tp_rank_key b) {
    return a.logit > b.logit || (a.logit == b.logit && a.id < b.id);
}

/* The cutoff after every token with a logit of at least `threshold`. */
TP_INLINE tp_rank_key tp_cutoff_at_logit(float threshold) {
    tp_rank_key cutoff = {threshold, TP_LAST_ID};
    return cutoff;
}

TP_INLINE tp_weighting tp_weighting_of(const tp_candidates *set) {
    return tp_weighting_at(set->range.first.logit, set->temperature);
}

/* The natural log of a candidate's weight, which is 1 for the top one. */
TP_INLINE double tp_log_weight(const tp_candidates *set, float logit) {
    return ((double)logit - set->range.first.logit) / set->temperature;
}

TP_INLINE bool tp_is_listed(const tp_candidates *set) {
    return set->has_list && set->list_threshold <= set->range.last.logit;
}

/* Whether a threshold on the row's logits is all that it takes to tell the candidates. */
TP_INLINE bool tp_is_threshold_alone(const tp_candidates *set) {
    return !set->lost_top && set->range.last.id == TP_LAST_ID;
}

/* The block maxima, as if they were a row. */
TP_INLINE tp_view tp_view_of_maxima(const tp_candidates *set) {
    tp_view view = {tp_padded_source(set->ws->block_maxima, set->block_count), NULL,
                    tp_block_count(set->block_count)};
    return view;
}

/* Engines also mask with -1e4 (-9984 in bf16), -65504, -1e9 or -FLT_MAX. Such logits have no
 * weight, and must not count in statistics either. This is the highest that is taken for a mask, in
 * a row whose top is of an ordinary size. */
TP_INLINE float tp_highest_masked(const tp_candidates *set) {
    return fabs(set->range.first.logit + set->shift) < 1000 ? (float)(-9984 - set->shift)
                                                            : -INFINITY;
}

TP_INLINE void tp_fill(float *values, size_t from, size_t to, float value) {
    for (size_t i = from; i < to; i++)
        values[i] = value;
}

/* A caller's count of 0 or more, as a size. */
TP_INLINE size_t tp_at_most_vocab(const tp_candidates *set, int64_t count) {
    return (uint64_t)count < set->vocab ? (size_t)count : set->vocab;
}

/* ---- Listing and narrowing ---- */

/* The blocks of the row that reach `threshold`; valid until the next call. */
TP_INTERNAL tp_view tp_blocks_reaching(const tp_candidates *set, float threshold);

/* Lists at least the candidates that reach `threshold`, and returns the list's length. */
TP_INTERNAL size_t tp_list_down_to(tp_candidates *set, float threshold);

/* The same for a caller that has the blocks reaching it. */
TP_INTERNAL size_t tp_list_view(tp_candidates *set, const tp_view *view, float threshold);

TP_INLINE size_t tp_list_all(tp_candidates *set) { return tp_list_down_to(set, -FLT_MAX); }

/* Drops what ranks below `last`, but never the top candidate. */
TP_INTERNAL void tp_narrow(tp_candidates *set, tp_rank_key last);
/* The same, but leaves at least `min_keep` candidates. */
TP_INTERNAL void tp_narrow_sparing(tp_candidates *set, tp_rank_key last, int64_t min_keep);
/* Drops what ranks above `first`, which is a candidate. */
TP_INTERNAL void tp_drop_above(tp_candidates *set, tp_rank_key first);

/* How many candidates have a logit of at least `threshold`. */
TP_INTERNAL size_t tp_count_reaching(tp_candidates *set, float threshold);

/* A token's logit in the edited row; and as a candidate, or -inf if it is none. */
TP_INTERNAL float tp_row_logit(const tp_candidates *set, int32_t id);
TP_INTERNAL float tp_logit_of(const tp_candidates *set, int32_t id);

/* ---- Reductions: sums over the candidates, at their temperature ---- */

/* The total weight: 1 or more. */
TP_INTERNAL double tp_mass(tp_candidates *set);
/* A cheap lower bound on the mass of a row that is neither edited nor narrowed. */
TP_INTERNAL double tp_least_mass(const tp_candidates *set);
/* The same within TP_FAST_MASS_ERROR, in under half the time if the candidates are a whole row. */
TP_INTERNAL double tp_fast_mass(tp_candidates *set);

typedef struct tp_spread {
    double mass, mean_surprisal; /* the mean of -ln weight; add ln mass for the entropy */
} tp_spread;

TP_INTERNAL tp_spread tp_spread_of(tp_candidates *set);

/* The cutoff after every candidate with a weight of at least e^log_weight, within the tolerance. */
TP_INTERNAL tp_rank_key tp_cutoff_at_weight(const tp_candidates *set, double log_weight);
/* The same for a probability of at least share * e^-surprisal. */
TP_INTERNAL tp_rank_key tp_cutoff_at_probability(tp_candidates *set, double share,
                                                 double surprisal);

/* A logit below which the candidates cannot weigh `amount` together, however many they are. */
TP_INTERNAL float tp_light_threshold(const tp_candidates *set, double amount);

/* ---- Cutoffs by partial selection ---- */

/* The cutoff of candidate number `rank`, from 1; at or after the last if there are fewer. */
TP_INTERNAL tp_rank_key tp_cutoff_at_rank(tp_candidates *set, size_t rank);
/* The cutoff at which the total from the top reaches `share` of the mass, within the tolerance. */
TP_INTERNAL tp_rank_key tp_cutoff_at_share(tp_candidates *set, double share);

#endif
