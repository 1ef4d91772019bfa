/* The ranking is settled from the top down, a round at a time, to a frontier. Below it, any logit
 * that is not settled may yet fall, even to -inf. A monotone filter keeps no more for those tokens
 * being fewer or lighter. So running the leading monotone stages twice brackets what they keep:
 *
 *   least    as if the unsettled tokens were banned;
 *   most     as if they all stayed as they are. That bounds the truth only if it ends above the
 *            frontier, since further down one of them may be holding another token's rank.
 *
 * When the two agree the set is known, and the other stages run on it. A draw needs less: the
 * winner of any superset is the true winner if it is settled and among the least.
 *
 * A source settles a token in place, in the logits or the mask that the set reads. So a usual step,
 * in tp_run_lazily at the end of this file, is three moves on one row:
 *
 *   1. lower_frontier, until some token stays above the frontier. That is the true top token.
 *   2. keep_superset and draw_settled, which give a winner. Mostly it is the top token.
 *   3. is_surely_kept or is_surely_dropped, for any other winner. If neither holds, the frontier is
 *      lowered, and they are asked again. */
#include "sampler/lazy/bracket.h"

#include "sampler/draw/gumbel.h"
#include "sampler/scan.h"

/* The set is scratch here. Each keep_ function, question and round makes it anew from `whole`. */
typedef struct lazy_step {
    tp_candidates *set;
    const tp_step *step;
    tp_lazy_source *first, *last; /* what the last has settled, all have */
    const tp_stage *monotone[TP_STAGE_COUNT + 1];
    size_t top_k;          /* of those stages; or 0 */
    tp_cut whole;          /* every token that is not known to be banned */
    float frontier;        /* every token that reaches it is settled */
    size_t above_frontier; /* how many do */
} lazy_step;

/* ---- The settled tokens ---- */

/* Leaves as candidates only the tokens that `source` has settled, and counts them. */
static size_t keep_settled(const lazy_step *self, const tp_lazy_source *source) {
    tp_candidates *set = self->set;
    tp_list list = {set->list.logits, set->list.ids, 0};
    for (size_t block = 0; block < set->block_count; block++) {
        const uint32_t *words = source->settled + block * TP_BLOCK_WORDS;
        if (!(words[0] | words[1] | words[2] | words[3]))
            continue;
        float logits[TP_BLOCK + TP_PADDING];
        set->kernels->read_block(&set->row, block, logits);
        for (size_t half = 0; half < TP_BLOCK; half += 64) {
            uint64_t bits = words[half / 32] | (uint64_t)words[half / 32 + 1] << 32;
            for (; bits; bits &= bits - 1) {
                size_t i = half + tp_lowest_bit(bits);
                list.logits[list.count] = logits[i];
                list.ids[list.count] = (int32_t)(block * TP_BLOCK + i);
                list.count += logits[i] > -INFINITY;
            }
        }
    }
    tp_fill(list.logits, list.count, list.count + TP_PADDING, -INFINITY);
    set->list = list;
    tp_replace_logits(set, self->whole.first);
    return list.count;
}

/* The logit of number `rank` among the tokens that `source` has settled, which the true token of
 * that rank must reach; or -FLT_MAX. Without bounds, the frontier tells as much. */
static float select_floor(const lazy_step *self, const tp_lazy_source *source, size_t rank) {
    if (!self->first->gives_bounds || rank == 0 || source->settled_count < rank ||
        keep_settled(self, source) < rank)
        return -FLT_MAX;
    return tp_select_by_count(self->set, self->set->list.logits, self->set->list.count, rank).key;
}

/* ---- The frontier ---- */

/* Has a source settle all that reaches the frontier, and counts the tokens that still do. Reading
 * the block of one that may have fallen also keeps that block's maximum true. */
static size_t settle_to_frontier(const lazy_step *self, tp_lazy_source *source) {
    tp_candidates *set = self->set;
    tp_narrow(set, tp_cutoff_at_logit(self->frontier));
    const size_t listed = tp_list_all(set);
    const int32_t *ids = set->list.ids;
    for (size_t i = 0; i < listed; i++)
        if (!tp_is_settled_by(source, ids[i]))
            tp_queue(source, ids[i]);
    tp_settle_queued(source);
    tp_drop_list(set);

    float logits[TP_BLOCK + TP_PADDING];
    size_t count = 0, latest = SIZE_MAX;
    for (size_t i = 0; i < listed; i++) {
        const size_t id = (size_t)ids[i], block = id / TP_BLOCK;
        const bool may_have_fallen = source->gives_bounds || !tp_bit(set->row.mask, id);
        if (may_have_fallen && block != latest)
            set->ws->block_maxima[block] =
                set->kernels->read_block(&set->row, latest = block, logits);
        count += !may_have_fallen || logits[id % TP_BLOCK] >= self->frontier;
    }
    return count;
}

/* How many tokens the next round should leave above the frontier: first the top one, since it
 * mostly wins, then the top k, and then about four times as many each round. `ruled_out` is 0
 * unless a second source has banned tokens, in which case it will likely ban as many more. */
static size_t ranks_needed(const lazy_step *self) {
    size_t seen = self->last != self->first ? self->last->settled_count : 0;
    size_t ruled_out = seen - tp_min_size(seen, self->above_frontier);
    if (self->above_frontier == 0)
        return 1 + 2 * ruled_out;
    return ruled_out / 2 +
           (self->above_frontier < self->top_k ? self->top_k : 4 * self->above_frontier + 16);
}

/* Where the frontier goes next: down by a stride of the ranking. The set is left reaching that far.
 *
 * Bounds put many tokens above each true logit, so there it stops early: where it has the ranks
 * that are needed, or at `goal`, a logit that the caller wants it to pass (-FLT_MAX for none). Say
 * that the first round settles the best 64 bounds, 25 to 21, and their logits are 19 or less. None
 * reaches the frontier of 21. So the second round stops at 19, and then the top token is known. */
static float narrow_to_next_frontier(const lazy_step *self, float goal) {
    float stop = self->first->gives_bounds && goal < self->frontier ? goal : -FLT_MAX;
    stop = tp_max_float(stop, select_floor(self, self->first, ranks_needed(self)));
    tp_restore_cut(self->set, self->whole);
    tp_narrow(self->set, tp_cutoff_at_logit(stop));
    const size_t rank = self->above_frontier + self->first->stride;
    return tp_max_float(stop, tp_cutoff_at_rank(self->set, rank).logit);
}

/* One round. False if being lazy is of no more use: a source gave up, or the row is all settled. */
static bool lower_frontier(lazy_step *self, float goal) {
    tp_candidates *set = self->set;
    self->frontier = narrow_to_next_frontier(self, goal);
    for (tp_lazy_source *source = self->first; source; source = source->next) {
        self->above_frontier = settle_to_frontier(self, source);
        if (source->gave_up)
            return false;
    }
    if (tp_find_top(set) != TOKPICK_OK)
        return false;
    self->whole = set->cut;
    return self->frontier > -FLT_MAX;
}

/* ---- The two sets that bracket the truth ---- */

/* Under bounds the settled tokens below the frontier count too, since they are most of the
 * mass that lies there. */
static void keep_least(const lazy_step *self) {
    if (self->first->gives_bounds) {
        keep_settled(self, self->last);
    } else {
        tp_restore_cut(self->set, self->whole);
        tp_narrow(self->set, tp_cutoff_at_logit(self->frontier));
        tp_list_all(self->set);
    }
    tp_run_stages(self->set, self->step, self->monotone);
}

/* Finds where the most ends. False if that is below the frontier, so that it tells nothing. */
static bool find_most(const lazy_step *self, tp_cut *most) {
    tp_restore_cut(self->set, self->whole);
    tp_run_stages(self->set, self->step, self->monotone);
    *most = self->set->cut;
    return most->last.logit >= self->frontier;
}

/* If the two agree, leaves the set as they have it. */
static bool keep_exactly(const lazy_step *self) {
    tp_cut most;
    if (!find_most(self, &most))
        return false;
    size_t most_count = tp_list_all(self->set);
    keep_least(self);
    bool agree = tp_count_reaching(self->set, self->frontier) >= most_count;
    tp_restore_cut(self->set, most);
    return agree;
}

/* Leaves a superset of the true set. The temperature and min-p need only the top token, and run.
 * Top-p is skipped. Top-k drops what is below the k-th best settled logit, even one under the
 * frontier, since the true k-th is no lower. Returns whether it is the true set. */
static bool keep_superset(const lazy_step *self) {
    bool ran_all = true;
    float floor = select_floor(self, self->last, self->top_k);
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

/* ---- Drawing ---- */

typedef struct lazy_draw {
    const lazy_step *step;
    tp_lazy_source *settling; /* it is given the challengers that have come as far as it */
    bool has_challengers;
} lazy_draw;

/* Lets only settled tokens take part in a draw, which asks about each token that could win. */
static double admit_or_queue(void *context, tp_rank_key token) {
    lazy_draw *draw = (lazy_draw *)context;
    tp_lazy_source *source = draw->step->first;
    while (source && tp_is_settled_by(source, token.id))
        source = source->next;
    if (!source)
        return 1;
    if (source == draw->settling)
        tp_queue(source, token.id);
    draw->has_challengers = true;
    return 0;
}

/* Finds the best settled token, and returns whether any other might beat it. Those challengers are
 * queued with `settling`, unless that is NULL. */
static bool draw_with_challengers(const lazy_step *self, tp_noise noise, tp_lazy_source *settling,
                                  tp_rank_key *winner) {
    lazy_draw draw = {self, settling, false};
    const tp_residual settled = {admit_or_queue, &draw};
    const bool is_all_settled = self->set->cut.last.logit >= self->frontier;
    *winner = tp_gumbel_max(self->set, noise, is_all_settled ? NULL : &settled);
    return draw.has_challengers;
}

/* The winner of the set, were it all settled. Each source in turn settles a draw's challengers. The
 * best score only rises, so a token that one draw has passed over cannot win a later one. False if
 * a source gave up. */
static bool draw_settled(const lazy_step *self, tp_noise noise, tp_rank_key *winner) {
    for (tp_lazy_source *source = self->first; source; source = source->next) {
        if (!draw_with_challengers(self, noise, source, winner))
            return true;
        tp_settle_queued(source);
        if (source->gave_up)
            return false;
        tp_loosen_maxima(self->set);
        tp_drop_list(self->set);
    }
    draw_with_challengers(self, noise, NULL, winner);
    return true;
}

/* Every monotone stage keeps the top token. Any other must be among the least. */
static bool is_surely_kept(const lazy_step *self, tp_rank_key token) {
    if (token.id == self->whole.first.id)
        return true;
    if (token.logit < self->frontier)
        return false;
    keep_least(self);
    return tp_reaches_last(self->set, token);
}

/* Whether even the most leaves the token out, in which case it sets `most`. Finding that is wasted
 * while bounds weigh on top-p: until top-k drops them, or the frontier has passed the token. */
static bool is_surely_dropped(const lazy_step *self, tp_rank_key token, tp_cut *most) {
    const bool has_top_k = self->top_k > 0 && self->top_k <= self->above_frontier;
    if (self->first->gives_bounds && token.logit < self->frontier && !has_top_k)
        return false;
    return find_most(self, most) && tp_ranks_above(most->last, token);
}

/* Draws from a superset, and then learns whether the true set has that winner. */
static bool draw_lazily(lazy_step *self, int32_t *token) {
    const tp_noise noise = tp_step_noise(self->step, TP_FOR_DRAW);
    const bool is_true_set = keep_superset(self);
    tp_rank_key winner;
    if (!draw_settled(self, noise, &winner))
        return false;
    while (!is_true_set && !is_surely_kept(self, winner)) {
        tp_cut most;
        if (is_surely_dropped(self, winner, &most)) {
            tp_restore_cut(self->set, most); /* a smaller superset, which is all settled */
            winner = tp_gumbel_max(self->set, noise, NULL);
        } else if (!lower_frontier(self, winner.logit)) { /* undecided, so settle more */
            return false;
        }
    }
    *token = winner.id;
    return true;
}

/* ---- The step ---- */

/* Mirostat learns from the exact set, even where a temperature of 0 has spared it running. */
static bool only_draws(const tp_step *step, const tp_stage *const *after_monotone, bool draws) {
    return draws && !*after_monotone && tp_steering_stage(step->params) < 0;
}

bool tp_may_be_lazy(const tp_step *step, const tp_stage *const *stages, bool draws,
                    bool gives_bounds) {
    for (; *stages && (*stages)->traits & TP_MONOTONE; stages++) {
        tp_filter *run = (*stages)->run;
        bool keeps_all = run == tp_temperature && step->params->temperature > 0;
        bool needs_whole_mass = run == tp_top_p && gives_bounds;
        if (!keeps_all && !needs_whole_mass)
            return true;
    }
    return only_draws(step, stages, draws);
}

/* Once top-k has run, nothing sees any but the best k. Before it, top-p weighs every token. A draw
 * that follows only the top token's threshold is decided by that token and its winner. */
size_t tp_count_deciding(const tp_step *step, const tp_stage *const *stages, bool draws) {
    const tokpick_params *params = step->params;
    for (; *stages && (*stages)->traits & TP_MONOTONE && (*stages)->run != tp_top_p; stages++) {
        if ((*stages)->run == tp_temperature && params->temperature == 0)
            return 1;
        if ((*stages)->run == tp_top_k)
            return params->top_k < TOKPICK_MAX_VOCAB ? (size_t)params->top_k : SIZE_MAX;
    }
    return only_draws(step, stages, draws) && params->min_keep <= 1 ? 2 : SIZE_MAX;
}

bool tp_run_lazily(tp_candidates *set, const tp_step *step, const tp_stage *const *stages,
                   tp_lazy_source *sources, int32_t *token) {
    if (set->cut.first.logit == INFINITY || sources->gave_up)
        return false;
    const float frontier = INFINITY; /* nothing is settled yet */
    lazy_step self = {set, step, sources, sources, {NULL}, 0, set->cut, frontier, 0};
    while (self.last->next)
        self.last = self.last->next;
    for (size_t i = 0; *stages && (*stages)->traits & TP_MONOTONE; i++, stages++) {
        self.monotone[i] = *stages;
        if ((*stages)->run == tp_top_k)
            self.top_k = tp_at_most_vocab(set, step->params->top_k);
    }

    while (self.above_frontier == 0) /* until the top token is known */
        if (!lower_frontier(&self, -FLT_MAX))
            return false;
    if (only_draws(step, stages, token != NULL)) /* as with top-k, temperature, top-p and min-p */
        return draw_lazily(&self, token);

    while (!keep_exactly(&self)) { /* for the other stages, or for a caller that wants the set */
        keep_superset(&self);
        if (!lower_frontier(&self, set->cut.last.logit))
            return false;
    }
    tp_run_stages(set, step, stages);
    if (token)
        *token = tp_gumbel_max(set, tp_step_noise(step, TP_FOR_DRAW), NULL).id;
    return true;
}
