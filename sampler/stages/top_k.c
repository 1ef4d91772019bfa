/* Top-k: keep exactly the k best. */
#include "sampler/stages/stages.h"

void tp_top_k(tp_candidates *set, const tp_step *step) {
    if ((uint64_t)step->params->top_k < set->row.length)
        tp_narrow(set, tp_cutoff_at_rank(set, (size_t)step->params->top_k));
}
