/* Epsilon: keep the tokens with a probability of at least the cutoff. */
#include "sampler/stages/stages.h"

void tp_epsilon(tp_candidates *set, const tp_step *step) {
    tp_rank_key cutoff = tp_cutoff_at_probability(set, step->params->epsilon_cutoff, 0);
    tp_narrow_sparing(set, cutoff, step->params->min_keep);
}
