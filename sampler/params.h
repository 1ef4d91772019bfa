/* The table of parameters, and checking a caller's. */
#ifndef TOKPICK_SAMPLER_PARAMS_H
#define TOKPICK_SAMPLER_PARAMS_H

#include "dispatch/status.h"
#include "sampler/conventions.h"

/* Copies `params` into *own, and checks it. The arrays stay the caller's. */
TP_INTERNAL tokpick_status tp_read_params(tokpick_params *own, const tokpick_params *params);

/* The same for a step without a sampler, which also refuses what cannot act there. */
TP_INTERNAL tokpick_status tp_read_bare_params(tokpick_params *own, const tokpick_params *given);

/* What such a step also refuses, if it draws a token. */
TP_INLINE tokpick_status tp_check_bare_draw(const tokpick_params *params) {
    TP_REQUIRE(params->mirostat_tau == 0,
               "mirostat_tau learns from each token that is drawn, which only a sampler can");
    TP_REQUIRE(params->adaptive_target == 0,
               "adaptive_target learns from each token that is drawn, which only a sampler can");
    return TOKPICK_OK;
}

/* Refuses all that a new sampler would, but for what depends on its history's length. */
TP_INTERNAL tokpick_status tp_check_params(const tokpick_params *params, size_t vocab);

/* An array of ids among the parameters: where its pointer is, and its count. */
TP_INLINE bool tp_is_id_array(const tokpick_param_info *info) {
    return info->type == TOKPICK_PARAM_IDS || info->type == TOKPICK_PARAM_SEQUENCES ||
           info->type == TOKPICK_PARAM_STAGES;
}

TP_INLINE const int32_t **tp_param_ids(tokpick_params *params, const tokpick_param_info *info) {
    return (const int32_t **)(void *)((char *)params + info->offset);
}

TP_INLINE size_t *tp_param_count(tokpick_params *params, const tokpick_param_info *info) {
    return (size_t *)(void *)(tp_param_ids(params, info) + 1);
}

TP_INLINE bool tp_runs_stage(const tokpick_params *params, int32_t stage) {
    bool listed = !params->stages;
    for (size_t i = 0; !listed && i < params->stage_count; i++)
        listed = params->stages[i] == stage;
    return listed;
}

/* The stage that learns from the drawn tokens, or -1 if neither is on. */
TP_INTERNAL int32_t tp_steering_stage(const tokpick_params *params);

/* The one check that needs the row. */
TP_INTERNAL tokpick_status tp_check_bias_ids(const tokpick_params *params, size_t vocab);

TP_INTERNAL tokpick_status tp_check_vocab(size_t vocab);

#endif
