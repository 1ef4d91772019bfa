/* Mirostat 2: keep the tokens with a surprisal of at most mu bits, and steer mu towards tau. */
#include "sampler/stages/stages.h"

void tp_mirostat(tp_candidates *set, const tp_step *step) {
    double tau = step->params->mirostat_tau;
    double mu = tp_clamp(tau + tau + step->drift, -TP_MAX_DRIFT, TP_MAX_DRIFT);
    tp_narrow(set, tp_cutoff_at_probability(set, 1, tp_product(mu, TP_LN2)));
}

double tp_mirostat_learn(tp_candidates *set, const tp_step *step, int32_t token) {
    double logprob = tp_log_weight(set, tp_logit_of(set, token)) - tp_log(tp_mass(set));
    double error = tp_product(logprob, -TP_LOG2E) - step->params->mirostat_tau;
    double drift = step->drift - tp_product(step->params->mirostat_eta, error);
    return tp_clamp(drift, -TP_MAX_DRIFT, TP_MAX_DRIFT);
}
