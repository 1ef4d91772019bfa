/* Top-p: keep a token while the total ranked above it is below p. */
#include "sampler/stages/stages.h"

void tp_top_p(tp_candidates *set, const tp_step *step) {
    tp_narrow_sparing(set, tp_cutoff_at_share(set, step->params->top_p), step->params->min_keep);
}
