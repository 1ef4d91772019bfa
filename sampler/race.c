/* Vector code bounds the scores of whole blocks, then of tokens. Only the few that could still win
 * are scored here, in double, so every instruction set finds the same winner. */
#include "sampler/race.h"

/* A longer list is left for the row, where whole blocks can be ruled out. */
#define TP_LONGEST_RACED_LIST 512

/* Blocks are opened in rounds, by hope. The winner's score is mostly 5 to 9 bits below the best
 * hope, since a block's hope counts its best token TP_BLOCK times. */
#define TP_FIRST_ROUND_BITS 4.5f
#define TP_ROUND_BITS 2.0f

typedef struct race_state {
    tp_candidates *set;
    tp_weighting weighting;
    tp_noise noise;
    const tp_handicap *handicap;
    tp_place leader;
    double score;
    float bar; /* the hope that it takes to challenge the leader */
} race_state;

static void score_token(race_state *race, tp_place token) {
    if (token.id == race->leader.id)
        return;
    double share = race->handicap ? race->handicap->share(race->handicap->context, token) : 1;
    if (share <= 0)
        return;
    double time = tp_finishing_time(race->noise, token.id) / share;
    double score = tp_log_weight(race->set, token.logit) - tp_log(time);
    if (score > race->score || (score == race->score && token.id < race->leader.id)) {
        race->leader = token;
        race->score = score;
        race->bar = (float)(score * TP_LOG2E);
    }
}

static void score_listed(race_state *race, tp_list list, size_t index) {
    tp_place token = {list.logits[index], list.ids[index]};
    score_token(race, token);
}

static void race_list(race_state *race, tp_list list) {
    const tp_kernels *kernels = race->set->kernels;
    float *hopes = race->set->ws->scratch;
    kernels->token_hopes(list, race->weighting, race->noise, hopes);
    size_t favourite = kernels->argmax(hopes, list.count);
    if (hopes[favourite] < race->bar)
        return;
    score_listed(race, list, favourite);
    hopes[favourite] = -INFINITY;
    for (size_t i = 0; (i = kernels->find_at_least(hopes, list.count, i, race->bar)) < list.count;
         i++)
        score_listed(race, list, i);
}

/* The blocks that hold a candidate with any weight. */
static tp_list live_blocks(const race_state *race) {
    const tp_candidates *set = race->set;
    tp_place last = set->window.last;
    tp_view view = tp_blocks_reaching(set, tp_max_float(last.logit, race->weighting.floor));
    tp_list live = {set->ws->live_maxima, set->ws->live_blocks, view.block_count};
    if (last.id != TP_LAST_ID) {
        tp_window blocks = {{INFINITY, 0}, {last.logit, last.id / TP_BLOCK}};
        live.count = set->kernels->keep(live, blocks);
    }
    return live;
}

/* Races the tokens of the blocks whose hope reaches `line`, which then lose their hope. */
static void open_blocks(race_state *race, tp_list live, float line) {
    tp_candidates *set = race->set;
    tokpick_workspace *ws = set->ws;
    float *floors = ws->chosen_floors;
    tp_view view = {
        set->row, ws->chosen_blocks,
        set->kernels->sift(ws->live_hopes, live.count, line, floors, ws->chosen_blocks)};

    /* No token finishes before its block starts, so it can trail the block's best logit only by as
     * much as the block's hope passes the bar. */
    double top = set->window.first.logit, per_bit = set->temperature * TP_LN2;
    double lowest = tp_max_float(set->window.last.logit, race->weighting.floor);
    for (size_t i = 0; i < view.block_count; i++) {
        int32_t index = ws->chosen_blocks[i];
        double best = live.logits[index] < top ? live.logits[index] : top;
        floors[i] = (float)tp_clamp(best - ((double)floors[i] - race->bar) * per_bit, lowest, top);
        ws->chosen_blocks[i] = live.ids[index];
        ws->live_hopes[index] = -INFINITY;
    }

    tp_list tokens = set->list;
    tokens.count = set->kernels->gather(&view, floors, 1, tokens);
    if (!tp_is_floor_alone(set))
        tokens.count = set->kernels->keep(tokens, set->window);
    if (tokens.count > 0)
        race_list(race, tokens);
}

static void race_row(race_state *race) {
    tp_candidates *set = race->set;
    float *hopes = set->ws->live_hopes;
    tp_list live = live_blocks(race);
    set->has_list = false; /* its memory is needed */
    set->kernels->block_hopes(live, race->weighting, race->noise, hopes);
    score_token(race, set->window.first);

    float line = hopes[set->kernels->argmax(hopes, live.count)] - TP_FIRST_ROUND_BITS;
    for (bool done = false; !done;) {
        line = tp_max_float(line, race->bar);
        open_blocks(race, live, line);
        done = line <= race->bar;
        line -= TP_ROUND_BITS;
    }
}

tp_place tp_race(tp_candidates *set, tp_noise noise, const tp_handicap *handicap) {
    bool listed = tp_is_listed(set);
    bool alone =
        listed ? set->list.count == 1 : !tp_ranks_above(set->window.first, set->window.last);
    if (alone && !handicap)
        return set->window.first;

    /* No score is below this bar: weights go down to 2^-101, shares to 2^-24, times up to 38. */
    race_state race = {set, tp_weighting_of(set), noise, handicap, {0, -1}, -INFINITY, -140};
    if (listed && (set->forced || set->list.count <= TP_LONGEST_RACED_LIST))
        race_list(&race, set->list);
    else
        race_row(&race);
    return race.leader;
}
