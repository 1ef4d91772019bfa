/* Top-n-sigma: keep the logits within N standard deviations of the top one. */
#include "sampler/stages/stages.h"

/* This stage is first in every order, so the candidates are the whole row. */
void tp_top_n_sigma(tp_candidates *set, const tp_step *step) {
    if (set->forced)
        return;
    float top = set->range.first.logit;
    tp_moments moments = set->kernels->sum_moments(&set->row, top);
    double mean = moments.sum / moments.count;
    double variance = moments.sum_of_squares / moments.count - tp_product(mean, mean);
    double reach = tp_product(step->params->top_n_sigma, sqrt(variance > 0 ? variance : 0));
    tp_narrow(set, tp_cutoff_at_logit(tp_threshold_from(top - reach)));
}
