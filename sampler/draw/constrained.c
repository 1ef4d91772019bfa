/* The grammar checks the ranking from the top down, a round at a time, to a frontier. The tokens
 * below it may or may not be legal, and a monotone filter keeps no more for there being fewer of
 * them. So running the leading monotone stages twice brackets what they truly keep:
 *
 *   least    as if nothing below the frontier were legal;
 *   most     as if everything were. That bounds the truth only if it ends above the frontier, since
 *            further down an illegal token may be holding a legal one's rank.
 *
 * When the two agree the set is known, and the other stages run on it. A draw needs less: the
 * winner of any superset is the true winner if it is legal and among the least. */
#include "sampler/draw/constrained.h"

#include "sampler/draw/gumbel.h"
#include "sampler/scan.h"

#define TP_FIRST_CHECKS 8

typedef struct constrained_step {
    tp_candidates *set;
    const tp_step *step;
    tp_checker *checker;
    const tp_stage *monotone[TP_STAGE_COUNT + 1];
    tp_cut whole;       /* every token that is not known to be illegal */
    float frontier;     /* every token that reaches it has been checked */
    size_t legal_count; /* of those */
} constrained_step;

/* ---- The frontier, and the two sets that bracket the truth ---- */

/* Counts the legal tokens of the list, and lowers the maxima of the others' blocks. */
static size_t count_legal(tp_candidates *set) {
    size_t legal_count = 0, tightened = SIZE_MAX;
    for (size_t i = 0; i < set->list.count; i++) {
        size_t id = (size_t)set->list.ids[i];
        float logits[TP_BLOCK + TP_PADDING];
        if (tp_bit(set->row.mask, id)) {
            legal_count++;
        } else if (id / TP_BLOCK != tightened) {
            tightened = id / TP_BLOCK;
            set->ws->block_maxima[tightened] =
                set->kernels->read_block(&set->row, tightened, logits);
        }
    }
    return legal_count;
}

/* False once the frontier has no more use: it has reached the bottom, or nothing is legal. */
static bool lower_frontier(constrained_step *self) {
    tp_candidates *set = self->set;
    size_t more = TP_FIRST_CHECKS + self->checker->checked_count / 2;
    tp_restore_cut(set, self->whole);
    self->frontier = tp_cutoff_at_rank(set, self->legal_count + more).logit;
    tp_narrow(set, tp_cutoff_at_logit(self->frontier));

    size_t count = tp_list_all(set);
    for (size_t i = 0; i < count; i++)
        tp_queue_check(self->checker, set->list.ids[i]);
    tp_check_queued(self->checker);
    self->legal_count = count_legal(set);

    if (self->frontier == -FLT_MAX || tp_find_top(set) != TOKPICK_OK)
        return false;
    self->whole = set->cut;
    return true;
}

static void keep_least(const constrained_step *self) {
    tp_restore_cut(self->set, self->whole);
    tp_narrow(self->set, tp_cutoff_at_logit(self->frontier));
    tp_list_all(self->set);
    tp_run_stages(self->set, self->step, self->monotone);
}

/* False if it reaches below the frontier. */
static bool keep_most(const constrained_step *self) {
    tp_restore_cut(self->set, self->whole);
    tp_run_stages(self->set, self->step, self->monotone);
    return self->set->cut.last.logit >= self->frontier;
}

/* If the two agree, leaves the set as they have it. */
static bool keep_exactly(const constrained_step *self) {
    if (!keep_most(self))
        return false;
    size_t most_count = tp_list_all(self->set);
    keep_least(self);
    return tp_list_all(self->set) >= most_count;
}

/* ---- Drawing ---- */

/* Runs those stages that need only the top token: the temperature and min-p. False if there are
 * others, which need the ranking, so that the set is a superset of the true one. */
static bool keep_by_top(const constrained_step *self) {
    bool ran_all = true;
    tp_restore_cut(self->set, self->whole);
    for (const tp_stage *const *stage = self->monotone; *stage; stage++) {
        bool counts_tokens = (*stage)->run == tp_min_p && self->step->params->min_keep > 1;
        if ((*stage)->traits & TP_NEEDS_EXACT_SET || counts_tokens)
            ran_all = false;
        else
            (*stage)->run(self->set, self->step);
    }
    return ran_all;
}

/* Leaves a token from below the frontier out of the draw, and queues it. */
static double queue_challenger(void *context, tp_rank_key token) {
    const constrained_step *self = (const constrained_step *)context;
    if (token.logit >= self->frontier)
        return 1;
    tp_queue_check(self->checker, token.id);
    return 0;
}

static double share_if_legal(void *context, tp_rank_key token) {
    const tokpick_workspace *ws = (const tokpick_workspace *)context;
    return tp_bit(ws->checked, (size_t)token.id) && tp_bit(ws->legal, (size_t)token.id);
}

/* The winner among the set's legal tokens. A first draw finds the best one above the frontier. On
 * the way it meets every token from below that might beat it, and these challengers are checked
 * together. If there were any, a second draw lets the legal ones in. */
static tp_rank_key draw_legal(constrained_step *self, tp_noise noise) {
    tp_candidates *set = self->set;
    if (set->cut.last.logit >= self->frontier)
        return tp_gumbel_max(set, noise, NULL);

    tp_residual above_frontier = {queue_challenger, self}, legal = {share_if_legal, set->ws};
    size_t checked_before = self->checker->checked_count;
    tp_rank_key winner = tp_gumbel_max(set, noise, &above_frontier);
    tp_check_queued(self->checker);
    if (self->checker->checked_count == checked_before)
        return winner;
    tp_loosen_maxima(set);
    return tp_gumbel_max(set, noise, &legal);
}

static bool is_surely_kept(const constrained_step *self, tp_rank_key token) {
    if (token.id == self->whole.first.id)
        return true;
    if (token.logit < self->frontier)
        return false;
    keep_least(self);
    return tp_reaches_last(self->set, token);
}

/* A winner that even the most leaves out gives way to theirs. One in between needs more checks. */
static bool draw_constrained(constrained_step *self, int32_t *token) {
    tp_noise noise = tp_step_noise(self->step, TP_FOR_DRAW);
    bool is_true_set = keep_by_top(self);
    tp_rank_key winner = draw_legal(self, noise);
    while (!is_true_set && !is_surely_kept(self, winner)) {
        if (keep_most(self) && !tp_reaches_last(self->set, winner))
            winner = tp_gumbel_max(self->set, noise, NULL);
        else if (!lower_frontier(self))
            return false;
    }
    *token = winner.id;
    return true;
}

bool tp_run_constrained(tp_candidates *set, const tp_step *step, const tp_stage *const *stages,
                        tp_checker *checker, int32_t *token) {
    constrained_step self = {set, step, checker, {NULL}, set->cut, INFINITY, 0};
    bool narrows = false;
    for (size_t i = 0; *stages && (*stages)->traits & TP_MONOTONE; i++, stages++) {
        self.monotone[i] = *stages;
        narrows |= (*stages)->run != tp_temperature || step->params->temperature == 0;
    }
    /* Mirostat learns from the exact set, even where a temperature of 0 has spared it running. */
    bool only_draws = token && !*stages && tp_steering_stage(step->params) < 0;
    if (!(narrows || only_draws) || set->cut.first.logit == INFINITY)
        return false;

    while (lower_frontier(&self)) {
        if (self.legal_count == 0)
            continue;
        if (only_draws)
            return draw_constrained(&self, token);
        if (!keep_exactly(&self))
            continue;
        tp_run_stages(set, step, stages);
        if (token)
            *token = tp_gumbel_max(set, tp_step_noise(step, TP_FOR_DRAW), NULL).id;
        return true;
    }
    return false;
}
