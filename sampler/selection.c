/* Finding a place in the ranking without sorting: list a little more than is needed, and select. */
#include "sampler/candidates.h"

static tp_line select_by_count(const tp_candidates *set, const float *values, size_t count,
                               size_t rank) {
    tp_goal goal = {(double)rank, false, false, 0, {0, 0, 0, 0}};
    return set->kernels->select(values, count, &goal, set->ws->scratch);
}

/* The place of the listed token that is number `nth` among those tied on the line. */
static tp_place place_on_line(const tp_candidates *set, tp_line line, double nth) {
    tp_place place = tp_place_at_floor(line.key);
    if (nth < (double)line.ties) {
        const tp_list *list = &set->list;
        place.id =
            list->ids[set->kernels->find_tie(list->logits, list->count, line.key, (size_t)nth)];
    }
    return place;
}

/* Lists the tokens that reach the `rank`-th best block maximum: at least `rank` of the row's. */
static size_t list_best_blocks(tp_candidates *set, size_t rank) {
    if (rank >= set->block_count)
        return tp_list_all(set);
    return tp_list_down_to(set,
                           select_by_count(set, set->ws->block_maxima, set->block_count, rank).key);
}

static void list_at_least(tp_candidates *set, size_t count) {
    if (tp_is_listed(set))
        return;
    /* As `count` nears the number of blocks, the best tokens share blocks, and fewer blocks will
     * do. Evenly spread tokens fill a share 1 - e^-x of them, just under x / (1 + x / 2). */
    double blocks = (double)set->block_count, x = (1.1 * (double)count + 8) / blocks;
    size_t guess = (size_t)(blocks * x / (1 + x / 2)) + 1;
    if (guess < count && list_best_blocks(set, guess) >= count)
        return;
    if (list_best_blocks(set, count) < count)
        tp_list_all(set);
}

tp_place tp_place_at_rank(tp_candidates *set, size_t rank) {
    tp_settle(set);
    if (rank == 1)
        return set->window.first;
    list_at_least(set, rank);
    if (set->list.count <= rank)
        return tp_place_at_floor(set->list_floor);
    tp_line line = select_by_count(set, set->list.logits, set->list.count, rank);
    return place_on_line(set, line, (double)rank - line.above);
}

tp_place tp_place_at_share(tp_candidates *set, double share) {
    double mass = tp_mass(set), amount = tp_product(mass, share * TP_AS_TYPED);
    if (amount <= 1)
        return set->window.first;
    if (!tp_is_listed(set)) {
        /* Tokens this light cannot add up to what lies below the line, however many they are. */
        double light = 0.9 * (mass - amount) / (double)set->row.length - 0x1p-46;
        tp_list_down_to(set,
                        light > 0x1p-46 ? tp_place_at_weight(set, tp_log(light)).logit : -FLT_MAX);
    }
    tp_goal goal = {amount, true, false, 0, tp_weighting_of(set)};
    tp_line line = set->kernels->select(set->list.logits, set->list.count, &goal, set->ws->scratch);
    return place_on_line(set, line, ceil((amount - line.above) / (line.tied / (double)line.ties)));
}

void tp_settle(tp_candidates *set) {
    if (!set->deferred.pending)
        return;
    tp_place last = set->window.last;
    double temperature = set->temperature;
    set->deferred.pending = false;
    set->window.last = tp_place_at_floor(set->deferred.floor);
    set->temperature = set->deferred.temperature;
    tp_place edge = tp_place_at_share(set, set->deferred.top_p);
    set->temperature = temperature;
    tp_narrow(set, tp_ranks_above(edge, last) ? edge : last);
}
