#include "sampler/candidates.h"

/* ---- Listing and narrowing ---- */

TP_HOT_DRAW tp_view tp_blocks_reaching(const tp_candidates *set, float threshold) {
    tokpick_workspace *ws = set->ws;
    tp_view view = {set->row, ws->live_blocks,
                    set->kernels->compress_values(ws->block_maxima, set->block_count, threshold,
                                                  ws->live_maxima, ws->live_blocks)};
    return view;
}

TP_HOT_DRAW tp_view tp_live_blocks(const tp_candidates *set, float threshold) {
    tp_view view = tp_blocks_reaching(set, threshold);
    tp_rank_key last = set->cut.last;
    if (last.id != TP_LAST_ID) {
        tp_list live = {set->ws->live_maxima, set->ws->live_blocks, view.block_count};
        tp_rank_range blocks = {{INFINITY, 0}, {last.logit, last.id / TP_BLOCK}};
        view.block_count = set->kernels->compress_range(live, blocks);
    }
    return view;
}

static void trim_list(tp_candidates *set) {
    tp_rank_range range = {set->cut.first, set->cut.last};
    set->list.count = set->kernels->compress_range(set->list, range);
}

TP_HOT_DRAW size_t tp_list_view(tp_candidates *set, const tp_view *view, float threshold) {
    TP_ASSERT(set->listing != TP_LIST_ONLY && threshold >= set->cut.last.logit);
    set->list.count = set->kernels->compress_view(view, &threshold, 0, set->list);
    set->list_threshold = threshold;
    set->listing = TP_LISTED;
    if (!tp_is_threshold_alone(set))
        trim_list(set);
    return set->list.count;
}

size_t tp_list_down_to(tp_candidates *set, float threshold) {
    threshold = tp_max_float(threshold, set->cut.last.logit);
    if (set->listing != TP_UNLISTED && set->list_threshold <= threshold)
        return set->list.count;
    tp_view view = tp_live_blocks(set, threshold);
    return tp_list_view(set, &view, threshold);
}

TP_HOT_DRAW tp_list tp_gather(tp_candidates *set, const tp_view *view, const float *thresholds) {
    TP_ASSERT(set->listing != TP_LIST_ONLY);
    set->listing = TP_UNLISTED;
    set->list.count = set->kernels->compress_view(view, thresholds, 1, set->list);
    if (!tp_is_threshold_alone(set))
        trim_list(set);
    return set->list;
}

TP_HOT_DRAW void tp_narrow(tp_candidates *set, tp_rank_key last) {
    if (tp_ranks_above(last, set->cut.first))
        last = set->cut.first;
    if (!tp_ranks_above(last, set->cut.last))
        return;
    set->cut.last = last;
    if (set->listing != TP_UNLISTED &&
        tp_ranks_above(last, tp_cutoff_at_logit(set->list_threshold)))
        trim_list(set);
}

TP_HOT_DRAW void tp_narrow_sparing(tp_candidates *set, tp_rank_key last, int64_t min_keep) {
    if (min_keep > 1) {
        tp_rank_key spared = tp_cutoff_at_rank(set, tp_at_most_vocab(set, min_keep));
        last = tp_ranks_above(last, spared) ? spared : last;
    }
    tp_narrow(set, last);
}

void tp_drop_above(tp_candidates *set, tp_rank_key first) {
    TP_ASSERT(!tp_ranks_above(set->cut.last, first));
    if (!tp_ranks_above(set->cut.first, first))
        return;
    set->cut.first = first;
    set->cut.lost_top = true;
    if (set->listing != TP_UNLISTED)
        trim_list(set);
}

size_t tp_count_reaching(tp_candidates *set, float threshold) {
    if (set->listing == TP_UNLISTED && tp_is_threshold_alone(set)) {
        threshold = tp_max_float(threshold, set->cut.last.logit);
        tp_view view = tp_blocks_reaching(set, threshold);
        return set->kernels->count_reaching(&view, threshold);
    }
    size_t listed = tp_list_down_to(set, threshold), count = 0;
    if (set->list_threshold >= threshold)
        return listed;
    for (size_t i = 0; i < listed; i++)
        count += set->list.logits[i] >= threshold;
    return count;
}

float tp_row_logit(const tp_candidates *set, int32_t id) {
    if ((size_t)id >= set->row.length)
        return -INFINITY;
    float logits[TP_BLOCK + TP_PADDING];
    set->kernels->read_block(&set->row, (size_t)id / TP_BLOCK, logits);
    return logits[id % TP_BLOCK];
}

float tp_logit_of(const tp_candidates *set, int32_t id) {
    if (set->listing == TP_LIST_ONLY) {
        for (size_t i = 0; i < set->list.count; i++)
            if (set->list.ids[i] == id)
                return set->list.logits[i];
        return -INFINITY;
    }
    tp_rank_key key = {tp_row_logit(set, id), id};
    bool outside = tp_ranks_above(key, set->cut.first) || !tp_reaches_last(set, key);
    return outside ? -INFINITY : key.logit;
}

/* ---- Reductions ---- */

/* Weights are summed in units of 2^-46. One below e^-38 rounds to 0, even times its surprisal. */
#define TP_WEIGHTLESS_NATS 38

/* A fast mass skips blocks that cannot add up to this many nats below the top token. */
#define TP_FAST_MASS_NATS 13

/* The candidates as the kernels can weigh them: the row above a threshold, or else the list. */
static tp_view view_to_weigh(tp_candidates *set, tp_weighting *weighting) {
    *weighting = tp_weighting_of(set);
    /* An extreme temperature could magnify subnormals, which only the list has flushed. */
    if (!tp_is_listed(set) && tp_is_threshold_alone(set) &&
        tp_is_ordinary_temperature(set->cut.temperature)) {
        weighting->threshold =
            tp_max_float(tp_cutoff_at_weight(set, -TP_WEIGHTLESS_NATS).logit, set->cut.last.logit);
        return tp_blocks_reaching(set, weighting->threshold);
    }
    size_t count = tp_list_down_to(set, weighting->threshold);
    tp_view view = {tp_padded_source(set->list.logits, count), NULL, tp_block_count(count)};
    return view;
}

double tp_mass(tp_candidates *set) {
    tp_weighting weighting;
    tp_view view = view_to_weigh(set, &weighting);
    return set->kernels->sum_mass(&view, weighting);
}

double tp_least_mass(const tp_candidates *set) {
    TP_ASSERT(set->maxima == TP_MAXIMA_EXACT);
    if (set->forced)
        return 1;
    tp_view maxima = tp_view_of_maxima(set);
    return set->kernels->sum_mass(&maxima, tp_weighting_of(set));
}

static bool is_whole_row(const tp_candidates *set) {
    return set->listing != TP_LIST_ONLY && !set->cut.lost_top && set->cut.last.logit == -FLT_MAX &&
           set->cut.last.id == TP_LAST_ID && tp_is_ordinary_temperature(set->cut.temperature);
}

static tp_view weighty_blocks(tp_candidates *set) {
    double skipped = -TP_FAST_MASS_NATS - tp_log((double)set->row.length);
    return tp_blocks_reaching(set, tp_cutoff_at_weight(set, skipped).logit);
}

double tp_fast_mass(tp_candidates *set) {
    if (!is_whole_row(set))
        return tp_mass(set);
    tp_view view = weighty_blocks(set);
    return set->kernels->sum_fast_mass(&view, tp_weighting_of(set));
}

static tp_spread spread_from(tp_sums sums) {
    tp_spread spread = {sums.mass, sums.surprisal * TP_LN2 / sums.mass};
    return spread;
}

tp_spread tp_spread_of(tp_candidates *set) {
    tp_weighting weighting;
    tp_view view = view_to_weigh(set, &weighting);
    return spread_from(set->kernels->sum_surprisal(&view, weighting));
}

tp_spread tp_fast_spread_of(tp_candidates *set) {
    if (!is_whole_row(set))
        return tp_spread_of(set);
    tp_view view = weighty_blocks(set);
    return spread_from(set->kernels->sum_fast_surprisal(&view, tp_weighting_of(set)));
}

TP_HOT_DRAW tp_rank_key tp_cutoff_at_weight(const tp_candidates *set, double log_weight) {
    double gap = tp_product(set->cut.temperature, log_weight - TP_BOUNDARY_TOLERANCE);
    float top = set->cut.first.logit; /* which may be so large that it absorbs the gap */
    return tp_cutoff_at_logit(gap > 0 ? tp_float_above(top) : tp_threshold_from(top + gap));
}

/* Any cutoff between the same two candidates will do, so the exact mass is needed only if one lies
 * within the fast mass's error of the threshold. */
tp_rank_key tp_cutoff_at_probability(tp_candidates *set, double share, double surprisal) {
    if (is_whole_row(set)) {
        double log_weight = tp_log(share * tp_fast_mass(set)) - surprisal;
        tp_rank_key low = tp_cutoff_at_weight(set, log_weight - 2 * TP_FAST_MASS_ERROR);
        tp_rank_key high = tp_cutoff_at_weight(set, log_weight + 2 * TP_FAST_MASS_ERROR);
        if (tp_count_reaching(set, low.logit) == tp_count_reaching(set, high.logit))
            return low;
    }
    return tp_cutoff_at_weight(set, tp_log(share * tp_mass(set)) - surprisal);
}

float tp_light_threshold(const tp_candidates *set, double amount) {
    double light = 0.9 * amount / (double)set->row.length - 0x1p-46;
    return light > 0x1p-46 ? tp_cutoff_at_weight(set, tp_log(light)).logit : -FLT_MAX;
}

/* ---- Cutoffs without sorting: list a little more than is needed, and select ---- */

#define TP_SAMPLED_LOGITS 1024
#define TP_MANY_TIED_BLOCKS 32

tp_selection tp_select_by_count(const tp_candidates *set, const float *values, size_t count,
                                size_t rank) {
    tp_select_target target = {(double)rank, false, false, 0, {0, 0, 0, 0}};
    return set->kernels->select_threshold(values, count, &target, set->ws->scratch);
}

/* The key of the listed token that is number `nth` among those tied at the threshold. */
static tp_rank_key cutoff_among_ties(const tp_candidates *set, tp_selection found, double nth) {
    tp_rank_key key = tp_cutoff_at_logit(found.key);
    if (nth < (double)found.ties) {
        size_t at =
            set->kernels->find_tie(set->list.logits, set->list.count, found.key, (size_t)nth);
        key.id = set->list.ids[at];
    }
    return key;
}

/* Lists the tokens that reach the `rank`-th best block maximum: at least `rank` of them, if the
 * maxima are exact.
 *
 * On a level row that would be every token. But ties go to the lower id, so where many more blocks
 * tie than are wanted, the set is cut after the last wanted one. What is left is still the top of
 * the ranking, and the cut stays if that holds more than the `count` tokens that are sought. */
static size_t list_best_blocks(tp_candidates *set, size_t rank, size_t count) {
    if (rank >= set->block_count)
        return tp_list_all(set);
    const float *maxima = set->ws->block_maxima;
    tp_selection found = tp_select_by_count(set, maxima, set->block_count, rank);
    size_t wanted = rank - (size_t)found.above;
    if (found.ties > wanted + TP_MANY_TIED_BLOCKS) {
        const tp_cut whole = set->cut;
        size_t block = set->kernels->find_tie(maxima, set->block_count, found.key, wanted);
        tp_rank_key last = {found.key, (int32_t)((block + 1) * TP_BLOCK - 1)};
        tp_narrow(set, last);
        if (tp_list_down_to(set, found.key) > count)
            return set->list.count;
        tp_restore_cut(set, whole);
    }
    return tp_list_down_to(set, found.key);
}

/* For about as many tokens as there are blocks, or more, the maxima say little. So this guesses the
 * threshold from an even sample of the row, three deviations on the safe side. */
static size_t list_by_sample(tp_candidates *set, size_t count) {
    const tp_source *row = &set->row;
    size_t step = (row->length / TP_SAMPLED_LOGITS) | 1, sampled = 0;
    float *sample = set->ws->scratch;
    for (size_t id = step / 2; id < row->length; id += step) {
        float logit = tp_flush(tp_source_logit(row, id));
        sample[sampled] = logit;
        sampled += tp_is_finite(logit) && (!row->mask || tp_bit(row->mask, id));
    }
    double expected = (double)count / (double)step;
    size_t rank = (size_t)(expected + 3 * sqrt(expected)) + 2;
    if (rank >= sampled / 2)
        return tp_list_all(set);
    tp_fill(sample, sampled, sampled + TP_PADDING, -INFINITY);
    return tp_list_down_to(set, tp_select_by_count(set, sample, sampled, rank).key);
}

/* May also narrow the set, to more than `count` candidates. */
static void list_at_least(tp_candidates *set, size_t count) {
    if (tp_is_listed(set))
        return;
    /* As `count` nears the number of blocks, the best tokens share blocks, and fewer blocks will
     * do. Evenly spread tokens fill a share 1 - e^-x of them, just under x / (1 + x / 2). */
    double blocks = (double)set->block_count, x = (1.1 * (double)count + 8) / blocks;
    size_t guess = (size_t)(blocks * x / (1 + x / 2)) + 1;
    if (x > 1.5 ? list_by_sample(set, count) >= count
                : guess < count && list_best_blocks(set, guess, count) >= count)
        return;
    size_t rank = set->maxima == TP_MAXIMA_EXACT ? count : count + count / 4;
    while (list_best_blocks(set, rank, count) < count && !tp_is_listed(set))
        rank *= 2;
}

tp_rank_key tp_cutoff_at_rank(tp_candidates *set, size_t rank) {
    TP_ASSERT(rank > 0);
    if (rank == 1)
        return set->cut.first;
    const tp_cut whole = set->cut;
    list_at_least(set, rank);
    if (set->list.count <= rank)
        return tp_cutoff_at_logit(set->list_threshold);
    tp_selection found = tp_select_by_count(set, set->list.logits, set->list.count, rank);
    tp_rank_key cutoff = cutoff_among_ties(set, found, (double)rank - found.above);
    if (tp_ranks_above(set->cut.last, whole.last))
        tp_restore_cut(set, whole);
    return cutoff;
}

tp_rank_key tp_cutoff_at_share(tp_candidates *set, double share) {
    double mass = tp_mass(set), amount = tp_product(mass, share * (1 - TP_BOUNDARY_TOLERANCE));
    if (amount <= 1)
        return set->cut.first;
    if (!tp_is_listed(set))
        tp_list_down_to(set, tp_light_threshold(set, mass - amount));
    tp_select_target target = {amount, true, false, 0, tp_weighting_of(set)};
    tp_selection found = set->kernels->select_threshold(set->list.logits, set->list.count, &target,
                                                        set->ws->scratch);
    return cutoff_among_ties(set, found,
                             ceil((amount - found.above) / (found.tied / (double)found.ties)));
}
