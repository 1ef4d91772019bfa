/* Top-p: keep a token while the total ranked above it is below p. */
#include "sampler/stages.h"

void tp_top_p(tp_candidates *set, const tp_step *step) {
    const tokpick_params *params = step->params;
    if (params->top_p == 1)
        return;
    /* Weighing a whole row costs several reads, and a draw can mostly do without. */
    if (!set->has_list && tp_is_floor_alone(set) && params->min_keep <= 1 &&
        tp_is_ordinary_temperature(set->temperature)) {
        tp_deferred_top_p deferred = {true, params->top_p, set->temperature,
                                      set->window.last.logit};
        set->deferred = deferred;
        return;
    }
    tp_narrow_sparing(set, tp_place_at_share(set, params->top_p), params->min_keep);
}
