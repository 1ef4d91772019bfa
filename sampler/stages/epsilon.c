/* Epsilon: keep the tokens with a probability of at least the cutoff. */
#include "sampler/stages/stages.h"

void tp_epsilon(tp_candidates *set, const tp_step *step) {
    double log_weight = tp_log(step->params->epsilon_cutoff * tp_mass(set));
    tp_narrow_sparing(set, tp_cutoff_at_weight(set, log_weight), step->params->min_keep);
}
