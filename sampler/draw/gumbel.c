/* Vector code bounds the scores of whole blocks, then of tokens. Only the few that could still win
 * are scored here, in double, so every instruction set finds the same winner. */
#include "sampler/draw/gumbel.h"

/* A longer list is left for the row, where whole blocks can be ruled out. */
#define TP_LONGEST_DRAWN_LIST 512
/* Candidates in this few blocks are listed, which is cheaper than bounding the blocks first. */
#define TP_MOST_LISTED_BLOCKS 32

/* Blocks are opened in rounds, by their score bounds, so that each round's winner rules out more of
 * them. The winner's score is mostly 5 to 9 bits below the best bound, since a block's bound counts
 * its best token TP_BLOCK times. A round has its own cost, so the last few are opened at once. */
#define TP_FIRST_ROUND_BITS 4.5f
#define TP_ROUND_BITS 2.0f
#define TP_LAST_ROUND_BLOCKS 48

/* No score is below this: weights go down to 2^-101, residual shares to 2^-24, and E up to 38. */
#define TP_LOWEST_SCORE_BITS (-140)

typedef struct draw_state {
    tp_candidates *set;
    tp_weighting weighting;
    tp_noise noise;
    const tp_residual *residual;
    tp_rank_key leader;
    double score;
    float best_bits; /* the leader's score in bits, which a bound must reach to matter */
} draw_state;

static TP_HOT_DRAW void score_token(draw_state *draw, tp_rank_key token) {
    if (token.id == draw->leader.id)
        return;
    double share = draw->residual ? draw->residual->share(draw->residual->context, token) : 1;
    if (share <= 0)
        return;
    double variate = tp_exponential(draw->noise, token.id) / share;
    double score = tp_log_weight(draw->set, token.logit) - tp_log(variate);
    if (score > draw->score || (score == draw->score && token.id < draw->leader.id)) {
        draw->leader = token;
        draw->score = score;
        draw->best_bits = (float)(score * TP_LOG2E);
    }
}

static void score_listed(draw_state *draw, tp_list list, size_t index) {
    tp_rank_key token = {list.logits[index], list.ids[index]};
    score_token(draw, token);
}

static TP_HOT_DRAW void draw_from_list(draw_state *draw, tp_list list) {
    const tp_kernels *kernels = draw->set->kernels;
    float *bounds = draw->set->ws->scratch;
    kernels->bound_token_scores(list, draw->weighting, draw->noise, bounds);
    size_t favourite = kernels->find_argmax(bounds, list.count);
    if (bounds[favourite] < draw->best_bits)
        return;
    score_listed(draw, list, favourite);
    bounds[favourite] = -INFINITY;
    for (size_t i = 0;
         (i = kernels->find_at_least(bounds, list.count, i, draw->best_bits)) < list.count; i++)
        score_listed(draw, list, i);
}

/* Chooses the open blocks whose bound reaches `least_bound`, and counts them. */
static size_t choose_blocks(const draw_state *draw, tp_list live, float least_bound) {
    tokpick_workspace *ws = draw->set->ws;
    return draw->set->kernels->compress_values(ws->live_bounds, live.count, least_bound,
                                               ws->chosen_thresholds, ws->chosen_blocks);
}

/* Draws among the tokens of the chosen blocks, and closes those blocks. */
static TP_HOT_DRAW void open_blocks(draw_state *draw, tp_list live, size_t count) {
    if (count == 0)
        return;
    tp_candidates *set = draw->set;
    tokpick_workspace *ws = set->ws;
    float *thresholds = ws->chosen_thresholds;
    tp_view view = {set->row, ws->chosen_blocks, count};

    /* No token's variate is below its block's, so to win it can trail the block's best logit only
     * by as much as the block's bound passes the best score. */
    double top = set->cut.first.logit, per_bit = set->cut.temperature * TP_LN2;
    double lowest = tp_max_float(set->cut.last.logit, draw->weighting.threshold);
    for (size_t i = 0; i < view.block_count; i++) {
        int32_t index = ws->chosen_blocks[i];
        double best = live.logits[index] < top ? live.logits[index] : top;
        thresholds[i] = (float)tp_clamp(best - ((double)thresholds[i] - draw->best_bits) * per_bit,
                                        lowest, top);
        ws->chosen_blocks[i] = live.ids[index];
        ws->live_bounds[index] = -INFINITY;
    }

    tp_list tokens = tp_gather(set, &view, thresholds);
    if (tokens.count > 0)
        draw_from_list(draw, tokens);
}

static void draw_from_row(draw_state *draw, tp_list live) {
    tp_candidates *set = draw->set;
    float *bounds = set->ws->live_bounds;

    set->kernels->bound_block_scores(live, draw->weighting, draw->noise, bounds);

    score_token(draw, set->cut.first);
    size_t rivals = choose_blocks(draw, live, draw->best_bits);
    if (rivals > TP_LAST_ROUND_BLOCKS) {
        const float *chosen = set->ws->chosen_thresholds;
        float least_bound = chosen[set->kernels->find_argmax(chosen, rivals)] - TP_FIRST_ROUND_BITS;
        while (rivals > TP_LAST_ROUND_BLOCKS && least_bound > draw->best_bits) {
            open_blocks(draw, live, choose_blocks(draw, live, least_bound));
            rivals = choose_blocks(draw, live, draw->best_bits);
            least_bound -= TP_ROUND_BITS;
        }
    }
    open_blocks(draw, live, rivals);
}

TP_HOT_DRAW tp_rank_key tp_gumbel_max(tp_candidates *set, tp_noise noise,
                                      const tp_residual *residual) {
    if (!tp_ranks_above(set->cut.first, set->cut.last) && !residual)
        return set->cut.first;
    draw_state draw = {set,       tp_weighting_of(set), noise, residual, {0, -1},
                       -INFINITY, TP_LOWEST_SCORE_BITS};
    if (set->listing != TP_LIST_ONLY &&
        !(tp_is_listed(set) && set->list.count <= TP_LONGEST_DRAWN_LIST)) {
        float lowest = tp_max_float(set->cut.last.logit, draw.weighting.threshold);
        tp_view view = tp_live_blocks(set, lowest);
        if (view.block_count > TP_MOST_LISTED_BLOCKS ||
            tp_list_view(set, &view, lowest) > TP_LONGEST_DRAWN_LIST) {
            tp_list live = {set->ws->live_maxima, set->ws->live_blocks, view.block_count};
            draw_from_row(&draw, live);
            return draw.leader;
        }
    }
    if (set->list.count == 1 && !residual)
        return set->cut.first;
    if (residual) /* the top's score spares it most calls */
        score_token(&draw, set->cut.first);
    draw_from_list(&draw, set->list);
    return draw.leader;
}
