/* Epsilon: keep the tokens with a probability of at least the cutoff. */
#include "sampler/stages.h"

void tp_epsilon(tp_candidates *set, const tp_step *step) {
    const tokpick_params *params = step->params;
    if (params->epsilon_cutoff == 0)
        return;
    double log_weight = tp_log(params->epsilon_cutoff * tp_mass(set));
    tp_narrow_sparing(set, tp_place_at_weight(set, log_weight), params->min_keep);
}
