/* Settling only ever lowers a logit: to -inf for a token that the grammar rules out, and from its
 * bound to its value in a head's row. The ranking is settled from the top down, a round at a time,
 * to a frontier. A monotone filter keeps no more for the tokens below that being fewer or lighter.
 * So running the leading monotone stages twice brackets what they truly keep:
 *
 *   least    as if the unsettled tokens were banned;
 *   most     as if they all stayed as they are. That bounds the truth only if it ends above the
 *            frontier, since further down one of them may be holding another token's rank.
 *
 * When the two agree the set is known, and the other stages run on it. A draw needs less: the
 * winner of any superset is the true winner if it is settled and among the least. */
#include "sampler/draw/lazy.h"

#include "sampler/draw/gumbel.h"
#include "sampler/head/settle.h"
#include "sampler/scan.h"

#define TP_FIRST_CHECKS 8

typedef struct lazy_step {
    tp_candidates *set;
    const tp_step *step;
    tp_checker *checker; /* or NULL */
    const tp_stage *monotone[TP_STAGE_COUNT + 1];
    tp_cut whole;       /* every token that is not known to be banned */
    float frontier;     /* every token that reaches it is settled */
    size_t legal_count; /* of those */
} lazy_step;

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

/* 0 if it is off. */
static size_t top_k_of(const lazy_step *self) {
    int64_t top_k = self->step->params->top_k;
    return top_k > 0 ? tp_at_most_vocab(self->set, top_k) : 0;
}

/* The rank that the frontier goes down to next. A grammar's checks cost about the same for each
 * rank. A head's logits are many more for each, so it starts with the top token alone, which mostly
 * wins. Its rounds cost more too, so it then takes longer strides. */
static size_t next_rank(const lazy_step *self) {
    size_t checked = self->checker ? self->checker->checked_count : 0;
    if (!tp_has_head(self->set))
        return self->legal_count + TP_FIRST_CHECKS + checked / 2;
    if (self->legal_count == 0)
        return 1 + 2 * checked;
    size_t top_k = top_k_of(self);
    size_t illegal = checked > self->legal_count ? checked - self->legal_count : 0;
    return illegal / 2 + (self->legal_count < top_k ? top_k : 4 * self->legal_count + 16);
}

/* With a head it goes no further than `goal`, if that is below it. False once the frontier has no
 * more use: it has reached the bottom, or nothing is legal, or the whole row is needed. */
static bool lower_frontier(lazy_step *self, float goal) {
    tp_candidates *set = self->set;
    size_t rank = next_rank(self);
    float floor = tp_has_head(set) && goal < self->frontier ? goal : -FLT_MAX;
    if (tp_has_head(set) && !tp_settle_best(set, rank, floor))
        return false;
    if (tp_has_head(set))
        self->whole = set->cut;

    tp_restore_cut(set, self->whole);
    self->frontier = tp_max_float(floor, tp_cutoff_at_rank(set, rank).logit);
    tp_narrow(set, tp_cutoff_at_logit(self->frontier));
    self->legal_count = tp_list_all(set);
    if (self->checker) {
        for (size_t i = 0; i < set->list.count; i++)
            tp_queue_check(self->checker, set->list.ids[i]);
        tp_check_queued(self->checker);
        self->legal_count = count_legal(set);
        if (tp_find_top(set) != TOKPICK_OK)
            return false;
        self->whole = set->cut;
    }
    return self->frontier > -FLT_MAX;
}

/* A head has computed many tokens that turned out to be below the frontier. They are most of the
 * mass that is, so they count. */
static void keep_least(const lazy_step *self) {
    tp_candidates *set = self->set;
    tp_restore_cut(set, self->whole);
    if (tp_has_head(set)) {
        tp_list_exact(set, self->checker ? set->ws->checked : NULL);
    } else {
        tp_narrow(set, tp_cutoff_at_logit(self->frontier));
        tp_list_all(set);
    }
    tp_run_stages(set, self->step, self->monotone);
}

/* False if it reaches below the frontier. */
static bool keep_most(const lazy_step *self) {
    tp_restore_cut(self->set, self->whole);
    tp_run_stages(self->set, self->step, self->monotone);
    return self->set->cut.last.logit >= self->frontier;
}

/* If the two agree, leaves the set as they have it. */
static bool keep_exactly(const lazy_step *self) {
    if (!keep_most(self))
        return false;
    size_t most_count = tp_list_all(self->set);
    keep_least(self);
    tp_narrow(self->set, tp_cutoff_at_logit(self->frontier));
    return tp_list_all(self->set) >= most_count;
}

/* ---- Drawing ---- */

/* A logit below which top-k surely keeps nothing, since that many exact tokens reach it. */
static float top_k_floor(const lazy_step *self) {
    for (const tp_stage *const *stage = self->monotone; *stage; stage++)
        if ((*stage)->run == tp_top_k && tp_has_head(self->set) && !self->checker)
            return tp_exact_logit_at_rank(self->set, top_k_of(self));
    return -FLT_MAX;
}

/* Runs those stages that need only the top token: the temperature and min-p. False if there are
 * others, which need the ranking, so that the set is a superset of the true one. */
static bool keep_by_top(const lazy_step *self) {
    bool ran_all = true;
    float floor = top_k_floor(self);
    tp_restore_cut(self->set, self->whole);
    tp_narrow(self->set, tp_cutoff_at_logit(floor));
    for (const tp_stage *const *stage = self->monotone; *stage; stage++) {
        bool counts_tokens = (*stage)->run == tp_min_p && self->step->params->min_keep > 1;
        if ((*stage)->traits & TP_NEEDS_EXACT_SET || counts_tokens)
            ran_all = false;
        else
            (*stage)->run(self->set, self->step);
    }
    return ran_all;
}

/* What a draw does with the unsettled tokens that might win, which it leaves out in any case. */
typedef enum challenger_fate { TP_COMPUTE, TP_CHECK, TP_IGNORE } challenger_fate;

typedef struct lazy_draw {
    const lazy_step *step;
    challenger_fate fate;
    size_t queued;
} lazy_draw;

static double share_if_settled(void *context, tp_rank_key token) {
    lazy_draw *draw = (lazy_draw *)context;
    const tp_candidates *set = draw->step->set;
    tp_checker *checker = draw->step->checker;
    if (token.logit >= draw->step->frontier)
        return 1;
    if (tp_has_head(set) && !tp_is_exact(set->head, token.id)) {
        if (draw->fate == TP_COMPUTE)
            tp_queue_logit(set->head, token.id), draw->queued++;
        return 0;
    }
    if (!checker)
        return 1;
    if (tp_bit(set->ws->checked, (size_t)token.id))
        return tp_bit(set->ws->legal, (size_t)token.id);
    if (draw->fate == TP_COMPUTE)
        draw->queued++; /* for the next draw to check, if it is still a challenger */
    else if (draw->fate == TP_CHECK)
        tp_queue_check(checker, token.id), draw->queued++;
    return 0;
}

/* The winner of the set, were it all settled. A draw finds the best settled token, and on the way
 * it meets every other that might beat it. These challengers are settled together, and the draw is
 * repeated: first their logits are computed, and then the grammar checks those that still might
 * win. False if the whole row is needed. */
static bool draw_settled(const lazy_step *self, tp_noise noise, tp_rank_key *winner) {
    tp_candidates *set = self->set;
    lazy_draw draw = {self, tp_has_head(set) ? TP_COMPUTE : TP_CHECK, 0};
    tp_residual settled = {share_if_settled, &draw};
    *winner = tp_gumbel_max(set, noise, set->cut.last.logit < self->frontier ? &settled : NULL);
    while (draw.queued > 0) {
        if (draw.fate == TP_CHECK)
            tp_check_queued(self->checker);
        else if (!tp_compute_queued(set->head))
            return false;
        tp_loosen_maxima(set);
        tp_restore_cut(set, set->cut);
        draw.fate = draw.fate == TP_COMPUTE && self->checker ? TP_CHECK : TP_IGNORE;
        draw.queued = 0;
        *winner = tp_gumbel_max(set, noise, &settled);
    }
    return true;
}

static bool is_surely_kept(const lazy_step *self, tp_rank_key token) {
    if (token.id == self->whole.first.id)
        return true;
    if (token.logit < self->frontier)
        return false;
    keep_least(self);
    return tp_reaches_last(self->set, token);
}

/* If so, the set is left as the most. A head's bounds are too heavy for top-p to end above the
 * frontier, unless top-k has dropped them, or the frontier has passed the token. */
static bool is_surely_dropped(const lazy_step *self, tp_rank_key token) {
    bool has_top_k = top_k_of(self) > 0 && top_k_of(self) <= self->legal_count;
    if (tp_has_head(self->set) && token.logit < self->frontier && !has_top_k)
        return false;
    return keep_most(self) && !tp_reaches_last(self->set, token);
}

/* A winner that even the most leaves out gives way to theirs. One in between takes another round.
 */
static bool draw_lazily(lazy_step *self, int32_t *token) {
    tp_noise noise = tp_step_noise(self->step, TP_FOR_DRAW);
    bool is_true_set = keep_by_top(self);
    tp_rank_key winner;
    if (!draw_settled(self, noise, &winner))
        return false;
    while (!is_true_set && !is_surely_kept(self, winner)) {
        if (is_surely_dropped(self, winner))
            winner = tp_gumbel_max(self->set, noise, NULL);
        else if (!lower_frontier(self, winner.logit))
            return false;
    }
    *token = winner.id;
    return true;
}

/* ---- The step ---- */

/* Mirostat learns from the exact set, even where a temperature of 0 has spared it running. */
static bool only_draws(const tp_step *step, const tp_stage *const *after_monotone, bool draws) {
    return draws && !*after_monotone && tp_steering_stage(step->params) < 0;
}

bool tp_may_be_lazy(const tp_step *step, const tp_stage *const *stages, bool draws, bool of_head) {
    for (; *stages && (*stages)->traits & TP_MONOTONE; stages++) {
        tp_filter *run = (*stages)->run;
        bool keeps_all = run == tp_temperature && step->params->temperature > 0;
        bool needs_whole_mass = run == tp_top_p && of_head;
        if (!keeps_all && !needs_whole_mass)
            return true;
    }
    return only_draws(step, stages, draws);
}

bool tp_run_lazily(tp_candidates *set, const tp_step *step, const tp_stage *const *stages,
                   tp_checker *checker, int32_t *token) {
    if (set->cut.first.logit == INFINITY)
        return false;
    lazy_step self = {set, step, checker, {NULL}, set->cut, INFINITY, 0};
    for (size_t i = 0; *stages && (*stages)->traits & TP_MONOTONE; i++, stages++)
        self.monotone[i] = *stages;

    for (float goal = -FLT_MAX; lower_frontier(&self, goal);) {
        if (self.legal_count == 0)
            continue;
        if (only_draws(step, stages, token != NULL))
            return draw_lazily(&self, token);
        if (keep_exactly(&self)) {
            tp_run_stages(set, step, stages);
            if (token)
                *token = tp_gumbel_max(set, tp_step_noise(step, TP_FOR_DRAW), NULL).id;
            return true;
        }
        keep_by_top(&self);
        goal = set->cut.last.logit;
    }
    return false;
}
