/* A filter that keeps the winner does not change it. So the dear filters stay pending while the
 * cheap ones run, the draw comes next, and only its winner is tested. That is most often the top
 * token, which passes without a test. If a test cannot tell, this is the one place where the
 * pending filters are resolved: by running the stages again, in full. */
#include "sampler/draw/pending.h"

#include "sampler/draw/gumbel.h"

/* Top-k is worth leaving pending only if min-p has left about as few blocks and tokens as this. */
#define TP_FEW_BLOCKS 32
#define TP_FEW_TOKENS 128

static bool may_wait(const tp_stage *stage) { return stage->traits & TP_MAY_WAIT; }

static bool can_all_wait(const tp_candidates *set, const tp_step *step,
                         const tp_stage *const *stages) {
    bool can = may_wait(*stages) && !set->has_list && tp_is_threshold_alone(set) &&
               step->params->min_keep <= 1;
    while (can && *++stages)
        can = may_wait(*stages) || !((*stages)->traits & TP_NEEDS_EXACT_SET);
    return can;
}

/* Lists the candidates, if they are few. */
static bool are_few(tp_candidates *set) {
    tp_view view = tp_blocks_reaching(set, set->range.last.logit);
    return view.block_count <= TP_FEW_BLOCKS &&
           tp_list_view(set, &view, set->range.last.logit) <= TP_FEW_TOKENS;
}

/* Monotone stages keep no less of the whole set than of its best few, which `loose` lists. */
static bool is_surely_kept(const tp_candidates *loose, const tp_candidates *before,
                           const tp_step *step, const tp_stage *const *stages, tp_rank_key winner) {
    tp_candidates best = *loose;
    best.temperature = before->temperature;
    tp_run_stages(&best, step, stages);
    return !tp_ranks_above(best.range.last, winner);
}

static int32_t draw_while_pending(tp_candidates *set, const tp_step *step,
                                  const tp_stage *const *stages, tp_noise noise) {
    const tp_candidates before = *set;
    size_t pending = 0;
    unsigned traits_of_all = ~0u;
    for (const tp_stage *const *stage = stages; *stage; stage++) {
        traits_of_all &= (*stage)->traits;
        pending += may_wait(*stage);
        if (!may_wait(*stage))
            (*stage)->run(set, step);
    }

    tp_rank_key winner = {0, -1};
    if (pending == 1 && stages[0]->run == tp_top_p &&
        tp_is_ordinary_temperature(before.temperature)) {
        int32_t token = tp_draw_in_nucleus(set, &before, step->params->top_p, noise);
        if (token >= 0)
            return token;
    } else if (!(traits_of_all & TP_MONOTONE) || are_few(set)) {
        winner = tp_gumbel_max(set, noise, NULL);
        if (winner.id == before.range.first.id ||
            (traits_of_all & TP_MONOTONE && is_surely_kept(set, &before, step, stages, winner)))
            return winner.id;
    }

    *set = before;
    tp_run_stages(set, step, stages);
    return winner.id >= 0 && !tp_ranks_above(set->range.last, winner)
               ? winner.id
               : tp_gumbel_max(set, noise, NULL).id;
}

int32_t tp_filter_and_draw(tp_candidates *set, const tp_step *step, const tp_stage *const *stages) {
    tp_noise noise = tp_step_noise(step, TP_FOR_DRAW);
    for (; *stages; stages++) {
        if (can_all_wait(set, step, stages))
            return draw_while_pending(set, step, stages, noise);
        (*stages)->run(set, step);
    }
    return tp_gumbel_max(set, noise, NULL).id;
}
