/* Drawing under a deferred top-p. A filter that keeps the winner does not change it, so race first,
 * and ask only whether the winner is in the nucleus. Rough sums answer that, unless it is close. */
#include "sampler/race.h"

/* Each miss leaves a smaller race, but past this many the exact nucleus is the safer cost. */
#define TP_MAX_MISSES 6

/* Covers the rounding of two estimates, the tokens that they skip, and TP_AS_TYPED. */
#define TP_ESTIMATE_SLACK 4e-4

typedef enum nucleus_verdict { TP_INSIDE, TP_OUTSIDE, TP_TOO_CLOSE } nucleus_verdict;

typedef struct nucleus_judge {
    tp_candidates *set;
    tp_weighting weighting;
    double total; /* an estimate; 0 until it is needed */
} nucleus_judge;

static double estimate_view(const nucleus_judge *judge, const tp_view *view, float floor) {
    tp_weighting weighting = judge->weighting;
    weighting.floor = tp_max_float(weighting.floor, floor);
    return judge->set->kernels->estimate_mass(view, weighting);
}

/* Blocks `from` to `to` - 1 of a view. */
static double estimate_part(const nucleus_judge *judge, tp_view view, size_t from, size_t to,
                            float floor) {
    view.blocks += from;
    view.block_count = to - from;
    return from < to ? estimate_view(judge, &view, floor) : 0;
}

/* What the block maxima below `logit` weigh: a part of all that is below it. */
static double estimate_maxima_below(const nucleus_judge *judge, float logit) {
    tp_view maxima = tp_view_of_maxima(judge->set);
    return estimate_view(judge, &maxima, judge->set->deferred.floor) -
           estimate_view(judge, &maxima, logit);
}

/* Skips tokens that cannot add up to e^-10 of the top one. */
static double estimate_total(const nucleus_judge *judge) {
    const tp_candidates *set = judge->set;
    double reach = set->deferred.temperature * (10 + log((double)set->row.length));
    float floor = tp_max_float(set->deferred.floor, tp_floor_from(set->window.first.logit - reach));
    tp_view view = tp_blocks_reaching(set, floor);
    return estimate_view(judge, &view, floor);
}

/* A token is inside if (1 - p) * the mass above it is less than p * the rest. `from_own` estimates
 * a mass that holds the token and all above it, and `below` some or all of what remains. */
static bool is_surely_inside(double p, double own, double from_own, double below) {
    double above = from_own * (1 + TP_ESTIMATE_SLACK) - own;
    double rest = own + below / TP_ESTIMATE_EXCESS - TP_ESTIMATE_SLACK * (from_own + below);
    return (1 - p) * above < p * rest;
}

static bool is_surely_outside(double p, double higher, double total) {
    double above = higher / TP_ESTIMATE_EXCESS * (1 - TP_ESTIMATE_SLACK);
    double rest = total - higher + TP_ESTIMATE_SLACK * total;
    return (1 - p) * above > p * rest;
}

static nucleus_verdict judge_winner(nucleus_judge *judge, tp_place winner) {
    const tp_candidates *set = judge->set;
    if (winner.id == set->window.first.id)
        return TP_INSIDE;
    /* Its ties rank above it in earlier blocks and below it in later ones. */
    tp_view view = tp_blocks_reaching(set, winner.logit);
    size_t home = 0;
    while (view.blocks[home] < winner.id / TP_BLOCK)
        home++;
    float next = tp_float_above(winner.logit);
    double elsewhere = estimate_part(judge, view, 0, home, winner.logit) +
                       estimate_part(judge, view, home + 1, view.block_count, next);
    double from_own = elsewhere + estimate_part(judge, view, home, home + 1, winner.logit);
    double higher = elsewhere + estimate_part(judge, view, home, home + 1, next);

    double p = set->deferred.top_p;
    double own = exp(((double)winner.logit - set->window.first.logit) / set->deferred.temperature);
    if (judge->total == 0) {
        if (is_surely_inside(p, own, from_own, estimate_maxima_below(judge, winner.logit)))
            return TP_INSIDE;
        judge->total = estimate_total(judge);
    }
    if (is_surely_inside(p, own, from_own, judge->total - from_own))
        return TP_INSIDE;

    return is_surely_outside(p, higher, judge->total) ? TP_OUTSIDE : TP_TOO_CLOSE;
}

static tp_place place_above(tp_place token) {
    tp_place before = {token.logit, token.id - 1};
    return token.id > 0 ? before : tp_place_at_floor(tp_float_above(token.logit));
}

tp_place tp_draw(tp_candidates *set, tp_noise noise) {
    if (set->deferred.pending) {
        nucleus_judge judge = {
            set, tp_weighting_at(set->window.first.logit, set->deferred.temperature), 0};
        for (int misses = 0; misses < TP_MAX_MISSES; misses++) {
            tp_place winner = tp_race(set, noise, NULL);
            nucleus_verdict verdict = judge_winner(&judge, winner);
            if (verdict == TP_INSIDE)
                return winner;
            if (verdict == TP_TOO_CLOSE)
                break;
            tp_narrow(set, place_above(winner));
        }
        tp_settle(set);
    }
    return tp_race(set, noise, NULL);
}
