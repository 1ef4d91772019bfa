/* Sums over the candidates. */
#include "sampler/candidates.h"

/* The candidates as the kernels can weigh them: the row above a floor, or else the list. */
static tp_view view_to_weigh(tp_candidates *set, tp_weighting *weighting) {
    tp_settle(set);
    *weighting = tp_weighting_of(set);
    /* An extreme temperature could magnify subnormals, which only the list has flushed. */
    if (!tp_is_listed(set) && tp_is_floor_alone(set) &&
        tp_is_ordinary_temperature(set->temperature)) {
        weighting->floor = tp_max_float(weighting->floor, set->window.last.logit);
        return tp_blocks_reaching(set, weighting->floor);
    }
    size_t count = tp_list_down_to(set, weighting->floor);
    tp_view view = {tp_padded_source(set->list.logits, count), NULL, tp_block_count(count)};
    return view;
}

double tp_mass(tp_candidates *set) {
    tp_weighting weighting;
    tp_view view = view_to_weigh(set, &weighting);
    return set->kernels->mass(&view, weighting);
}

double tp_least_mass(const tp_candidates *set) {
    if (set->forced)
        return 1;
    tp_view maxima = tp_view_of_maxima(set);
    return set->kernels->mass(&maxima, tp_weighting_of(set));
}

double tp_mean_surprise(tp_candidates *set, double mass) {
    tp_weighting weighting;
    tp_view view = view_to_weigh(set, &weighting);
    return set->kernels->surprise(&view, weighting) * TP_LN2 / mass;
}

tp_place tp_place_at_weight(const tp_candidates *set, double log_weight) {
    double gap = tp_product(set->temperature, log_weight - (1 - TP_AS_TYPED));
    float top = set->window.first.logit; /* which may be so large that it absorbs the gap */
    return tp_place_at_floor(gap > 0 ? tp_float_above(top) : tp_floor_from(top + gap));
}
