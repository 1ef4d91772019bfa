#include "sampler/candidates.h"

tp_view tp_blocks_reaching(const tp_candidates *set, float floor) {
    tokpick_workspace *ws = set->ws;
    tp_view view = {set->row, ws->live_blocks,
                    set->kernels->sift(ws->block_maxima, set->block_count, floor, ws->live_maxima,
                                       ws->live_blocks)};
    return view;
}

static void trim_list(tp_candidates *set) {
    set->list.count = set->kernels->keep(set->list, set->window);
}

size_t tp_list_down_to(tp_candidates *set, float floor) {
    tp_settle(set);
    floor = tp_max_float(floor, set->window.last.logit);
    if (set->has_list && set->list_floor <= floor)
        return set->list.count;
    tp_view view = tp_blocks_reaching(set, floor);
    set->list.count = set->kernels->gather(&view, &floor, 0, set->list);
    set->list_floor = floor;
    set->has_list = true;
    if (!tp_is_floor_alone(set))
        trim_list(set);
    return set->list.count;
}

void tp_narrow(tp_candidates *set, tp_place last) {
    if (tp_ranks_above(last, set->window.first))
        last = set->window.first;
    if (!tp_ranks_above(last, set->window.last))
        return;
    set->window.last = last;
    if (set->has_list && tp_ranks_above(last, tp_place_at_floor(set->list_floor)))
        trim_list(set);
}

void tp_narrow_sparing(tp_candidates *set, tp_place last, int64_t min_keep) {
    if (min_keep > 1) {
        tp_place spared = tp_place_at_rank(set, tp_at_most_vocab(set, min_keep));
        last = tp_ranks_above(last, spared) ? spared : last;
    }
    tp_narrow(set, last);
}

void tp_drop_above(tp_candidates *set, tp_place first) {
    tp_settle(set);
    if (!tp_ranks_above(set->window.first, first))
        return;
    set->window.first = first;
    set->lost_top = true;
    if (set->has_list)
        trim_list(set);
}

float tp_logit_of(tp_candidates *set, int32_t id) {
    tp_settle(set);
    if ((size_t)id >= set->row.length)
        return -INFINITY;
    float logits[TP_BLOCK + TP_PADDING];
    set->kernels->read_block(&set->row, (size_t)id / TP_BLOCK, logits);
    tp_place place = {logits[id % TP_BLOCK], id};
    if (set->forced)
        place.logit = place.logit == INFINITY ? 0 : -INFINITY;
    bool outside =
        tp_ranks_above(place, set->window.first) || tp_ranks_above(set->window.last, place);
    return outside ? -INFINITY : place.logit;
}
