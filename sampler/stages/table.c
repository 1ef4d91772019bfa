/* The stage table: when each filter is on, and what it needs and may do. */
#include "sampler/stages/stages.h"

/* clang-format off */
#define TP_STAGE(name, is_on, run, traits)                                                         \
    if (stage == TOKPICK_STAGE_##name && (is_on)) {                                                \
        static const tp_stage entry = {run, traits};                                               \
        return &entry;                                                                             \
    }

/* The first row that matches, or NULL if the stage is off at this step. A stage that may drop the
 * top token is also named in tp_takes_top. */
TP_INLINE const tp_stage *find_stage(int32_t stage, const tp_step *step, bool is_first) {
    enum { EXACT = TP_NEEDS_EXACT_SET, WAITS = EXACT | TP_MAY_WAIT, DROPS = EXACT | TP_MAY_DROP_TOP };
    const tokpick_params *p = step->params;
    TP_STAGE(TOP_N_SIGMA, p->top_n_sigma > 0 && is_first, tp_top_n_sigma, WAITS)
    TP_STAGE(TOP_N_SIGMA, p->top_n_sigma > 0,     tp_later_top_n_sigma,   WAITS)
    /* Without min-p, top-k is the cheapest way to a short list to draw from. */
    TP_STAGE(TOP_K,       p->top_k > 0 && p->min_p > 0, tp_top_k,         WAITS | TP_MONOTONE)
    TP_STAGE(TOP_K,       p->top_k > 0,           tp_top_k,               EXACT | TP_MONOTONE)
    TP_STAGE(TEMPERATURE, p->dynatemp_range > 0 &&
                          (p->temperature > 0 || tp_follows(p, TP_DYNAMIC_AROUND_ZERO)),
                                                  tp_dynamic_temperature, EXACT)
    TP_STAGE(TEMPERATURE, true,                   tp_temperature,         TP_MONOTONE)
    TP_STAGE(TOP_P,       p->top_p < 1,           tp_top_p,               WAITS | TP_MONOTONE)
    TP_STAGE(MIN_P,       p->min_p > 0,           tp_min_p,               TP_MONOTONE)
    TP_STAGE(TYPICAL,     p->typical_p < 1,       tp_typical,             DROPS)
    TP_STAGE(EPSILON,     p->epsilon_cutoff > 0,  tp_epsilon,             WAITS)
    TP_STAGE(ETA,         p->eta_cutoff > 0,      tp_eta,                 WAITS)
    TP_STAGE(XTC,         p->xtc_probability > 0 && p->xtc_threshold <= 0.5 &&
                          tp_coin(tp_step_noise(step, TP_FOR_XTC)) < p->xtc_probability,
                                                  tp_xtc,                 DROPS)
    TP_STAGE(MIROSTAT,    p->mirostat_tau > 0,    tp_mirostat,            EXACT)
    TP_STAGE(ADAPTIVE_P,  p->adaptive_target > 0, tp_adaptive_p,          DROPS)
    return NULL;
}
/* clang-format on */

TP_HOT_DRAW void tp_plan_stages(const tp_step *step, const tp_stage **stages) {
    const tokpick_params *params = step->params;
    const int32_t *order = params->stages ? params->stages : tp_engine_of(params)->stages;
    size_t length = params->stages ? params->stage_count : TP_STAGE_COUNT, count = 0, needed = 0;
    /* Unrolled, the table is straight code; looked up in the order's loop, it is a jump that a CPU
     * which has just run a model mispredicts each time. */
    const tp_stage *found[TP_STAGE_COUNT];
    TP_UNROLL
    for (int32_t stage = 0; stage < TP_STAGE_COUNT; stage++)
        found[stage] = find_stage(stage, step, false);
    for (size_t i = 0; i < length; i++) {
        const tp_stage *stage = found[order[i]];
        if (!stage)
            continue;
        if (order[i] == TOKPICK_STAGE_TOP_N_SIGMA)
            stage = find_stage(TOKPICK_STAGE_TOP_N_SIGMA, step, count == 0);
        /* Temperature 0 leaves one token, so only what may drop the top before it matters. */
        if (stage->run == tp_temperature && params->temperature == 0) {
            stages[needed] = stage;
            count = needed + 1;
            break;
        }
        stages[count++] = stage;
        needed = stage->traits & TP_MAY_DROP_TOP ? count : needed;
    }
    stages[count] = NULL;
}
