/* Typical: keep a mass of the tokens whose surprisal is nearest the entropy, and all their ties.
 * They lie on both sides of one logit, so they are a rank range. */
#include "sampler/stages/stages.h"

/* In bits. A key is a few roundings of an exponent above -50, each below 2^-18. */
#define TP_KEY_MARGIN 0x1p-10

static float key_at(tp_candidates *set, const tp_select_target *target) {
    return set->kernels
        ->select_threshold(set->list.logits, set->list.count, target, set->ws->scratch)
        .key;
}

/* The threshold on the keys of the listed tokens; -inf if they are too few or too light. */
static float threshold_of_list(tp_candidates *set, const tp_select_target *by_mass,
                               int64_t min_keep) {
    tp_select_target by_count = {(double)min_keep, false, true, by_mass->centre,
                                 by_mass->weighting};
    float threshold = key_at(set, by_mass);
    return min_keep > 1 ? fminf(threshold, key_at(set, &by_count)) : threshold;
}

/* Keys fall away on both sides of the centre. So if the list's own threshold lies below the centre
 * and is not kept, no token that is not listed would have been. */
static bool is_list_enough(const tp_candidates *set, const tp_select_target *target,
                           float threshold) {
    double bits = tp_log_weight(set, set->list_threshold) * TP_LOG2E;
    return tp_is_listed(set) || bits < target->centre + (double)threshold - TP_KEY_MARGIN;
}

void tp_typical(tp_candidates *set, const tp_step *step) {
    const tokpick_params *params = step->params;
    if (params->min_keep > 1 && params->min_keep >= (int64_t)tp_count_reaching(set, -FLT_MAX))
        return;
    tp_spread spread = tp_spread_of(set);
    double amount = tp_product(spread.mass, params->typical_p * (1 - TP_BOUNDARY_TOLERANCE));
    float centre = (float)(spread.mean_surprisal * -TP_LOG2E);
    tp_select_target by_mass = {tp_clamp(amount, 0x1p-46, spread.mass), true, true, centre,
                                tp_weighting_of(set)};

    /* Mostly the tokens that top-p would list are enough. */
    bool may_guess = tp_is_ordinary_temperature(set->cut.temperature);
    size_t count =
        tp_list_down_to(set, may_guess ? tp_light_threshold(set, spread.mass - amount) : -FLT_MAX);
    float threshold = threshold_of_list(set, &by_mass, params->min_keep);
    if (!is_list_enough(set, &by_mass, threshold)) {
        count = tp_list_all(set);
        threshold = threshold_of_list(set, &by_mass, params->min_keep);
    }
    if (threshold ==
        -FLT_MAX) { /* keys this far down overflow and tie, but there the ranking holds */
        tp_narrow(set, tp_cutoff_at_logit(tp_cutoff_at_rank(set, (size_t)params->min_keep).logit));
        return;
    }
    tp_rank_range kept = set->kernels->range_of_keys(set->list.logits, count, &by_mass, threshold);
    kept.first.id =
        set->list.ids[set->kernels->find_tie(set->list.logits, count, kept.first.logit, 1)];
    tp_narrow(set, kept.last);
    tp_drop_above(set, kept.first);
}
