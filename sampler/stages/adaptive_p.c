/* Adaptive-p, as in llama.cpp: give each candidate a new logit by how near its probability is to an
 * aim, and move the aim so that the drawn tokens' probabilities average out at the target. */
#include "sampler/stages/stages.h"

#define TP_ADAPTIVE_WIDTH 0.3
#define TP_ADAPTIVE_PEAK 5.0
#define TP_ADAPTIVE_SHARPNESS 10.0

void tp_adaptive_p(tp_candidates *set, const tp_step *step) {
    size_t count = tp_list_all(set);
    double mass = tp_mass(set), aim = tp_clamp(step->params->adaptive_target - step->drift, 0, 1);
    float *logits = set->list.logits;
    tp_source list = tp_padded_source(logits, count);
    set->kernels->write_probabilities(&list, tp_weighting_of(set), (float)(1 / mass), logits);
    for (size_t i = 0; i < count; i++) {
        double distance = tp_product(fabs(tp_flush(logits[i]) - aim), 1 / TP_ADAPTIVE_WIDTH);
        logits[i] = (float)(TP_ADAPTIVE_PEAK -
                            TP_ADAPTIVE_SHARPNESS * distance * distance / (1 + distance));
    }
    set->unadapted = set->cut;
    set->unadapted_mass = mass;
    size_t best = set->kernels->find_argmax(logits, count);
    tp_rank_key top = {logits[best], set->list.ids[best]};
    tp_replace_logits(set, top);
}

/* The drift is the decaying mean of the drawn tokens' earlier probabilities, less the target. */
double tp_adaptive_p_learn(tp_candidates *set, const tp_step *step, int32_t token) {
    double probability = 1; /* if a temperature of 0 left one token, and the stage did not run */
    if (set->unadapted_mass > 0) {
        double gap =
            set->forced ? 0 : (double)tp_row_logit(set, token) - set->unadapted.first.logit;
        probability = tp_exp(gap / set->unadapted.temperature) / set->unadapted_mass;
    }
    double decay = step->params->adaptive_decay;
    return tp_product(decay, step->drift) +
           tp_product(1 - decay, probability - step->params->adaptive_target);
}
