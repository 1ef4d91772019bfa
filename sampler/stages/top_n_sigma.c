/* Top-n-sigma: keep the logits within N standard deviations of the top one. */
#include "sampler/stages/stages.h"

static void keep_within_sigmas(tp_candidates *set, const tp_source *candidates, double sigmas) {
    float top = set->cut.first.logit;
    tp_moments moments = set->kernels->sum_moments(candidates, top, tp_highest_masked(set));
    double mean = moments.sum / moments.count;
    double variance = moments.sum_of_squares / moments.count - tp_product(mean, mean);
    double reach = tp_product(sigmas, sqrt(variance > 0 ? variance : 0));
    tp_narrow(set, tp_cutoff_at_logit(tp_threshold_from(top - reach)));
}

/* As the first stage, its candidates are the whole row. */
void tp_top_n_sigma(tp_candidates *set, const tp_step *step) {
    if (!set->forced)
        keep_within_sigmas(set, &set->row, step->params->top_n_sigma);
}

/* A list's sums round differently from the row's, so the order alone decides which is read. */
void tp_later_top_n_sigma(tp_candidates *set, const tp_step *step) {
    size_t count = tp_list_all(set);
    tp_source list = tp_padded_source(set->list.logits, count);
    list.padded = false; /* moments read whole blocks, which is more than the padding */
    keep_within_sigmas(set, &list, step->params->top_n_sigma);
}
