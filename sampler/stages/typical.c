/* Typical: keep a mass of the tokens whose surprise is nearest the entropy, and all their ties.
 * They lie on both sides of one logit, so they are a stretch of the ranking. */
#include "sampler/stages.h"

static float key_at(tp_candidates *set, const tp_goal *goal) {
    return set->kernels->select(set->list.logits, set->list.count, goal, set->ws->scratch).key;
}

void tp_typical(tp_candidates *set, const tp_step *step) {
    const tokpick_params *params = step->params;
    if (params->typical_p == 1)
        return;
    size_t count = tp_list_all(set);
    if (params->min_keep >= (int64_t)count)
        return;
    double mass = tp_mass(set), amount = tp_product(mass, params->typical_p * TP_AS_TYPED);
    float centre = (float)(tp_mean_surprise(set, mass) * -TP_LOG2E);

    tp_goal by_mass = {tp_clamp(amount, 0x1p-46, mass), true, true, centre, tp_weighting_of(set)};
    float floor = key_at(set, &by_mass);
    if (params->min_keep > 1) {
        tp_goal by_count = {(double)params->min_keep, false, true, centre, by_mass.weighting};
        floor = fminf(floor, key_at(set, &by_count));
    }
    if (floor == -FLT_MAX) { /* keys this far down overflow and tie, but there the ranking holds */
        tp_narrow(set, tp_place_at_floor(tp_place_at_rank(set, (size_t)params->min_keep).logit));
        return;
    }
    tp_window span = set->kernels->span_of_keys(set->list.logits, count, &by_mass, floor);
    span.first.id =
        set->list.ids[set->kernels->find_tie(set->list.logits, count, span.first.logit, 1)];
    tp_narrow(set, span.last);
    tp_drop_above(set, span.first);
}
