/* Typical: keep a mass of the tokens whose surprisal is nearest the entropy, and all their ties.
 * They lie on both sides of one logit, so they are a rank range. */
#include "sampler/stages/stages.h"

static float key_at(tp_candidates *set, const tp_select_target *target) {
    return set->kernels
        ->select_threshold(set->list.logits, set->list.count, target, set->ws->scratch)
        .key;
}

void tp_typical(tp_candidates *set, const tp_step *step) {
    const tokpick_params *params = step->params;
    size_t count = tp_list_all(set);
    if (params->min_keep >= (int64_t)count)
        return;
    double mass = tp_mass(set),
           amount = tp_product(mass, params->typical_p * (1 - TP_BOUNDARY_TOLERANCE));
    float centre = (float)(tp_mean_surprisal(set, mass) * -TP_LOG2E);

    tp_select_target by_mass = {tp_clamp(amount, 0x1p-46, mass), true, true, centre,
                                tp_weighting_of(set)};
    float threshold = key_at(set, &by_mass);
    if (params->min_keep > 1) {
        tp_select_target by_count = {(double)params->min_keep, false, true, centre,
                                     by_mass.weighting};
        threshold = fminf(threshold, key_at(set, &by_count));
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
