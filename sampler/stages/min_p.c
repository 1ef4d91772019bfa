/* Min-p: keep what is at least min_p times as likely as the top token. */
#include "sampler/stages.h"

void tp_min_p(tp_candidates *set, const tp_step *step) {
    const tokpick_params *params = step->params;
    if (params->min_p > 0)
        tp_narrow_sparing(set, tp_place_at_weight(set, tp_log(params->min_p)), params->min_keep);
}
