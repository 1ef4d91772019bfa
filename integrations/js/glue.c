/* Builds and reads structs for JavaScript, so that it need not know their layout. */
#include <stdlib.h>

#include "tokpick.h"

/* param_name() and its kin read a field of a tokpick_param_info. */
#define READER(type, field)                                                                        \
    type param_##field(const tokpick_param_info *info) { return info->field; }
READER(const char *, name)
READER(tokpick_param_type, type)
READER(size_t, offset)
READER(double, initial)
READER(double, lowest)
READER(double, highest)
READER(const char *, range)
READER(const char *, help)
READER(const char *const *, names)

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
