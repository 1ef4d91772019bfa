/* Builds the structs that JavaScript passes, so that it need not know their sizes. */
#include <stdlib.h>

#include "tokpick.h"

/* What src/params.js takes for granted. */
_Static_assert(
    offsetof(tokpick_param_info, type) == 4 && offsetof(tokpick_param_info, offset) == 8 &&
        offsetof(tokpick_param_info, initial) == 16 && offsetof(tokpick_param_info, lowest) == 24 &&
        offsetof(tokpick_param_info, highest) == 32 && offsetof(tokpick_param_info, range) == 40 &&
        offsetof(tokpick_param_info, help) == 44 && offsetof(tokpick_param_info, names) == 48,
    "the layout of tokpick_param_info");

/* Each result goes to free(), and is NULL without memory. */

tokpick_row *new_row(tokpick_dtype dtype, const void *logits, size_t length, const uint32_t *mask,
                     size_t mask_words) {
    tokpick_row *row = malloc(sizeof *row);
    if (row) {
        *row = tokpick_row_of(dtype, logits, length);
        row->mask = mask;
        row->mask_words = mask_words;
    }
    return row;
}

tokpick_outputs *new_outputs(tokpick_scores scores, size_t top_n, int32_t *token, float *logprob,
                             float *entropy, int32_t *top_ids, float *top_logprobs) {
    tokpick_outputs *outputs = malloc(sizeof *outputs);
    if (outputs) {
        *outputs = (tokpick_outputs){.size = sizeof *outputs, .scores = scores, .top_n = top_n};
        outputs->tokens = token;
        outputs->logprobs = logprob;
        outputs->entropies = entropy;
        outputs->top_ids = top_ids;
        outputs->top_logprobs = top_logprobs;
    }
    return outputs;
}

/* A copy of `from`, or of the defaults if it is NULL. */
tokpick_params *new_params(const tokpick_params *from) {
    tokpick_params *params = malloc(sizeof *params);
    if (params)
        *params = from ? *from : (tokpick_params)TOKPICK_PARAMS_INIT;
    return params;
}
