/* The order of a step, top to bottom. */
#include "sampler/step.h"

#include "sampler/edits.h"
#include "sampler/stages.h"

typedef void stage_function(tp_candidates *set, const tp_step *step);

/* By tokpick_order. Each stage returns at once if it is off. */
static stage_function *const stage_orders[][10] = {
    /* default */
    {tp_top_n_sigma, tp_top_k, tp_temperature, tp_top_p, tp_min_p, tp_typical, tp_epsilon, tp_eta,
     tp_xtc, tp_mirostat},
    /* llama.cpp */
    {tp_top_n_sigma, tp_top_k, tp_typical, tp_top_p, tp_min_p, tp_epsilon, tp_eta, tp_xtc,
     tp_temperature, tp_mirostat},
    /* vLLM */
    {tp_top_n_sigma, tp_temperature, tp_min_p, tp_top_k, tp_top_p, tp_typical, tp_epsilon, tp_eta,
     tp_xtc, tp_mirostat},
};

/* In llama.cpp's order, typical and XTC can drop the top token before the temperature is met, and a
 * dynamic temperature can rise from 0. */
static bool is_greedy(const tokpick_params *params) {
    return params->temperature == 0 && (params->order != TOKPICK_ORDER_LLAMA_CPP ||
                                        (params->typical_p == 1 && params->xtc_probability == 0 &&
                                         params->dynatemp_range == 0));
}

tokpick_status tp_run_step(tp_candidates *set, tokpick_workspace *ws, const tokpick_row *row,
                           const tp_step *step) {
    TP_TRY(tp_scan_row(set, ws, row));
    TP_TRY(tp_apply_edits(set, step));
    TP_TRY(tp_find_top(set));
    tp_keep_forced(set);
    if (is_greedy(step->params)) {
        tp_narrow(set, set->window.first);
        return TOKPICK_OK;
    }
    for (size_t i = 0; i < TP_COUNT(stage_orders[0]); i++)
        stage_orders[step->params->order][i](set, step);
    return TOKPICK_OK;
}
