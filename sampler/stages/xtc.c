/* XTC ("exclude top choices"): at some positions, of the tokens that reach a probability, leave
 * only the least likely. */
#include "sampler/stages/stages.h"

/* Without this, a reply whose likely next token is its end could never end. */
static bool would_drop_an_end(const tp_candidates *set, const tokpick_params *params,
                              tp_rank_key least) {
    for (size_t i = 0; i < params->end_token_count; i++) {
        tp_rank_key end = {tp_logit_of(set, params->end_tokens[i]), params->end_tokens[i]};
        if (tp_ranks_above(end, least))
            return true;
    }
    return false;
}

void tp_xtc(tp_candidates *set, const tp_step *step) {
    const tokpick_params *params = step->params;
    float threshold = -FLT_MAX;
    if (params->xtc_threshold > 0)
        threshold = tp_cutoff_at_probability(set, params->xtc_threshold, 0).logit;

    size_t listed = tp_list_down_to(set, threshold), choices = 0;
    tp_rank_key least = set->cut.first;
    for (size_t i = 0;
         (i = set->kernels->find_at_least(set->list.logits, listed, i, threshold)) < listed;
         i++, choices++) {
        tp_rank_key choice = {set->list.logits[i], set->list.ids[i]};
        least = tp_ranks_above(least, choice) ? choice : least;
    }
    if (choices < 2 ||
        (!tp_follows(params, TP_XTC_DROPS_ENDS) && would_drop_an_end(set, params, least)))
        return;
    if (params->min_keep <= 1 || (int64_t)(tp_list_all(set) - (choices - 1)) >= params->min_keep)
        tp_drop_above(set, least);
}
