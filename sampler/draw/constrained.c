/* The grammar is asked about the ranking from the top down, a round at a time, to a frontier. The
 * tokens below it may or may not be legal, and a monotone filter keeps no more for there being
 * fewer of them. So running the leading monotone stages twice brackets what they truly keep:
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

#define TP_FIRST_QUESTIONS 8

typedef struct constrained_step {
    tp_candidates *set; /* not narrowed */
    const tp_step *step;
    tp_questions *questions;
    const tp_stage *monotone[TP_STAGE_COUNT + 1];
    float frontier;     /* every token that reaches it has been asked about */
    size_t legal_count; /* of those */
} constrained_step;

/* False once the frontier has no more use: it has reached the bottom, or nothing is legal. */
static bool lower_frontier(constrained_step *self) {
    tp_candidates *set = self->set, asked = *set;
    size_t more = TP_FIRST_QUESTIONS + self->questions->asked_count / 2;
    self->frontier = tp_cutoff_at_rank(&asked, self->legal_count + more).logit;
    tp_narrow(&asked, tp_cutoff_at_logit(self->frontier));
    size_t count = tp_list_all(&asked), tightened = SIZE_MAX;
    for (size_t i = 0; i < count; i++)
        tp_queue_question(self->questions, asked.list.ids[i]);
    tp_ask_queued(self->questions);

    self->legal_count = 0;
    for (size_t i = 0; i < count; i++) {
        size_t id = (size_t)asked.list.ids[i];
        float logits[TP_BLOCK + TP_PADDING];
        if (tp_bit(set->row.mask, id)) {
            self->legal_count++;
        } else if (id / TP_BLOCK != tightened) {
            tightened = id / TP_BLOCK;
            set->ws->block_maxima[tightened] =
                set->kernels->read_block(&set->row, tightened, logits);
        }
    }
    return self->frontier > -FLT_MAX && tp_find_top(set) == TOKPICK_OK;
}

static tp_candidates keep_least(const constrained_step *self) {
    tp_candidates least = *self->set;
    tp_narrow(&least, tp_cutoff_at_logit(self->frontier));
    tp_list_all(&least);
    tp_run_stages(&least, self->step, self->monotone);
    return least;
}

static bool is_among_least(const constrained_step *self, tp_rank_key token) {
    return token.logit >= self->frontier && !tp_ranks_above(keep_least(self).range.last, token);
}

/* False if it reaches below the frontier. */
static bool keep_most(const constrained_step *self, tp_candidates *most) {
    *most = *self->set;
    tp_run_stages(most, self->step, self->monotone);
    return most->range.last.logit >= self->frontier;
}

/* Leaves a token that has not been answered for out of the draw, and queues it. */
static double queue_challenger(void *context, tp_rank_key token) {
    const constrained_step *self = (const constrained_step *)context;
    if (token.logit >= self->frontier)
        return 1;
    tp_queue_question(self->questions, token.id);
    return 0;
}

static double share_if_legal(void *context, tp_rank_key token) {
    const tokpick_workspace *ws = (const tokpick_workspace *)context;
    return tp_bit(ws->asked, (size_t)token.id) && tp_bit(ws->legal, (size_t)token.id);
}

/* The legal winner under the stages that depend on the top alone. A first draw finds every token
 * that may beat the best one above the frontier, so that they can be asked about together. */
static tp_rank_key draw_unranked(constrained_step *self, tp_noise noise, bool *is_final) {
    tp_candidates loose = *self->set;
    *is_final = true;
    for (const tp_stage **stage = self->monotone; *stage; stage++) {
        if ((*stage)->traits & TP_NEEDS_EXACT_SET ||
            ((*stage)->run == tp_min_p && self->step->params->min_keep > 1))
            *is_final = false;
        else
            (*stage)->run(&loose, self->step);
    }
    tp_residual first = {queue_challenger, self}, second = {share_if_legal, loose.ws};
    size_t asked_before = self->questions->asked_count;
    tp_rank_key winner =
        tp_gumbel_max(&loose, noise, loose.range.last.logit < self->frontier ? &first : NULL);
    tp_ask_queued(self->questions);
    if (self->questions->asked_count == asked_before)
        return winner;
    self->set->edited = true; /* the answers may have banned some blocks' best tokens */
    return tp_gumbel_max(&loose, noise, &second);
}

static bool draw_constrained(constrained_step *self, int32_t *token) {
    tp_noise noise = tp_step_noise(self->step, TP_FOR_DRAW);
    bool is_final;
    tp_rank_key winner = draw_unranked(self, noise, &is_final);
    while (!is_final && winner.id != self->set->range.first.id && !is_among_least(self, winner)) {
        tp_candidates most;
        if (keep_most(self, &most) && tp_ranks_above(most.range.last, winner))
            winner = tp_gumbel_max(&most, noise, NULL);
        else if (!lower_frontier(self))
            return false;
    }
    *token = winner.id;
    return true;
}

bool tp_run_constrained(tp_candidates *set, const tp_step *step, const tp_stage *const *stages,
                        tp_questions *questions, int32_t *token) {
    constrained_step self = {set, step, questions, {NULL}, INFINITY, 0};
    bool narrows = false;
    for (size_t i = 0; *stages && (*stages)->traits & TP_MONOTONE; i++, stages++) {
        self.monotone[i] = *stages;
        narrows |= (*stages)->run != tp_temperature || step->params->temperature == 0;
    }
    /* Mirostat learns from the exact set, even where a temperature of 0 has spared it running. */
    bool only_draws = token && !*stages && tp_steering_stage(step->params) < 0;
    if (!(narrows || only_draws) || set->range.first.logit == INFINITY)
        return false;

    while (lower_frontier(&self)) {
        if (self.legal_count == 0)
            continue;
        if (only_draws)
            return draw_constrained(&self, token);
        tp_candidates kept;
        if (!keep_most(&self, &kept))
            continue;
        size_t most_count = tp_list_all(&kept);
        kept = keep_least(&self);
        if (tp_list_all(&kept) < most_count)
            continue;
        *set = kept;
        tp_run_stages(set, step, stages);
        if (token)
            *token = tp_gumbel_max(set, tp_step_noise(step, TP_FOR_DRAW), NULL).id;
        return true;
    }
    return false;
}
