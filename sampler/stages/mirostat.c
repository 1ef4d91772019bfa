/* Mirostat 2: keep the tokens with a surprisal of at most mu bits, and steer mu towards tau. */
#include "sampler/stages/stages.h"

/* Far beyond any surprisal, and far short of overflow. */
#define TP_MAX_MU 1e200

void tp_mirostat(tp_candidates *set, const tp_step *step) {
    double tau = step->params->mirostat_tau;
    double mu = tp_clamp(tau + tau + step->mirostat_drift, -TP_MAX_MU, TP_MAX_MU);
    tp_narrow(set, tp_cutoff_at_weight(set, tp_log(tp_mass(set)) - tp_product(mu, TP_LN2)));
}

double tp_mirostat_learn(const tp_step *step, double logprob) {
    double error = tp_product(logprob, -TP_LOG2E) - step->params->mirostat_tau;
    double drift = step->mirostat_drift - tp_product(step->params->mirostat_eta, error);
    return tp_clamp(drift, -TP_MAX_MU, TP_MAX_MU);
}
