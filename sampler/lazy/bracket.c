/* The ranking is settled from the top down, a round at a time, to a frontier. Below it, any logit
 * that is not settled may yet fall, even to -inf. A monotone filter keeps no more for those tokens
 * being fewer or lighter. So running the leading monotone stages twice brackets what they keep:
 *
 *   least    as if the unsettled tokens were banned;
 *   most     as if they all stayed as they are. That bounds the truth only if it ends above the
 *            frontier, since further down one of them may be holding another token's rank.
 *
 * When the two agree the set is known, and the other stages run on it. A draw needs less: the
 * winner of any superset is the true winner if it is settled and among the least. */
#include "sampler/lazy/bracket.h"

#include "sampler/draw/gumbel.h"
#include "sampler/scan.h"

/* The set is scratch here. Each keep_ function makes it anew, and so does a round. */
typedef struct lazy_step {
    tp_candidates *set;
    const tp_step *step;
    tp_lazy_source *first, *last; /* what the last has settled, all have */
    const tp_stage *monotone[TP_STAGE_COUNT + 1];
    size_t top_k;   /* of those stages; or 0 */
    tp_cut whole;   /* every token that is not known to be banned */
    float frontier; /* every token that reaches it is settled */
    size_t count;   /* of those */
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
 * mostly wins, then the top k, and then about four times as many each round. The more that a later
 * source has ruled out, the more it will, so the round allows for those too. */
static size_t ranks_needed(const lazy_step *self) {
    size_t seen = self->last != self->first ? self->last->settled_count : 0;
    size_t ruled_out = seen - tp_min_size(seen, self->count);
    if (self->count == 0)
        return 1 + 2 * ruled_out;
    return ruled_out / 2 + (self->count < self->top_k ? self->top_k : 4 * self->count + 16);
}

/* One round. It lowers the frontier by a stride of the ranking, and settles all that is above it.
 * False once the frontier has no more use: it is at the bottom, nothing is left, or a source gave
 * up.
 *
 * Bounds put many tokens above each true logit, so there a round also stops at a floor: where it
 * has the ranks that are needed, or has reached `goal`, the lowest logit that the caller cares for.
 * Say that the first round settles the best 64 bounds, 25 to 21, and their logits are 19 or less.
 * None reaches the frontier of 21. So the second round settles the bounds down to 19 and no
 * further, and then the top token is known. */
static bool lower_frontier(lazy_step *self, float goal) {
    tp_candidates *set = self->set;
    float floor = self->first->gives_bounds && goal < self->frontier ? goal : -FLT_MAX;
    floor = tp_max_float(floor, select_floor(self, self->first, ranks_needed(self)));
    tp_restore_cut(set, self->whole);
    tp_narrow(set, tp_cutoff_at_logit(floor));
    self->frontier =
        tp_max_float(floor, tp_cutoff_at_rank(set, self->count + self->first->stride).logit);

    for (tp_lazy_source *source = self->first; source; source = source->next) {
        self->count = settle_to_frontier(self, source);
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
    const tp_cut most = self->set->cut;
    size_t most_count = tp_list_all(self->set);
    keep_least(self);
    bool agree = tp_count_reaching(self->set, self->frontier) >= most_count;
    tp_restore_cut(self->set, most);
    return agree;
}

/* Leaves a superset of the true set, by the stages that need only the top token, and by a floor for
 * top-k. Returns whether it is the true set, since no stage needs the ranking. */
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
static double share_if_settled(void *context, tp_rank_key token) {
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

/* The winner of the set, were it all settled. A draw finds the best settled token, and on the way
 * it meets every other that might beat it. The first source settles those challengers, and the draw
 * is repeated, to find the ones that the next source has to see. The best score only rises, so a
 * token that one draw has passed over cannot win a later one. The draw after the last source only
 * picks the winner. False if a source gave up. */
static bool draw_settled(const lazy_step *self, tp_noise noise, tp_rank_key *winner) {
    tp_candidates *set = self->set;
    const bool is_all_settled = set->cut.last.logit >= self->frontier;
    for (tp_lazy_source *source = self->first;; source = source->next) {
        lazy_draw draw = {self, source, false};
        tp_residual settled = {share_if_settled, &draw};
        *winner = tp_gumbel_max(set, noise, is_all_settled ? NULL : &settled);
        if (!draw.has_challengers || !source)
            return true;
        tp_settle_queued(source);
        if (source->gave_up)
            return false;
        tp_loosen_maxima(set);
        tp_drop_list(set);
    }
}

/* Whether the most is worth finding for the sake of a token. Bounds are too heavy for top-p to end
 * above the frontier, unless top-k has dropped them, or the frontier has passed the token. */
static bool most_may_drop(const lazy_step *self, tp_rank_key token) {
    const bool has_top_k = self->top_k > 0 && self->top_k <= self->count;
    return !self->first->gives_bounds || token.logit >= self->frontier || has_top_k;
}

/* The winner of a superset is the token if it is the top one, or among the least. If even the most
 * leaves it out, their winner takes its place: they end above the frontier, and so are all settled.
 * A winner that is in between takes another round. */
static bool draw_lazily(lazy_step *self, int32_t *token) {
    tp_candidates *set = self->set;
    const tp_noise noise = tp_step_noise(self->step, TP_FOR_DRAW);
    const bool is_true_set = keep_superset(self);
    tp_rank_key winner;
    if (!draw_settled(self, noise, &winner))
        return false;
    while (!is_true_set && winner.id != self->whole.first.id) {
        if (winner.logit >= self->frontier) {
            keep_least(self);
            if (tp_reaches_last(set, winner))
                break;
        }
        if (most_may_drop(self, winner) && keep_most(self) && !tp_reaches_last(set, winner))
            winner = tp_gumbel_max(set, noise, NULL);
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

    for (float goal = -FLT_MAX; lower_frontier(&self, goal);) {
        if (self.count == 0)
            continue;
        if (only_draws(step, stages, token != NULL))
            return draw_lazily(&self, token);
        if (keep_exactly(&self)) {
            tp_run_stages(set, step, stages);
            if (token)
                *token = tp_gumbel_max(set, tp_step_noise(step, TP_FOR_DRAW), NULL).id;
            return true;
        }
        keep_superset(&self);
        goal = set->cut.last.logit;
    }
    return false;
}
