/* Sums that skip light tokens or take a shorter polynomial, against the sum of a full list. */
#include "oracle.h"
#include "sampler/scan.h"
#include "shapes.h"

/* Token 0 at 0, and all the rest at `depth` below it. */
static tp_candidates open_level_tail(tokpick_workspace *ws, scored_row *row, size_t length,
                                     double depth) {
    scored_row_fill(row, length, (float)-depth);
    row->logits[0] = 0;
    tp_candidates set;
    assert_ok(tp_open_row(&set, ws, &row->row));
    return set;
}

ISA_TEST(skipped_tokens_add_nothing) {
    scored_row row = scored_row_create();
    for (int tenths = 300; tenths <= 420; tenths++) {
        tp_candidates set = open_level_tail(ws, &row, 300, tenths / 10.0);
        tp_spread of_row = tp_spread_of(&set);
        tp_list_all(&set);
        tp_spread of_list = tp_spread_of(&set);
        assert_true(of_row.mass == of_list.mass && of_row.mean_surprisal == of_list.mean_surprisal);
    }
}

/* In a level tail every weight has the same error, so none cancels. */
ISA_TEST(a_fast_mass_is_within_its_budget) {
    scored_row row = scored_row_create();
    for (int step = 0; step < 2000; step++) {
        tp_candidates set = open_level_tail(ws, &row, 2048, step * 0.0123);
        assert_near(tp_fast_mass(&set) / tp_mass(&set), 1, 7.2e-6);
    }
}

ISA_TEST(a_fast_mass_moves_no_cutoff) {
    scored_row row = scored_row_create();
    for (int step = 1; step <= 24; step++) {
        tp_candidates set = open_level_tail(ws, &row, 512, step * 0.03);
        double mass = tp_mass(&set), probability = exp((double)row.logits[1]) / mass;
        for (int offset = -25; offset <= 25; offset++) {
            double share = probability * (1 + offset * 3e-7);
            float threshold = tp_cutoff_at_probability(&set, share, 0).logit;
            float exact = tp_cutoff_at_weight(&set, tp_log(share * mass)).logit;
            assert_int_equal(row.logits[1] >= threshold, row.logits[1] >= exact);
        }
    }
}

/* A top-k that drops nothing lists every token, so that typical need not guess. One token with much
 * of the mass, far from the entropy, makes typical reach deep into the tail. */
ISA_TEST(typical_lists_all_that_it_keeps) {
    enum { LENGTH = 1024 };
    static float of_list[LENGTH];
    scored_row row = scored_row_create();
    rng random = {6};
    for (size_t round = 0; round < 300 + scaled(1000); round++) {
        scored_row_fill(&row, LENGTH, -INFINITY);
        double depth = rng_uniform(&random, 4, 9), width = rng_uniform(&random, 0, 2);
        for (size_t id = 1; id < LENGTH - 1; id++)
            row.logits[id] = (float)(-depth - rng_uniform(&random, 0, width));
        row.logits[0] = 0;
        tokpick_params params = PARAMS(.temperature = 1, .typical_p = rng_uniform(&random, 0, 1));
        assert_ok(tokpick_filter(ws, &row.row, &params, row.probs));
        params.top_k = LENGTH - 1;
        assert_ok(tokpick_filter(ws, &row.row, &params, of_list));
        assert_memory_equal(row.probs, of_list, sizeof of_list);
    }
}
