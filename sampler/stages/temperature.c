/* Temperature: fixed, or moved within a range by the candidates' entropy. */
#include "sampler/stages/stages.h"

static double dynamic_temperature(tp_candidates *set, const tokpick_params *params) {
    size_t count = tp_count_reaching(set, tp_float_above(tp_highest_masked(set)));
    if (count == 1)
        return 1;
    tp_spread spread = tp_spread_of(set);
    double entropy = tp_log(spread.mass) + spread.mean_surprisal;
    double evenness = tp_clamp(entropy / tp_log((double)count), 0, 1);
    double heat = evenness > 0 ? tp_exp(tp_product(params->dynatemp_exponent, tp_log(evenness)))
                               : params->dynatemp_exponent == 0;
    double low = tp_clamp(params->temperature - params->dynatemp_range, 0, DBL_MAX);
    double high = tp_clamp(params->temperature + params->dynatemp_range, 0, DBL_MAX);
    return low + tp_product(high - low, heat);
}

static void set_temperature(tp_candidates *set, double temperature) {
    if (temperature == 0)
        tp_narrow(set, set->cut.first);
    else
        set->cut.temperature = tp_usable_temperature(temperature);
}

TP_HOT_DRAW void tp_temperature(tp_candidates *set, const tp_step *step) {
    set_temperature(set, step->params->temperature);
}

void tp_dynamic_temperature(tp_candidates *set, const tp_step *step) {
    set_temperature(set, dynamic_temperature(set, step->params));
}
