/* A sampler's biases and penalties. A step reads few of a row's blocks, so a token is edited only
 * when its block is read. */
#ifndef TOKPICK_KERNELS_EDITS_H
#define TOKPICK_KERNELS_EDITS_H

#include "kernels/floats.h"

/* All of one token's biases. */
typedef struct tp_bias {
    double sum; /* of the finite ones */
    int32_t id;
    float infinity; /* -inf if any is; else +inf if any is; else 0 */
} tp_bias;

/* A token in the penalties' window. Those of one block are chained by their numbers: 1 + the index
 * in their array, and 0 for none. */
typedef struct tp_seen {
    int32_t id;
    uint32_t in_prompt, in_output;
    uint32_t next;
} tp_seen;

typedef struct tp_edits {
    const tp_bias *biases;      /* by ascending id */
    const uint32_t *first_bias; /* by block, and one more; NULL without biases */

    const tp_seen *seen;
    const uint32_t *first_seen;     /* by block; NULL without penalties */
    uint32_t prompt_mask;           /* all ones if presence and frequency count the prompt */
    double divisors[2], factors[2]; /* for a logit of 0 or less, and above; tables save a branch */
    double presence[2], frequency;  /* presence for a count of 0, and above */
    double shift;                   /* the row's, since the scaling needs the model's own logit */
} tp_edits;

TP_INLINE bool tp_has_biases(const tp_edits *edits, size_t block) {
    return edits->first_bias && edits->first_bias[block] < edits->first_bias[block + 1];
}

TP_INLINE uint32_t tp_first_seen(const tp_edits *edits, size_t block) {
    return edits->first_seen ? edits->first_seen[block] : 0;
}

TP_INLINE double tp_penalised(const tp_edits *edits, const tp_seen *seen, double logit) {
    uint32_t count = seen->in_output + (seen->in_prompt & edits->prompt_mask);
    logit += edits->shift;
    logit = tp_product(logit / edits->divisors[logit > 0], edits->factors[logit > 0]);
    logit -= edits->shift;
    return logit - edits->presence[count > 0] - tp_product(edits->frequency, count);
}

/* The one rounding of a token's edits. A finite logit stays finite, and any other is unchanged. */
TP_INLINE float tp_round_edit(float raw, double edited) {
    float rounded = tp_flush((float)tp_clamp(edited, -FLT_MAX, FLT_MAX));
    return tp_is_finite(raw) ? rounded : raw;
}

/* Every edit of one token, in order. `bias` and `seen` may be NULL; `dry` is DRY's penalty. */
TP_INLINE float tp_edited_logit(const tp_edits *edits, float raw, const tp_bias *bias,
                                const tp_seen *seen, double dry) {
    if (bias && (bias->infinity < 0 || (bias->infinity > 0 && tp_is_finite(raw))))
        return bias->infinity;
    double logit = bias ? tp_flush(raw) + bias->sum : tp_flush(raw);
    return tp_round_edit(raw, (seen ? tp_penalised(edits, seen, logit) : logit) - dry);
}

#endif
