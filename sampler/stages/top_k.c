/* Top-k: keep exactly the k best. */
#include "sampler/stages.h"

void tp_top_k(tp_candidates *set, const tp_step *step) {
    int64_t k = step->params->top_k;
    if (k > 0 && (uint64_t)k < set->row.length)
        tp_narrow(set, tp_place_at_rank(set, (size_t)k));
}
