#include "sampler/outputs.h"

/* ---- Ranking. Lists are in id order and the sorts are stable, so ties go to the lower id ---- */

#define TP_LONGEST_INSERTION_SORT 48
#define TP_DIGITS 4
#define TP_DIGIT_BITS 9
#define TP_RADIX (1 << TP_DIGIT_BITS)

static void insertion_sort(tp_list list) {
    for (size_t i = 1; i < list.count; i++) {
        tp_rank_key token = {list.logits[i], list.ids[i]};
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
TP_INLINE size_t digit_of(float logit, uint32_t top, int pass) {
    return (depth_of(logit) - top) >> TP_DIGIT_BITS * pass & (TP_RADIX - 1);
}

/* Returns whichever of the two lists holds the result. */
static tp_list radix_sort(tp_list list, tp_list spare, uint32_t top) {
    uint32_t starts[TP_DIGITS][TP_RADIX] = {{0}};
    for (size_t i = 0; i < list.count; i++) {
        TP_UNROLL
        for (int pass = 0; pass < TP_DIGITS; pass++)
            starts[pass][digit_of(list.logits[i], top, pass)]++;
    }
    for (int pass = 0; pass < TP_DIGITS; pass++) {
        uint32_t *next = starts[pass], total = 0;
        if (next[digit_of(list.logits[0], top, pass)] == list.count)
            continue;
        for (size_t digit = 0; digit < TP_RADIX; digit++) {
            total += next[digit];
            next[digit] = total - next[digit];
        }
        for (size_t i = 0; i < list.count; i++) {
            uint32_t to = next[digit_of(list.logits[i], top, pass)]++;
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

/* Narrows the set to its best `capacity`, and spends its list on ranking them. */
static tp_list take_best(tp_candidates *set, size_t capacity) {
    tp_list none = {set->list.logits, set->list.ids, 0};
    if (capacity == 0)
        return none;
    if (capacity < set->row.length)
        tp_narrow(set, tp_cutoff_at_rank(set, capacity));
    if (tp_list_all(set) <= TP_LONGEST_INSERTION_SORT) {
        insertion_sort(set->list);
        return set->list;
    }
    tp_list spare = {set->ws->sorted_logits, set->ws->sorted_ids, set->list.count};
    return radix_sort(set->list, spare, depth_of(set->cut.first.logit));
}

/* ---- Writing ---- */

static void write_list_probabilities(const tp_candidates *set, const float *logits, size_t count,
                                     double mass, float *probs) {
    tp_source source = tp_padded_source(logits, count);
    set->kernels->write_probabilities(&source, tp_weighting_of(set), (float)(1 / mass), probs);
}

float tp_probability(const tp_candidates *set, double mass, float logit) {
    float logits[TP_PADDING], probability;
    tp_fill(logits, 0, TP_PADDING, logit);
    write_list_probabilities(set, logits, 1, mass, &probability);
    return probability;
}

void tp_write_probabilities(tp_candidates *set, float *probs) {
    double mass = tp_mass(set);
    if (set->listing == TP_UNLISTED && set->cut.last.logit == -FLT_MAX) { /* the whole row */
        set->kernels->write_probabilities(&set->row, tp_weighting_of(set), (float)(1 / mass),
                                          probs);
        tp_fill(probs, set->row.length, set->vocab, 0);
        return;
    }
    size_t count = tp_list_down_to(set, tp_weighting_of(set).threshold);
    const int32_t *ids = set->list.ids;
    float *listed = set->ws->scratch;
    write_list_probabilities(set, set->list.logits, count, mass, listed);
    memset(probs, 0, set->vocab * sizeof *probs);
    for (size_t i = 0; i < count; i++)
        probs[ids[i]] = listed[i];
}

void tp_write_logprobs(tp_candidates *set, float *logprobs) {
    size_t count = tp_list_all(set);
    double log_mass = tp_log(tp_mass(set));
    tp_fill(logprobs, 0, set->vocab, -INFINITY);
    for (size_t i = 0; i < count; i++)
        logprobs[set->list.ids[i]] = (float)(tp_log_weight(set, set->list.logits[i]) - log_mass);
}

size_t tp_write_shortlist(tp_candidates *set, size_t capacity, int32_t *ids, float *logits,
                          float *probs) {
    double mass = probs ? tp_mass(set) : 1;
    tp_list best = take_best(set, capacity);
    if (ids)
        memcpy(ids, best.ids, best.count * sizeof *ids);
    if (logits && set->forced)
        tp_fill(logits, 0, best.count, INFINITY);
    else if (logits)
        memcpy(logits, best.logits, best.count * sizeof *logits);
    if (probs)
        write_list_probabilities(set, best.logits, best.count, mass, probs);
    return best.count;
}

float tp_entropy(tp_candidates *set, double *mass) {
    tp_spread spread = tp_fast_spread_of(set);
    *mass = spread.mass;
    /* A banned token's fast weight is 2^-100, but a row with one candidate should give 0. */
    return spread.mass == 1 && spread.mean_surprisal < 1e-20
               ? 0
               : (float)(tp_log(spread.mass) + spread.mean_surprisal);
}

float tp_score(const tp_candidates *set, tp_scorer scorer, float logit) {
    if (!scorer.as_logits)
        return (float)(tp_log_weight(set, logit) - scorer.log_mass);
    if (set->forced && logit > -INFINITY)
        return INFINITY;
    /* Adaptive-p's logits are its own, and were never shifted. */
    return (float)((set->listing == TP_LIST_ONLY ? logit : logit + set->shift) /
                   set->cut.temperature);
}

size_t tp_write_top_scores(tp_candidates *set, tp_scorer scorer, size_t top_n, int32_t *top_ids,
                           float *top_scores) {
    tp_list best = take_best(set, top_n);
    if (top_ids)
        memcpy(top_ids, best.ids, best.count * sizeof *top_ids);
    for (size_t i = 0; top_scores && i < best.count; i++)
        top_scores[i] = tp_score(set, scorer, best.logits[i]);
    return best.count;
}

size_t tp_write_top_logprobs(tp_candidates *set, size_t top_n, int32_t *top_ids,
                             float *top_logprobs) {
    tp_scorer scorer = {false, tp_log(tp_mass(set))};
    return tp_write_top_scores(set, scorer, top_n, top_ids, top_logprobs);
}
