/* The filters, each in a file of its own. table.c says what each needs and may do. */
#ifndef TOKPICK_SAMPLER_STAGES_STAGES_H
#define TOKPICK_SAMPLER_STAGES_STAGES_H

#include "sampler/candidates.h"
#include "sampler/inputs.h"

/* Runs only if its stage is on. */
typedef void tp_filter(tp_candidates *set, const tp_step *step);

TP_INTERNAL tp_filter tp_top_n_sigma, tp_top_k, tp_temperature, tp_dynamic_temperature, tp_top_p,
    tp_min_p, tp_typical, tp_epsilon, tp_eta, tp_xtc, tp_mirostat;

/* Mirostat's drift after a token of the given log-probability was drawn. */
TP_INTERNAL double tp_mirostat_learn(const tp_step *step, double logprob);

#define TP_STAGE_COUNT 10

enum {
    TP_NEEDS_EXACT_SET = 1, /* it counts or weighs the candidates, so nothing before it may wait */
    TP_MAY_DROP_TOP = 2,    /* it must run even though a temperature of 0 follows */
    TP_MAY_WAIT = 4         /* the draw can test its winner against this filter instead */
};

typedef struct tp_stage {
    tp_filter *run;
    unsigned traits;
} tp_stage;

/* Lists the stages that act at this step, in order, and then NULL. */
TP_INTERNAL void tp_plan_stages(const tp_step *step, const tp_stage **stages);

#endif
