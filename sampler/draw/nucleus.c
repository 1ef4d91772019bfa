/* Drawing before top-p has run. A filter that keeps the winner does not change it, so draw first,
 * and ask only whether the winner is in the nucleus. Approximate sums answer that, unless it is
 * close. */
#include "sampler/draw/gumbel.h"

/* Each miss leaves fewer candidates, but past this many the exact nucleus is the safer cost. */
#define TP_MAX_MISSES 6

/* A miss leaves about 1/e of the mass, so the draws that follow the first get about e^5 nearer. A
 * nucleus that is a smaller part of what is left will not be reached. */
#define TP_REACH_OF_MISSES 150

/* Covers the rounding of two approximate masses, the tokens that they skip, and the boundary
 * tolerance. */
#define TP_APPROXIMATION_SLACK 4e-4

/* The tail is weighed this many blocks at a time, until it has put the winner inside. */
#define TP_TAIL_BLOCKS 48

typedef enum nucleus_verdict {
    TP_INSIDE,
    TP_OUTSIDE,
    TP_OUT_OF_REACH,
    TP_TOO_CLOSE
} nucleus_verdict;

typedef struct nucleus_judge {
    const tp_candidates *set;
    tp_cut before; /* the candidates that top-p would see */
    double top_p;
    tp_weighting weighting;
    double total; /* approximate; 0 until the whole tail has been weighed */
} nucleus_judge;

static tp_split_mass approximate(const nucleus_judge *judge, const tp_view *view,
                                 const tp_rank_key *key) {
    return judge->set->kernels->approximate_mass(view, judge->weighting, key);
}

/* A token is inside if (1 - p) * the mass above it is less than p * the rest, which includes its
 * own. Here a part of the rest will do. */
static bool is_surely_inside(double p, double above, double rest) {
    double least_rest = rest / TP_APPROXIMATION_EXCESS - TP_APPROXIMATION_SLACK * (above + rest);
    return (1 - p) * above * (1 + TP_APPROXIMATION_SLACK) < p * least_rest;
}

static bool is_surely_outside(double p, double above, double rest) {
    double least_above = above / TP_APPROXIMATION_EXCESS * (1 - TP_APPROXIMATION_SLACK);
    return (1 - p) * least_above > p * (rest + TP_APPROXIMATION_SLACK * (above + rest));
}

/* The tail is the blocks that lie wholly below `logit`. Their maxima are a part of it. */
static double approximate_tail_maxima(const nucleus_judge *judge, float logit) {
    if (judge->set->maxima != TP_MAXIMA_EXACT)
        return 0;
    tp_view maxima = tp_view_of_maxima(judge->set);
    tp_rank_key key = tp_cutoff_at_logit(logit);
    return approximate(judge, &maxima, &key).rest;
}

/* Skips blocks that cannot add up to e^-10 of the top token. */
static tp_view view_of_tail(const nucleus_judge *judge, float logit) {
    const tp_candidates *set = judge->set;
    double reach = judge->before.temperature * (10 + tp_log((double)set->row.length));
    float lowest = tp_max_float(judge->before.last.logit,
                                tp_threshold_from(judge->before.first.logit - reach));
    tp_rank_range tail = {tp_cutoff_at_logit(logit), tp_cutoff_at_logit(lowest)};
    tp_view view = tp_blocks_reaching(set, lowest);
    tp_list blocks = {set->ws->live_maxima, set->ws->live_blocks, view.block_count};
    view.block_count = set->kernels->compress_range(blocks, tail);
    return view;
}

/* Adds the tail to the rest; or only as much of it as shows that the winner is inside. */
static void add_tail(nucleus_judge *judge, float logit, tp_split_mass *mass) {
    tp_view part = view_of_tail(judge, logit);
    for (size_t left = part.block_count; left > 0; left -= part.block_count) {
        part.block_count = tp_min_size(left, TP_TAIL_BLOCKS);
        mass->rest += approximate(judge, &part, NULL).rest;
        if (is_surely_inside(judge->top_p, mass->above, mass->rest))
            return;
        part.blocks += part.block_count;
    }
    judge->total = mass->above + mass->rest;
}

static nucleus_verdict judge_winner(nucleus_judge *judge, tp_rank_key winner) {
    if (winner.id == judge->before.first.id)
        return TP_INSIDE;
    double p = judge->top_p;
    tp_view reaching = tp_blocks_reaching(judge->set, winner.logit);
    tp_split_mass mass = approximate(judge, &reaching, &winner);
    if (judge->total > 0)
        mass.rest = judge->total - mass.above;
    else if (is_surely_inside(p, mass.above, mass.rest) ||
             is_surely_inside(p, mass.above,
                              mass.rest + approximate_tail_maxima(judge, winner.logit)))
        return TP_INSIDE;
    else
        add_tail(judge, winner.logit, &mass);
    if (is_surely_inside(p, mass.above, mass.rest))
        return TP_INSIDE;
    if (!is_surely_outside(p, mass.above, mass.rest))
        return TP_TOO_CLOSE;
    double nucleus = tp_clamp(p * judge->total, 1, DBL_MAX); /* the top token weighs 1 */
    return mass.above > TP_REACH_OF_MISSES * nucleus ? TP_OUT_OF_REACH : TP_OUTSIDE;
}

static tp_rank_key key_above(tp_rank_key token) {
    tp_rank_key before = {token.logit, token.id - 1};
    return token.id > 0 ? before : tp_cutoff_at_logit(tp_float_above(token.logit));
}

bool tp_draw_in_nucleus(tp_candidates *set, tp_cut before, double top_p, tp_noise noise,
                        tp_rank_key *token) {
    TP_ASSERT(!before.lost_top && before.last.id == TP_LAST_ID);
    nucleus_judge judge = {set, before, top_p,
                           tp_weighting_at(before.first.logit, before.temperature), 0};
    judge.weighting.threshold = tp_max_float(judge.weighting.threshold, before.last.logit);

    nucleus_verdict verdict = TP_OUTSIDE;
    for (int misses = 0; verdict == TP_OUTSIDE && misses < TP_MAX_MISSES; misses++) {
        tp_rank_key winner = tp_gumbel_max(set, noise, NULL);
        verdict = judge_winner(&judge, winner);
        if (verdict == TP_INSIDE) {
            *token = winner;
            return true;
        }
        tp_narrow(set, key_above(winner));
    }
    return false;
}
