#include "sampler/outputs.h"

static void write_list_probabilities(const tp_candidates *set, const float *logits, size_t count,
                                     double mass, float *probs) {
    tp_source source = tp_padded_source(logits, count);
    set->kernels->probabilities(&source, tp_weighting_of(set), (float)(1 / mass), probs);
}

float tp_probability(const tp_candidates *set, double mass, float logit) {
    float logits[TP_PADDING], probability;
    tp_fill(logits, 0, TP_PADDING, logit);
    write_list_probabilities(set, logits, 1, mass, &probability);
    return probability;
}

void tp_write_probabilities(tp_candidates *set, float *probs) {
    double mass = tp_mass(set);
    if (!set->has_list && set->window.last.logit == -FLT_MAX) { /* the whole row */
        set->kernels->probabilities(&set->row, tp_weighting_of(set), (float)(1 / mass), probs);
        tp_fill(probs, set->row.length, set->vocab, 0);
        return;
    }
    size_t count = tp_list_down_to(set, tp_weighting_of(set).floor);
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
    tp_list best = tp_rank_best(set, capacity);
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

size_t tp_write_top_logprobs(tp_candidates *set, int32_t token, float *logprob, size_t top_n,
                             int32_t *top_ids, float *top_logprobs) {
    double log_mass = tp_log(tp_mass(set));
    if (logprob)
        *logprob = (float)(tp_log_weight(set, tp_logit_of(set, token)) - log_mass);
    tp_list best = tp_rank_best(set, top_n);
    if (top_ids)
        memcpy(top_ids, best.ids, best.count * sizeof *top_ids);
    for (size_t i = 0; top_logprobs && i < best.count; i++)
        top_logprobs[i] = (float)(tp_log_weight(set, best.logits[i]) - log_mass);
    return best.count;
}
