/* The tokens that are still in the running, and all that a stage may do with them.
 *
 * Whatever the filters, the candidates are one range of the row's ranking, so a filter only moves
 * an end of it. They are copied into a list when that pays, and otherwise read in the row,
 * where the block maxima tell which blocks to skip.
 *
 * A step has one set, which owns the workspace's list and is never copied. To try some filters out,
 * save the set's cut and restore it. Any function that takes the set without `const` may refill the
 * list, but only those under "Narrowing" change who is a candidate. */
#ifndef TOKPICK_SAMPLER_CANDIDATES_H
#define TOKPICK_SAMPLER_CANDIDATES_H

#include "sampler/lazy/source.h"
#include "sampler/numerics.h"
#include "sampler/workspace.h"

/* How much the block maxima say. Skipping a block takes only a bound. */
typedef enum tp_maxima {
    TP_MAXIMA_EXACT,  /* each is the logit of one of its block's tokens */
    TP_MAXIMA_BOUNDS, /* no token is above its block's, but the best may since have been lowered */
    TP_MAXIMA_UNCHECKED /* a NaN may have spoilt them, until tp_find_top has looked */
} tp_maxima;

/* All that the filters so far have done: the range of the ranking that is left, and its
 * temperature. */
typedef struct tp_cut {
    tp_rank_key first, last; /* ends included; `first` is always a token, the top candidate */
    bool lost_top;           /* the row has tokens above `first` */
    double temperature;
} tp_cut;

typedef enum tp_listing {
    TP_UNLISTED,
    TP_LISTED,   /* the list holds the candidates with a logit of at least `list_threshold` */
    TP_LIST_ONLY /* it holds them all, and the row is not read: see tp_replace_logits */
} tp_listing;

typedef struct tp_candidates {
    tokpick_workspace *ws;
    const tp_kernels *kernels;

    size_t vocab;  /* the row's length */
    tp_source row; /* cut short where its mask ends */
    double shift;  /* what was subtracted from its logits */
    size_t block_count;
    tp_maxima maxima;
    tp_lazy_source *bounds; /* of a row of bounds, for an edit to settle its token; or NULL */
    bool forced;            /* the candidates are the row's logits of +inf, which are listed as 0 */

    tp_cut cut;

    tp_listing listing;
    tp_list list;
    float list_threshold;

    /* What adaptive-p found before it replaced the logits. The mass is 0 if it has not run. */
    tp_cut unadapted;
    double unadapted_mass;
} tp_candidates;

/* For whatever lowers some of the row's logits after the scan. */
TP_INLINE void tp_loosen_maxima(tp_candidates *set) {
    if (set->maxima == TP_MAXIMA_EXACT)
        set->maxima = TP_MAXIMA_BOUNDS;
}

TP_INLINE bool tp_ranks_above(tp_rank_key a, tp_rank_key b) {
    return a.logit > b.logit || (a.logit == b.logit && a.id < b.id);
}

/* The cutoff after every token with a logit of at least `threshold`. */
TP_INLINE tp_rank_key tp_cutoff_at_logit(float threshold) {
    tp_rank_key cutoff = {threshold, TP_LAST_ID};
    return cutoff;
}

TP_INLINE tp_weighting tp_weighting_of(const tp_candidates *set) {
    return tp_weighting_at(set->cut.first.logit, set->cut.temperature);
}

/* The natural log of a candidate's weight, which is 1 for the top one. */
TP_INLINE double tp_log_weight(const tp_candidates *set, float logit) {
    return ((double)logit - set->cut.first.logit) / set->cut.temperature;
}

/* Whether a token is not below the candidates. */
TP_INLINE bool tp_reaches_last(const tp_candidates *set, tp_rank_key token) {
    return !tp_ranks_above(set->cut.last, token);
}

TP_INLINE bool tp_is_listed(const tp_candidates *set) {
    return set->listing != TP_UNLISTED && set->list_threshold <= set->cut.last.logit;
}

/* Whether a threshold on the row's logits is all that it takes to tell the candidates. */
TP_INLINE bool tp_is_threshold_alone(const tp_candidates *set) {
    return !set->cut.lost_top && set->cut.last.id == TP_LAST_ID;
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
    return fabs(set->cut.first.logit + set->shift) < 1000 ? (float)(-9984 - set->shift) : -INFINITY;
}

TP_INLINE void tp_fill(float *values, size_t from, size_t to, float value) {
    for (size_t i = from; i < to; i++)
        values[i] = value;
}

/* A caller's count of 0 or more, as a size. */
TP_INLINE size_t tp_at_most_vocab(const tp_candidates *set, int64_t count) {
    return (uint64_t)count < set->vocab ? (size_t)count : set->vocab;
}

/* ---- Listing ---- */

/* The blocks of the row that reach `threshold`; valid until the next call. */
TP_INTERNAL tp_view tp_blocks_reaching(const tp_candidates *set, float threshold);

/* The same, less those whose best would tie with the last candidate and rank below it. */
TP_INTERNAL tp_view tp_live_blocks(const tp_candidates *set, float threshold);

/* Lists at least the candidates that reach `threshold`, and returns the list's length. */
TP_INTERNAL size_t tp_list_down_to(tp_candidates *set, float threshold);

/* The same for a caller that has the blocks reaching it. */
TP_INTERNAL size_t tp_list_view(tp_candidates *set, const tp_view *view, float threshold);

TP_INLINE size_t tp_list_all(tp_candidates *set) { return tp_list_down_to(set, -FLT_MAX); }

/* The candidates in each block of `view` that reach its own threshold, in the list's memory. The
 * set is then unlisted. */
TP_INTERNAL tp_list tp_gather(tp_candidates *set, const tp_view *view, const float *thresholds);

/* How many candidates have a logit of at least `threshold`. */
TP_INTERNAL size_t tp_count_reaching(tp_candidates *set, float threshold);

/* A token's logit in the edited row; and as a candidate, or -inf if it is none. */
TP_INTERNAL float tp_row_logit(const tp_candidates *set, int32_t id);
TP_INTERNAL float tp_logit_of(const tp_candidates *set, int32_t id);

/* ---- Narrowing ---- */

/* Drops what ranks below `last`, but never the top candidate. */
TP_INTERNAL void tp_narrow(tp_candidates *set, tp_rank_key last);
/* The same, but leaves at least `min_keep` candidates. */
TP_INTERNAL void tp_narrow_sparing(tp_candidates *set, tp_rank_key last, int64_t min_keep);
/* Drops what ranks above `first`, which is a candidate. */
TP_INTERNAL void tp_drop_above(tp_candidates *set, tp_rank_key first);

/* Makes every token from `top` down a candidate, at temperature 1. */
TP_INLINE tp_cut tp_cut_from(tp_rank_key top) {
    tp_cut cut = {top, tp_cutoff_at_logit(-FLT_MAX), false, 1};
    return cut;
}

/* For whatever changes the row's logits, or the list, behind the set's back. */
TP_INLINE void tp_drop_list(tp_candidates *set) { set->listing = TP_UNLISTED; }

/* Undoes the filters that have run since `cut` was the set's. Its logits are still the row's. */
TP_INLINE void tp_restore_cut(tp_candidates *set, tp_cut cut) {
    set->cut = cut;
    tp_drop_list(set);
}

/* For a caller that has made its own list of the candidates and their logits, of which `top` is the
 * best. The row is not read again. */
TP_INLINE void tp_replace_logits(tp_candidates *set, tp_rank_key top) {
    set->cut = tp_cut_from(top);
    set->listing = TP_LIST_ONLY;
    set->list_threshold = -FLT_MAX;
}

/* ---- Reductions: sums over the candidates, at their temperature ---- */

/* The total weight: 1 or more. */
TP_INTERNAL double tp_mass(tp_candidates *set);
/* A cheap lower bound on the mass of a whole row whose maxima are exact. */
TP_INTERNAL double tp_least_mass(const tp_candidates *set);
/* The same within TP_FAST_MASS_ERROR, in under half the time if the candidates are a whole row. */
TP_INTERNAL double tp_fast_mass(tp_candidates *set);

typedef struct tp_spread {
    double mass, mean_surprisal; /* the mean of -ln weight; add ln mass for the entropy */
} tp_spread;

TP_INTERNAL tp_spread tp_spread_of(tp_candidates *set);

/* The same over the blocks, and with the weights, that tp_fast_mass takes. */
TP_INTERNAL tp_spread tp_fast_spread_of(tp_candidates *set);

/* The cutoff after every candidate with a weight of at least e^log_weight, within the tolerance. */
TP_INTERNAL tp_rank_key tp_cutoff_at_weight(const tp_candidates *set, double log_weight);
/* The same for a probability of at least share * e^-surprisal. */
TP_INTERNAL tp_rank_key tp_cutoff_at_probability(tp_candidates *set, double share,
                                                 double surprisal);

/* A logit below which the candidates cannot weigh `amount` together, however many they are. */
TP_INTERNAL float tp_light_threshold(const tp_candidates *set, double amount);

/* ---- Cutoffs by partial selection ---- */

/* Finds value number `rank`, from 1 and from the top, in a padded array. */
TP_INTERNAL tp_selection tp_select_by_count(const tp_candidates *set, const float *values,
                                            size_t count, size_t rank);

/* The cutoff of candidate number `rank`, from 1; at or after the last if there are fewer. */
TP_INTERNAL tp_rank_key tp_cutoff_at_rank(tp_candidates *set, size_t rank);
/* The cutoff at which the total from the top reaches `share` of the mass, within the tolerance. */
TP_INTERNAL tp_rank_key tp_cutoff_at_share(tp_candidates *set, double share);

#endif
