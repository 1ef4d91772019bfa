/* Drawing under a pending top-p. A filter that keeps the winner does not change it, so draw first,
 * and ask only whether the winner is in the nucleus. Approximate sums answer that, unless it is
 * close. */
#include "sampler/draw/gumbel.h"

/* Each miss leaves fewer candidates, but past this many the exact nucleus is the safer cost. */
#define TP_MAX_MISSES 6

/* Covers the rounding of two approximate masses, the tokens that they skip, and the boundary
 * tolerance. */
#define TP_APPROXIMATION_SLACK 4e-4

typedef enum nucleus_verdict { TP_INSIDE, TP_OUTSIDE, TP_TOO_CLOSE } nucleus_verdict;

typedef struct nucleus_judge {
    const tp_candidates *set; /* as top-p would see it */
    double top_p;
    tp_weighting weighting;
    double total; /* approximate; 0 until it is needed */
} nucleus_judge;

static double approximate_view(const nucleus_judge *judge, const tp_view *view, float threshold) {
    tp_weighting weighting = judge->weighting;
    weighting.threshold = tp_max_float(weighting.threshold, threshold);
    return judge->set->kernels->approximate_mass(view, weighting);
}

/* Blocks `from` to `to` - 1 of a view. */
static double approximate_part(const nucleus_judge *judge, tp_view view, size_t from, size_t to,
                               float threshold) {
    view.blocks += from;
    view.block_count = to - from;
    return from < to ? approximate_view(judge, &view, threshold) : 0;
}

/* What the block maxima below `logit` weigh: a part of all that is below it. */
static double approximate_maxima_below(const nucleus_judge *judge, float logit) {
    if (judge->set->edited) /* then they are only upper bounds */
        return 0;
    tp_view maxima = tp_view_of_maxima(judge->set);
    return approximate_view(judge, &maxima, judge->set->range.last.logit) -
           approximate_view(judge, &maxima, logit);
}

/* Skips tokens that cannot add up to e^-10 of the top one. */
static double approximate_total(const nucleus_judge *judge) {
    const tp_candidates *set = judge->set;
    double reach = set->temperature * (10 + log((double)set->row.length));
    float threshold =
        tp_max_float(set->range.last.logit, tp_threshold_from(set->range.first.logit - reach));
    tp_view view = tp_blocks_reaching(set, threshold);
    return approximate_view(judge, &view, threshold);
}

/* A token is inside if (1 - p) * the mass above it is less than p * the rest. `from_own`
 * approximates a mass that holds the token and all above it, and `below` some or all of what
 * remains. */
static bool is_surely_inside(double p, double own, double from_own, double below) {
    double above = from_own * (1 + TP_APPROXIMATION_SLACK) - own;
    double rest =
        own + below / TP_APPROXIMATION_EXCESS - TP_APPROXIMATION_SLACK * (from_own + below);
    return (1 - p) * above < p * rest;
}

static bool is_surely_outside(double p, double higher, double total) {
    double above = higher / TP_APPROXIMATION_EXCESS * (1 - TP_APPROXIMATION_SLACK);
    double rest = total - higher + TP_APPROXIMATION_SLACK * total;
    return (1 - p) * above > p * rest;
}

static nucleus_verdict judge_winner(nucleus_judge *judge, tp_rank_key winner) {
    const tp_candidates *set = judge->set;
    if (winner.id == set->range.first.id)
        return TP_INSIDE;
    /* Its ties rank above it in earlier blocks and below it in later ones. */
    tp_view view = tp_blocks_reaching(set, winner.logit);
    size_t home = 0;
    while (view.blocks[home] < winner.id / TP_BLOCK)
        home++;
    float next = tp_float_above(winner.logit);
    double elsewhere = approximate_part(judge, view, 0, home, winner.logit) +
                       approximate_part(judge, view, home + 1, view.block_count, next);
    double from_own = elsewhere + approximate_part(judge, view, home, home + 1, winner.logit);
    double higher = elsewhere + approximate_part(judge, view, home, home + 1, next);

    double p = judge->top_p;
    double own = exp(((double)winner.logit - set->range.first.logit) / set->temperature);
    if (judge->total == 0) {
        if (is_surely_inside(p, own, from_own, approximate_maxima_below(judge, winner.logit)))
            return TP_INSIDE;
        judge->total = approximate_total(judge);
    }
    if (is_surely_inside(p, own, from_own, judge->total - from_own))
        return TP_INSIDE;

    return is_surely_outside(p, higher, judge->total) ? TP_OUTSIDE : TP_TOO_CLOSE;
}

static tp_rank_key key_above(tp_rank_key token) {
    tp_rank_key before = {token.logit, token.id - 1};
    return token.id > 0 ? before : tp_cutoff_at_logit(tp_float_above(token.logit));
}

int32_t tp_draw_in_nucleus(tp_candidates *set, const tp_candidates *before, double top_p,
                           tp_noise noise) {
    TP_ASSERT(!before->has_list && tp_is_threshold_alone(before));
    nucleus_judge judge = {before, top_p, tp_weighting_of(before), 0};
    nucleus_verdict verdict = TP_OUTSIDE;
    for (int misses = 0; verdict == TP_OUTSIDE && misses < TP_MAX_MISSES; misses++) {
        tp_rank_key winner = tp_gumbel_max(set, noise, NULL);
        verdict = judge_winner(&judge, winner);
        if (verdict == TP_INSIDE)
            return winner.id;
        tp_narrow(set, key_above(winner));
    }
    return -1;
}
