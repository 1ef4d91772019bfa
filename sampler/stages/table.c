/* The stage table: when each filter is on, what it needs and may do, and the preset orders. */
#include "sampler/stages/stages.h"

enum { TOP_N_SIGMA, TOP_K, TEMPERATURE, TOP_P, MIN_P, TYPICAL, EPSILON, ETA, XTC, MIROSTAT };

/* By tokpick_order. */
static const int32_t preset_orders[][TP_STAGE_COUNT] = {
    {TOP_N_SIGMA, TOP_K, TEMPERATURE, TOP_P, MIN_P, TYPICAL, EPSILON, ETA, XTC, MIROSTAT},
    {TOP_N_SIGMA, TOP_K, TYPICAL, TOP_P, MIN_P, EPSILON, ETA, XTC, TEMPERATURE, MIROSTAT},
    {TOP_N_SIGMA, TEMPERATURE, MIN_P, TOP_K, TOP_P, TYPICAL, EPSILON, ETA, XTC, MIROSTAT},
};
TP_STATIC_ASSERT(MIROSTAT + 1 == TP_STAGE_COUNT, every_stage_is_counted);
TP_STATIC_ASSERT(TP_COUNT(preset_orders) == TOKPICK_ORDER_VLLM + 1, every_order_is_listed);

#define TP_STAGE(number, is_on, run, traits)                                                       \
    if (stage == (number) && (is_on)) {                                                            \
        static const tp_stage entry = {run, traits};                                               \
        return &entry;                                                                             \
    }

/* The first row that matches, or NULL if the stage is off at this step. */
static const tp_stage *find_stage(int32_t stage, const tp_step *step) {
    const tokpick_params *p = step->params;
    /* clang-format off */
    TP_STAGE(TOP_N_SIGMA, p->top_n_sigma > 0,    tp_top_n_sigma,         TP_NEEDS_EXACT_SET)
    TP_STAGE(TOP_K,       p->top_k > 0,          tp_top_k,               TP_NEEDS_EXACT_SET)
    TP_STAGE(TEMPERATURE, p->dynatemp_range > 0 &&
                          (p->temperature > 0 || p->order == TOKPICK_ORDER_LLAMA_CPP),
                                                 tp_dynamic_temperature, TP_NEEDS_EXACT_SET)
    TP_STAGE(TEMPERATURE, true,                  tp_temperature,         0)
    TP_STAGE(TOP_P,       p->top_p < 1,          tp_top_p,   TP_NEEDS_EXACT_SET | TP_MAY_WAIT)
    TP_STAGE(MIN_P,       p->min_p > 0,          tp_min_p,   0)
    TP_STAGE(TYPICAL,     p->typical_p < 1,      tp_typical, TP_NEEDS_EXACT_SET | TP_MAY_DROP_TOP)
    TP_STAGE(EPSILON,     p->epsilon_cutoff > 0, tp_epsilon, TP_NEEDS_EXACT_SET)
    TP_STAGE(ETA,         p->eta_cutoff > 0,     tp_eta,     TP_NEEDS_EXACT_SET)
    TP_STAGE(XTC,         p->xtc_probability > 0 && p->xtc_threshold <= 0.5 &&
                          tp_coin(tp_step_noise(step, TP_FOR_XTC)) < p->xtc_probability,
                                                 tp_xtc,     TP_NEEDS_EXACT_SET | TP_MAY_DROP_TOP)
    TP_STAGE(MIROSTAT,    p->mirostat_tau > 0,   tp_mirostat, TP_NEEDS_EXACT_SET)
    /* clang-format on */
    return NULL;
}

void tp_plan_stages(const tp_step *step, const tp_stage **stages) {
    size_t count = 0, needed = 0;
    for (size_t i = 0; i < TP_STAGE_COUNT; i++) {
        const tp_stage *stage = find_stage(preset_orders[step->params->order][i], step);
        if (!stage)
            continue;
        /* Temperature 0 leaves one token, so only what may drop the top before it matters. */
        if (stage->run == tp_temperature && step->params->temperature == 0) {
            stages[needed] = stage;
            count = needed + 1;
            break;
        }
        stages[count++] = stage;
        needed = stage->traits & TP_MAY_DROP_TOP ? count : needed;
    }
    stages[count] = NULL;
}
