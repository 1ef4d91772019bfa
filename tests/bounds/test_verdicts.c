/* A draw may judge only its winner, from bounds, instead of finding a filter's kept set. A loose
 * bound shows just where the winner crosses the filter's threshold. So these tests bisect a
 * parameter for that crossing and check every draw on the way, from both sides, at any scale. */
#include "oracle.h"
#include "reference.h"

enum { BLOCK = 128, LONGEST = 30000, BISECTIONS = 28 };

static const tokpick_stage filters[] = {
    TOKPICK_STAGE_TOP_P,   TOKPICK_STAGE_TOP_K, TOKPICK_STAGE_MIN_P,
    TOKPICK_STAGE_EPSILON, TOKPICK_STAGE_ETA,   TOKPICK_STAGE_TOP_N_SIGMA,
    TOKPICK_STAGE_TYPICAL, TOKPICK_STAGE_XTC,   TOKPICK_STAGE_MIROSTAT};

/* From keeping about everything at 0 to keeping little at 1. */
static void set_strictness(tokpick_params *params, tokpick_stage which, double strictness) {
    double cutoff = exp(-25 * (1 - strictness));
    switch (which) {
    case TOKPICK_STAGE_TOP_P:
        params->top_p = 1 - strictness;
        break;
    case TOKPICK_STAGE_TOP_K:
        params->top_k = (int64_t)exp(11 * (1 - strictness));
        break;
    case TOKPICK_STAGE_MIN_P:
        params->min_p = cutoff;
        break;
    case TOKPICK_STAGE_EPSILON:
        params->epsilon_cutoff = cutoff;
        break;
    case TOKPICK_STAGE_ETA:
        params->eta_cutoff = cutoff;
        break;
    case TOKPICK_STAGE_TOP_N_SIGMA:
        params->top_n_sigma = 8 * (1 - strictness);
        break;
    case TOKPICK_STAGE_TYPICAL:
        params->typical_p = 1 - strictness;
        break;
    case TOKPICK_STAGE_XTC:
        params->xtc_probability = 1;
        params->xtc_threshold = 0.5 * exp(-25 * strictness);
        break;
    default:
        params->mirostat_tau = 18 * (1 - strictness);
    }
}

/* Returns whether `winner` was seen on both sides of the threshold. */
static bool bisect(tokpick_workspace *ws, scored_row *row, tokpick_params params,
                   tokpick_stage which, int32_t winner) {
    double loose = 0, strict = 1;
    for (int step = 0; step < BISECTIONS; step++) {
        double middle = (loose + strict) / 2;
        set_strictness(&params, which, middle);
        *(checked_draw(ws, row, &params) == winner ? &loose : &strict) = middle;
    }
    return loose > 0 && strict < 1;
}

/* Finds a seed at which `winner` wins a row whose top token is 0, and bisects the filters there.
 * A shortened run takes only the first of them. */
static void bisect_filters(tokpick_workspace *ws, scored_row *row, int32_t winner) {
    tokpick_params params = PARAMS(.temperature = 1);
    double weight = exp((double)row->logits[winner] - row->logits[0]);
    for (;; params.seed++) {
        if (reference_time(params.seed, 0, FOR_DRAW, winner) >
            weight * reference_time(params.seed, 0, FOR_DRAW, 0))
            continue;
        scored_row_score(row, &params);
        if (checked_draw(ws, row, &params) == winner)
            break;
    }
    for (size_t i = 0; i < COUNT(filters) && i < scaled(COUNT(filters)); i++)
        assert_true(bisect(ws, row, params, filters[i], winner) ||
                    filters[i] != TOKPICK_STAGE_TOP_P);
}

/* Changes a row or its parameters after both are invented. */
typedef void restriction(rng *random, scored_row *row, tokpick_params *params);

/* Each filter alone and in the usual chains, in every preset order. */
static void bisect_invented_rows(tokpick_workspace *ws, size_t rounds, restriction *restrict_row) {
    static const row_shape shapes[] = {SHAPE_PEAKED,     SHAPE_ZIPF,    SHAPE_FLAT, SHAPE_BF16_TIES,
                                       SHAPE_TWO_VALUES, SHAPE_SHIFTED, SHAPE_EQUAL};
    scored_row row = scored_row_create();
    rng random = {3};
    size_t crossings = 0;
    for (size_t round = 0; round < rounds; round++) {
        scored_row_fill(&row, 100 + rng_below(&random, round % 10 == 9 ? LONGEST : 5000), 0);
        shape_fill(shapes[round % COUNT(shapes)], &random, row.logits, row.row.length);
        tokpick_params params =
            PARAMS(.temperature = rng_uniform(&random, 0.6, 1.6), .seed = round);
        params.order = (tokpick_order)rng_below(&random, 3);
        params.top_k = rng_one_in(&random, 3) ? 40 : 0;
        params.top_p = rng_one_in(&random, 3) ? 0.95 : 1;
        params.min_p = rng_one_in(&random, 3) ? 0.05 : 0;
        params.min_keep = rng_one_in(&random, 8) ? 3 : 0;
        if (restrict_row)
            restrict_row(&random, &row, &params);
        scored_row_score(&row, &params);
        int32_t winner = checked_draw(ws, &row, &params);
        for (size_t i = 0; i < COUNT(filters); i++)
            crossings += bisect(ws, &row, params, filters[i], winner);
    }
    assert_true(crossings > rounds * COUNT(filters) / 4);
}

ISA_TEST(every_filter_judges_its_winner) { bisect_invented_rows(ws, 5 + scaled(150), NULL); }

/* The scan's maxima are then of tokens that are gone. */
static void ban_block_maxima(rng *random, scored_row *row, tokpick_params *params) {
    static int32_t ids[LONGEST / BLOCK + 2];
    static double bans[COUNT(ids)];
    params->bias_ids = ids;
    params->bias_values = bans;
    for (size_t first = 0; first < row->row.length; first += BLOCK) {
        size_t best = first;
        for (size_t id = first; id < first + BLOCK && id < row->row.length; id++)
            best = row->logits[id] > row->logits[best] ? id : best;
        ids[params->bias_count] = (int32_t)best;
        bans[params->bias_count] = -INFINITY;
        params->bias_count += !rng_one_in(random, 8);
    }
}

ISA_TEST(loose_maxima_misjudge_no_winner) {
    bisect_invented_rows(ws, 5 + scaled(50), ban_block_maxima);
}

static mask_grammar grammar;

/* From nearly everything to a handful of tokens. */
static void add_mask(rng *random, scored_row *row, tokpick_params *params) {
    (void)params;
    static const double shares[] = {0.001, 0.02, 0.5, 0.9};
    double share = shares[rng_below(random, COUNT(shares))];
    uint32_t *mask = memset(grammar.legal, 0, sizeof grammar.legal);
    row->row = with_mask(row->row, mask, LONGEST / 32 + 5);
    for (size_t id = 0; id < row->row.length; id++)
        mask[id / 32] |= (uint32_t)(id < 2 || rng_uniform(random, 0, 1) < share) << id % 32;
}

ISA_TEST(masks_misjudge_no_winner) { bisect_invented_rows(ws, 5 + scaled(50), add_mask); }

static void add_grammar(rng *random, scored_row *row, tokpick_params *params) {
    add_mask(random, row, params);
    row->grammar = &grammar;
}

TEST(a_grammar_gives_what_its_mask_does) { bisect_invented_rows(ws, 10 + scaled(60), add_grammar); }

/* The approximate exp is right at 2^-n and 6.15% too high at 2^-(n + 0.557). One kind lies above
 * the winner and the other from it down, in groups of any size, spread out or packed. */
ISA_TEST(skewed_estimates_misjudge_no_winner) {
    static const size_t sizes[] = {1, 8, 64};
    scored_row row = scored_row_create();
    for (size_t round = 0; round < 8 * COUNT(sizes) * COUNT(sizes); round++) {
        size_t above = sizes[round / 8 % COUNT(sizes)], below = sizes[round / 8 / COUNT(sizes)];
        size_t spacing = round & 1 ? BLOCK : 1, winner = (above + 1) * spacing;
        double high = round & 2 ? 0.557 : 1, low = round & 4 ? 1.557 : 2;
        scored_row_fill(&row, 132 * BLOCK, -INFINITY);
        row.logits[0] = 0;
        for (size_t i = 1; i <= above + 1 + below; i++)
            row.logits[i * spacing] = (float)(-log(2) * (i <= above ? high : low));
        bisect_filters(ws, &row, (int32_t)winner);
    }
}

/* A tail that weighs e^-depth in all, each token just too light for an estimate that skips so much.
 * The winner is about as light as the whole tail, so the tail decides whether it is kept. */
ISA_TEST(a_skipped_tail_misjudges_no_winner) {
    enum { LENGTH = 8192, WINNER = 200 };
    scored_row row = scored_row_create();
    for (int halves = 2; halves <= 24; halves++) {
        double depth = halves / 2.0 + 0.01;
        scored_row_fill(&row, LENGTH, (float)-(depth + log(LENGTH)));
        row.logits[0] = 0;
        row.logits[WINNER] = (float)(-log(2) * round(depth / log(2)));
        bisect_filters(ws, &row, WINNER);
    }
}

/* Token 200 enters the nucleus at p = 0.9353, but at 0.9412 if the tail is overlooked. */
ISA_TEST(top_p_draws_as_top_k_of_its_nucleus) {
    enum { LENGTH = 128256, SECOND = 200 };
    scored_row row = scored_row_create();
    scored_row_fill(&row, LENGTH, (float)-(5.01 + log(LENGTH)));
    row.logits[0] = 0;
    row.logits[SECOND] = (float)(-4 * log(2));
    size_t seconds = 0;
    for (int thousandths = 930; thousandths <= 944; thousandths++) {
        tokpick_params by_mass = PARAMS(.temperature = 1, .top_p = thousandths / 1000.0);
        tokpick_params by_count = PARAMS(.temperature = 1, .top_k = thousandths <= 935 ? 1 : 2);
        for (uint64_t position = 0; position < 40 + scaled(260); position++) {
            int32_t token = draw(ws, &row.row, &by_mass, position);
            assert_int_equal(token, draw(ws, &row.row, &by_count, position));
            seconds += token == SECOND;
        }
    }
    assert_true(seconds > 0);
}
