/* Eta: keep the tokens with a probability of at least min(eta, sqrt(eta) exp(-entropy)). */
#include "sampler/stages/stages.h"

void tp_eta(tp_candidates *set, const tp_step *step) {
    const tokpick_params *params = step->params;
    /* As weights, the two thresholds are eta * mass and sqrt(eta) exp(-mean surprisal). */
    double mass = tp_mass(set), fixed = tp_log(params->eta_cutoff * mass);
    double adaptive = tp_log(params->eta_cutoff) / 2 - tp_mean_surprisal(set, mass);
    tp_narrow_sparing(set, tp_cutoff_at_weight(set, fmin(fixed, adaptive)), params->min_keep);
}
