/* The filters, each in a file of its own. table.c says what each needs and may do. */
#ifndef TOKPICK_SAMPLER_STAGES_STAGES_H
#define TOKPICK_SAMPLER_STAGES_STAGES_H

#include "sampler/candidates.h"
#include "sampler/inputs.h"
#include "sampler/params.h"

/* Runs only if its stage is on. */
typedef void tp_filter(tp_candidates *set, const tp_step *step);

TP_INTERNAL tp_filter tp_top_n_sigma, tp_later_top_n_sigma, tp_top_k, tp_temperature,
    tp_dynamic_temperature, tp_top_p, tp_min_p, tp_typical, tp_epsilon, tp_eta, tp_xtc, tp_mirostat,
    tp_adaptive_p;

/* Each gives the step's drift once `token`, one of the exact set's, is accepted. */
TP_INTERNAL double tp_mirostat_learn(tp_candidates *set, const tp_step *step, int32_t token);
TP_INTERNAL double tp_adaptive_p_learn(tp_candidates *set, const tp_step *step, int32_t token);

/* Far beyond any surprisal, and far short of overflow. */
#define TP_MAX_DRIFT 1e200

enum {
    /* It counts or weighs the candidates, so every stage before it has run. */
    TP_NEEDS_EXACT_SET = 1,
    /* It must run even though a temperature of 0 follows. */
    TP_MAY_DROP_TOP = 2,
    /* It only drops the worst candidates, so it may wait to see if the draw's winner is one. */
    TP_MAY_WAIT = 4,
    /* It keeps the best few, and more or heavier tokens at the bottom never make it keep fewer. */
    TP_MONOTONE = 8
};

typedef struct tp_stage {
    tp_filter *run;
    unsigned traits;
} tp_stage;

/* Whether the step's token is the top one, whatever the order: the temperature is a fixed 0, and no
 * stage is on that may drop the top or that learns from the kept set. */
TP_INLINE bool tp_takes_top(const tokpick_params *params) {
    return params->temperature == 0 && !params->stages && params->dynatemp_range == 0 &&
           params->typical_p == 1 && params->xtc_probability == 0 && params->mirostat_tau == 0 &&
           params->adaptive_target == 0;
}

/* Lists the stages that act at this step, in order, and then NULL. */
TP_INTERNAL void tp_plan_stages(const tp_step *step, const tp_stage **stages);

TP_INLINE void tp_run_stages(tp_candidates *set, const tp_step *step,
                             const tp_stage *const *stages) {
    for (; *stages; stages++)
        (*stages)->run(set, step);
}

#endif
