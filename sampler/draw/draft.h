/* Speculative decoding by the ratio of the target's probability p to the draft's q. */
#ifndef TOKPICK_SAMPLER_DRAW_DRAFT_H
#define TOKPICK_SAMPLER_DRAW_DRAFT_H

#include "sampler/candidates.h"
#include "sampler/inputs.h"

/* One drafted token, and the distribution that it was drawn from. */
typedef struct tp_drafted {
    int32_t token;
    const float *q; /* NULL: all on the token */
    size_t length;  /* of q */
} tp_drafted;

/* Checks a caller's draft against rows of `vocab` tokens. */
TP_INTERNAL tokpick_status tp_check_draft(const tokpick_draft *draft, size_t vocab);

/* The draft's token number `index`, checked. It uses the workspace, so it precedes the step. */
TP_INTERNAL tokpick_status tp_read_drafted(tp_drafted *drafted, const tokpick_draft *draft,
                                           size_t index, tokpick_workspace *ws, size_t vocab);

/* The drafted token with probability p / q; else a draw from max(p - q, 0). The set is exact. */
TP_INTERNAL int32_t tp_draw_by_ratio(tp_candidates *set, const tp_step *step,
                                     const tp_drafted *drafted, bool *passed);

TP_INLINE bool tp_is_end_token(const tokpick_params *params, int32_t token) {
    for (size_t i = 0; i < params->end_token_count; i++)
        if (params->end_tokens[i] == token)
            return true;
    return false;
}

#endif
