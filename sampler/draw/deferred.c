/* A filter that keeps the winner does not change it. So the expensive filters wait while the cheap
 * ones run, the draw comes next, and only its winner is tested. That is most often the top token,
 * which every waiting filter keeps. If no quick test can tell, all the filters run after all. */
#include "sampler/draw/deferred.h"

#include "sampler/draw/gumbel.h"

/* Top-k is worth deferring only if min-p has left about as few blocks and tokens as this. */
#define TP_FEW_BLOCKS 32
#define TP_FEW_TOKENS 128

static bool may_wait(const tp_stage *stage) { return stage->traits & TP_MAY_WAIT; }

/* The first stage may wait, and no later one has to see what it keeps. */
static bool can_defer(const tp_candidates *set, const tp_step *step,
                      const tp_stage *const *stages) {
    bool can = may_wait(*stages) && set->listing == TP_UNLISTED && tp_is_threshold_alone(set) &&
               step->params->min_keep <= 1;
    while (can && *++stages)
        can = may_wait(*stages) || !((*stages)->traits & TP_NEEDS_EXACT_SET);
    return can;
}

/* How the winner is tested, which depends on the filters that wait. */
typedef enum winner_test {
    TP_BY_APPROXIMATE_MASS, /* top-p is the only one */
    TP_AMONG_FEW,           /* all the stages are monotone */
    TP_ONLY_IF_TOP          /* some are not */
} winner_test;

/* Runs the stages that do not wait, and says how to test the winner for those that do. */
static winner_test run_cheap_stages(tp_candidates *set, const tp_step *step,
                                    const tp_stage *const *stages) {
    bool top_p_first =
        stages[0]->run == tp_top_p && tp_is_ordinary_temperature(set->cut.temperature);
    bool all_monotone = true;
    size_t waiting = 0;
    for (; *stages; stages++) {
        all_monotone &= ((*stages)->traits & TP_MONOTONE) != 0;
        if (may_wait(*stages))
            waiting++;
        else
            (*stages)->run(set, step);
    }
    if (top_p_first && waiting == 1)
        return TP_BY_APPROXIMATE_MASS;
    return all_monotone ? TP_AMONG_FEW : TP_ONLY_IF_TOP;
}

/* Lists the candidates, if they are few. */
static bool are_few(tp_candidates *set) {
    tp_view view = tp_blocks_reaching(set, set->cut.last.logit);
    return view.block_count <= TP_FEW_BLOCKS &&
           tp_list_view(set, &view, set->cut.last.logit) <= TP_FEW_TOKENS;
}

/* Draws from what the cheap stages have left of `before`. True if the others surely keep *winner.
 * Otherwise it is either untouched, or the token if it turns out to be kept. */
static bool draw_early(tp_candidates *set, tp_cut before, const tp_step *step,
                       const tp_stage *const *stages, tp_noise noise, tp_rank_key *winner) {
    winner_test test = run_cheap_stages(set, step, stages);
    if (test == TP_BY_APPROXIMATE_MASS)
        return tp_draw_in_nucleus(set, before, step->params->top_p, noise, winner);
    if (test == TP_AMONG_FEW && !are_few(set))
        return false;

    *winner = tp_gumbel_max(set, noise, NULL);
    if (winner->id == before.first.id)
        return true;
    if (test == TP_ONLY_IF_TOP)
        return false;

    /* What monotone stages keep of the best few tokens, they also keep of the whole row. */
    set->cut.temperature = before.temperature;
    tp_run_stages(set, step, stages);
    return tp_reaches_last(set, *winner);
}

static int32_t draw_then_filter(tp_candidates *set, const tp_step *step,
                                const tp_stage *const *stages, tp_noise noise) {
    const tp_cut before = set->cut;
    tp_rank_key winner = {-INFINITY, -1}; /* which no filter keeps */
    if (draw_early(set, before, step, stages, noise, &winner))
        return winner.id;

    tp_restore_cut(set, before);
    tp_run_stages(set, step, stages);
    return tp_reaches_last(set, winner) ? winner.id : tp_gumbel_max(set, noise, NULL).id;
}

TP_HOT_DRAW int32_t tp_filter_and_draw(tp_candidates *set, const tp_step *step,
                                       const tp_stage *const *stages) {
    tp_noise noise = tp_step_noise(step, TP_FOR_DRAW);
    for (; *stages; stages++) {
        if (can_defer(set, step, stages))
            return draw_then_filter(set, step, stages, noise);
        (*stages)->run(set, step);
    }
    return tp_gumbel_max(set, noise, NULL).id;
}
