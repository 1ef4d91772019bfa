/* The repetition, presence and frequency penalties. A step reads few of a row's blocks, so a token
 * is penalised only when its block is read. */
#ifndef TOKPICK_KERNELS_PENALTIES_H
#define TOKPICK_KERNELS_PENALTIES_H

#include "kernels/floats.h"

/* A token in the penalties' window. Those of one block are chained by their numbers: 1 + the index
 * in their array, and 0 for none. */
typedef struct tp_seen {
    int32_t id;
    uint32_t in_prompt, in_answer;
    uint32_t next;
} tp_seen;

typedef struct tp_penalties {
    const tp_seen *seen;
    const uint32_t *first_seen;     /* by block */
    uint32_t prompt_mask;           /* all ones if presence and frequency count the prompt */
    double divisors[2], factors[2]; /* for a logit of 0 or less, and above; tables save a branch */
    double presence[2], frequency;  /* presence for a count of 0, and above */
} tp_penalties;

TP_INLINE double tp_penalised(const tp_penalties *penalties, const tp_seen *seen, double logit) {
    int32_t count = (int32_t)(seen->in_answer + (seen->in_prompt & penalties->prompt_mask));
    logit = tp_product(logit / penalties->divisors[logit > 0], penalties->factors[logit > 0]);
    return logit - penalties->presence[count > 0] - tp_product(penalties->frequency, count);
}

/* The one rounding of a token's edits. A finite logit stays finite, and any other is unchanged. */
TP_INLINE float tp_round_edit(float raw, double edited) {
    float rounded = tp_flush((float)tp_clamp(edited, -FLT_MAX, FLT_MAX));
    return tp_is_finite(raw) ? rounded : raw;
}

/* The logit of a seen token that has no other edit. */
TP_INLINE float tp_penalised_logit(const tp_penalties *penalties, const tp_seen *seen, float raw) {
    return tp_round_edit(raw, tp_penalised(penalties, seen, tp_flush(raw)));
}

#endif
