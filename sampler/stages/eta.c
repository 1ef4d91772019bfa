/* Eta: keep the tokens with a probability of at least min(eta, sqrt(eta) exp(-entropy)). */
#include "sampler/stages.h"

void tp_eta(tp_candidates *set, const tp_step *step) {
    const tokpick_params *params = step->params;
    if (params->eta_cutoff == 0)
        return;
    /* As weights, the two lines are eta * mass and sqrt(eta) exp(-mean surprise). */
    double mass = tp_mass(set), fixed = tp_log(params->eta_cutoff * mass);
    double adaptive = tp_log(params->eta_cutoff) / 2 - tp_mean_surprise(set, mass);
    tp_narrow_sparing(set, tp_place_at_weight(set, fmin(fixed, adaptive)), params->min_keep);
}
