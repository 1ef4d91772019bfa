/* Sorting the few tokens that a caller wants ranked. Lists are in order of id and both sorts are
 * stable, so ties go to the lower id. */
#include "sampler/outputs.h"

#define TP_LONGEST_INSERTION_SORT 48
#define TP_DIGITS 4
#define TP_DIGIT_BITS 9
#define TP_RADIX (1 << TP_DIGIT_BITS)

static void insertion_sort(tp_list list) {
    for (size_t i = 1; i < list.count; i++) {
        tp_place token = {list.logits[i], list.ids[i]};
        size_t at = i;
        for (; at > 0 && list.logits[at - 1] < token.logit; at--) {
            list.logits[at] = list.logits[at - 1];
            list.ids[at] = list.ids[at - 1];
        }
        list.logits[at] = token.logit;
        list.ids[at] = token.id;
    }
}

/* A number that rises as the logit falls. */
TP_INLINE uint32_t depth_of(float logit) {
    uint32_t bits = tp_bits_of(logit);
    return bits ^ ((bits >> 31) - 1) >> 1;
}

/* Counting from the top logit mostly leaves the last digit 0, which saves a pass. */
TP_INLINE size_t digit_of(float logit, uint32_t top, int place) {
    return (depth_of(logit) - top) >> TP_DIGIT_BITS * place & (TP_RADIX - 1);
}

/* Returns whichever of the two lists holds the result. */
static tp_list radix_sort(tp_list list, tp_list spare, uint32_t top) {
    uint32_t starts[TP_DIGITS][TP_RADIX] = {{0}};
    for (size_t i = 0; i < list.count; i++) {
        TP_UNROLL
        for (int place = 0; place < TP_DIGITS; place++)
            starts[place][digit_of(list.logits[i], top, place)]++;
    }
    for (int place = 0; place < TP_DIGITS; place++) {
        uint32_t *next = starts[place], total = 0;
        if (next[digit_of(list.logits[0], top, place)] == list.count)
            continue;
        for (size_t digit = 0; digit < TP_RADIX; digit++) {
            total += next[digit];
            next[digit] = total - next[digit];
        }
        for (size_t i = 0; i < list.count; i++) {
            uint32_t to = next[digit_of(list.logits[i], top, place)]++;
            spare.logits[to] = list.logits[i];
            spare.ids[to] = list.ids[i];
        }
        tp_list sorted = spare;
        spare = list;
        list = sorted;
    }
    tp_fill(list.logits, list.count, list.count + TP_PADDING, -INFINITY);
    return list;
}

tp_list tp_rank_best(tp_candidates *set, size_t capacity) {
    if (capacity == 0) {
        set->list.count = 0;
        return set->list;
    }
    if (capacity < set->row.length)
        tp_narrow(set, tp_place_at_rank(set, capacity));
    if (tp_list_all(set) <= TP_LONGEST_INSERTION_SORT) {
        insertion_sort(set->list);
        return set->list;
    }
    /* The row is not read again, so its edits can go. */
    tp_list spare = {set->ws->scratch, (int32_t *)(void *)set->ws->edits, set->list.count};
    return radix_sort(set->list, spare, depth_of(set->window.first.logit));
}
