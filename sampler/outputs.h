/* Writing the candidates out. Each function is the last that may use its set. */
#ifndef TOKPICK_SAMPLER_OUTPUTS_H
#define TOKPICK_SAMPLER_OUTPUTS_H

#include "sampler/candidates.h"

/* Each writes set->vocab floats, which may be the row's own. */
TP_INTERNAL void tp_write_probabilities(tp_candidates *set, float *probs);
TP_INTERNAL void tp_write_logprobs(tp_candidates *set, float *logprobs);

/* A candidate's probability, bit for bit as tp_write_probabilities gives it. This one leaves the
 * set as it is. */
TP_INTERNAL float tp_probability(const tp_candidates *set, double mass, float logit);

/* As tokpick_shortlist and tokpick_logprobs. Each returns the count. The logprobs are of the exact
 * mass, whose bits a beam search has to keep from release to release. */
TP_INTERNAL size_t tp_write_shortlist(tp_candidates *set, size_t capacity, int32_t *ids,
                                      float *logits, float *probs);
/* By the exact mass, for callers that decide by them. */
TP_INTERNAL size_t tp_write_top_logprobs(tp_candidates *set, size_t top_n, int32_t *top_ids,
                                         float *top_logprobs);

/* A candidate's score is its logprob or, `as_logits`, its logit over the temperature. */
typedef struct tp_scorer {
    bool as_logits;
    double log_mass;
} tp_scorer;

/* The candidates' entropy in nats, and the bits of tp_fast_mass from the same pass. This one too
 * leaves the set as it is. */
TP_INTERNAL float tp_entropy(tp_candidates *set, double *mass);

TP_INTERNAL float tp_score(const tp_candidates *set, tp_scorer scorer, float logit);
TP_INTERNAL size_t tp_write_top_scores(tp_candidates *set, tp_scorer scorer, size_t top_n,
                                       int32_t *top_ids, float *top_scores);

#endif
