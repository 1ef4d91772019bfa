/* XTC ("exclude top choices"): at some positions, of the tokens that reach a probability, leave
 * only the least likely. */
#include "sampler/stages/stages.h"

void tp_xtc(tp_candidates *set, const tp_step *step) {
    const tokpick_params *params = step->params;
    float threshold = -FLT_MAX;
    if (params->xtc_threshold > 0)
        threshold = tp_cutoff_at_probability(set, params->xtc_threshold, 0).logit;

    size_t listed = tp_list_down_to(set, threshold), choices = 0;
    tp_rank_key least = set->range.first;
    for (size_t i = 0;
         (i = set->kernels->find_at_least(set->list.logits, listed, i, threshold)) < listed;
         i++, choices++) {
        tp_rank_key choice = {set->list.logits[i], set->list.ids[i]};
        least = tp_ranks_above(least, choice) ? choice : least;
    }
    if (choices < 2)
        return;
    if (params->min_keep <= 1 || (int64_t)(tp_list_all(set) - (choices - 1)) >= params->min_keep)
        tp_drop_above(set, least);
}
