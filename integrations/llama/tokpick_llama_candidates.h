/* Private to tokpick_llama.c: the three ways in which it leaves an array of candidates. */
#ifndef TOKPICK_LLAMA_CANDIDATES_H
#define TOKPICK_LLAMA_CANDIDATES_H

#include <math.h>

#include "llama.h"

/* `ids` ends in -1, and `logits` is indexed by id. */
static inline void write_ranked(const float *logits, const int32_t *ids, const float *logprobs,
                                llama_token token, llama_token_data_array *candidates) {
    llama_token_data *data = candidates->data;
    size_t count = 0;
    candidates->sorted = true; /* which means by logit, and an edit may have changed the ranks */
    for (; ids[count] >= 0; count++) {
        llama_token_data kept = {ids[count], logits[ids[count]], expf(logprobs[count])};
        data[count] = kept;
        if (count > 0 && kept.logit > data[count - 1].logit)
            candidates->sorted = false;
        if (kept.id == token)
            candidates->selected = (int64_t)count;
    }
    candidates->size = count;
}

static inline void write_unranked(const float *probs, llama_token token,
                                  llama_token_data_array *candidates) {
    size_t count = 0;
    for (size_t i = 0; i < candidates->size; i++) {
        llama_token_data candidate = candidates->data[i];
        candidate.p = probs[candidate.id];
        if (candidate.id == token)
            candidates->selected = (int64_t)count;
        candidates->data[count] = candidate;
        count += candidate.p > 0 || candidate.id == token;
    }
    candidates->size = count;
    candidates->sorted = false;
}

/* How well a candidate suits a failed sequence. A grammar earlier in the chain shows only as -inf
 * or a missing candidate, and aborts the process on accepting an end token that it forbade. */
static inline double suitability(const struct llama_vocab *vocab,
                                 const llama_token_data *candidate) {
    const double beyond_floats = 1e39;
    if (candidate->id < 0 || candidate->id >= llama_vocab_n_tokens(vocab))
        return -4 * beyond_floats;
    bool is_end = llama_vocab_is_eog(vocab, candidate->id);
    if (candidate->logit == -INFINITY)
        return (is_end ? -3 : -2) * beyond_floats;
    if (is_end)
        return (candidate->id == llama_vocab_eos(vocab) ? 3 : 2) * beyond_floats;
    return isnan(candidate->logit) ? -beyond_floats : fmin(candidate->logit, beyond_floats);
}

static inline void select_after_failure(const struct llama_vocab *vocab,
                                        llama_token_data_array *candidates) {
    llama_token_data *data = candidates->data;
    candidates->selected = -1;
    double best = -INFINITY;
    for (size_t i = 0; i < candidates->size; i++) {
        double merit = suitability(vocab, &data[i]);
        if (merit > best) {
            best = merit;
            data[0] = data[i];
            candidates->selected = 0;
        }
    }
    if (candidates->selected == 0) {
        data[0].p = 1;
        candidates->size = 1;
    }
}

#endif
