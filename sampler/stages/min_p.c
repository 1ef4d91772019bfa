/* Min-p: keep what is at least min_p times as likely as the top token. */
#include "sampler/stages/stages.h"

TP_HOT_DRAW void tp_min_p(tp_candidates *set, const tp_step *step) {
    tp_narrow_sparing(set, tp_cutoff_at_weight(set, tp_log(step->params->min_p)),
                      step->params->min_keep);
}
