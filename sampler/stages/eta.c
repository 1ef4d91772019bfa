/* Eta: keep the tokens with a probability of at least min(eta, sqrt(eta) exp(-entropy)). */
#include "sampler/stages/stages.h"

void tp_eta(tp_candidates *set, const tp_step *step) {
    const tokpick_params *params = step->params;
    /* As weights, the two thresholds are eta * mass and sqrt(eta) exp(-mean surprisal). */
    tp_spread spread = tp_spread_of(set);
    double fixed = tp_log(params->eta_cutoff * spread.mass);
    double adaptive = tp_log(params->eta_cutoff) / 2 - spread.mean_surprisal;
    tp_narrow_sparing(set, tp_cutoff_at_weight(set, fmin(fixed, adaptive)), params->min_keep);
}
