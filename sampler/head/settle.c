/* A token matters only if its bound reaches the logit of the `rank`-th best exact one. That logit
 * is not known at first, so the highest bounds are tried, and then many more, down to it. */
#include "sampler/head/settle.h"

#include "sampler/scan.h"

#if defined(TOKPICK_HEAD)

#define TP_FIRST_LOGITS 64
#define TP_ROUND_GROWTH 16

/* Reading a block also gives its maximum, which its exact logits have lowered. */
void tp_list_exact(tp_candidates *set, const uint32_t *among) {
    tp_list list = set->list;
    list.count = 0;
    for (size_t block = 0; block < set->block_count; block++) {
        const uint32_t *exact = set->head->exact + block * TP_BLOCK_WORDS;
        if (!(exact[0] | exact[1] | exact[2] | exact[3]))
            continue;
        float logits[TP_BLOCK + TP_PADDING];
        set->ws->block_maxima[block] = set->kernels->read_block(&set->row, block, logits);
        for (size_t half = 0; half < TP_BLOCK; half += 64) {
            uint64_t bits = exact[half / 32] | (uint64_t)exact[half / 32 + 1] << 32;
            for (; bits; bits &= bits - 1) {
                size_t i = half + tp_lowest_bit(bits), id = block * TP_BLOCK + i;
                list.logits[list.count] = logits[i];
                list.ids[list.count] = (int32_t)id;
                list.count += logits[i] > -INFINITY && (!among || tp_bit(among, id));
            }
        }
    }
    tp_fill(list.logits, list.count, list.count + TP_PADDING, -INFINITY);
    set->list = list;
    set->listing = TP_LISTED;
    set->list_threshold = -FLT_MAX;
}

float tp_exact_logit_at_rank(tp_candidates *set, size_t rank) {
    tp_list_exact(set, NULL);
    if (set->list.count < rank)
        return -FLT_MAX;
    return tp_select_by_count(set, set->list.logits, set->list.count, rank).key;
}

bool tp_settle_best(tp_candidates *set, size_t rank, float floor) {
    float settled = INFINITY; /* every token that reaches it is exact */
    for (size_t most = TP_FIRST_LOGITS + 2 * rank;;
         most = tp_min_size(most, set->vocab) * TP_ROUND_GROWTH) {
        float needed = tp_max_float(floor, tp_exact_logit_at_rank(set, rank));
        if (tp_find_top(set) != TOKPICK_OK)
            return false;
        if (settled <= needed)
            return true;

        tp_narrow(set, tp_cutoff_at_logit(needed));
        settled = tp_max_float(needed, tp_cutoff_at_rank(set, most).logit);
        tp_narrow(set, tp_cutoff_at_logit(settled));
        size_t count = tp_list_all(set);
        for (size_t i = 0; i < count; i++)
            if (!tp_is_exact(set->head, set->list.ids[i]))
                tp_queue_logit(set->head, set->list.ids[i]);
        if (!tp_compute_queued(set->head))
            return false;
    }
}

#endif
