/* Results that are known by hand. */
#include <float.h>

#include "shorthand.h"

typedef struct worked_case {
    const char *name;
    tokpick_row row;
    tokpick_params params;
    double probs[100]; /* 0 after those that are listed */
    tokpick_status status;
} worked_case;

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

ISA_TEST(worked_cases) {
    /* clang-format off */
    const worked_case cases[] = {
        {"the token that crosses p stays", ROW(log(0.3), log(0.1), log(0.5), log(0.1)),
         PARAMS(.temperature = 1, .top_p = 0.75), {0.375, 0, 0.625, 0}},
        {"temperature comes before top-p", ROW(2, 1, 0),
         PARAMS(.temperature = 0.5, .top_p = 0.9), {0.8807971, 0.1192029, 0}},
        {"three of six", ROW(log(0.42), log(0.25), log(0.14), log(0.09), log(0.06), log(0.04)),
         PARAMS(.temperature = 1, .top_p = 0.75), {0.5185185, 0.308642, 0.1728395, 0, 0, 0}},
        {"logits near 1000", ROW(1000, 999, 998),
         PARAMS(.temperature = 0.5, .top_p = 0.9), {0.8807971, 0.1192029, 0}},
        {"a total exactly at p has reached it", ROW(log(0.1), log(0.5), log(0.1), log(0.3)),
         PARAMS(.temperature = 1, .top_p = 0.8), {0, 0.625, 0, 0.375}},
        {"top-p ties go to the lower id", ROW([0 ... 9] = 0),
         PARAMS(.temperature = 1, .top_p = 0.3), {0.3333333, 0.3333333, 0.3333333}},
        {"p as a decimal", ROW([0 ... 99] = 1.5),
         PARAMS(.temperature = 1, .top_p = 0.07), {[0 ... 6] = 1.0 / 7}},
        {"tiny p keeps the top token", ROW(1, 3, 2),
         PARAMS(.temperature = 1, .top_p = 1e-08), {0, 1, 0}},
        {"p of 0 keeps the top token", ROW(1, 3, 2),
         PARAMS(.temperature = 1, .top_p = 0), {0, 1, 0}},
        {"p of 1 is off", ROW(0, -40), PARAMS(.temperature = 1), {1, 4.248354e-18}},
        {"p is a share of what top-k left", ROW(log(0.4), log(0.3), log(0.2), log(0.1)),
         PARAMS(.temperature = 1, .top_k = 2, .top_p = 0.5), {1, 0, 0, 0}},
        {"min-p keeps a token on the line", ROW(log(0.125), log(0.5), log(0.25), log(0.125)),
         PARAMS(.temperature = 1, .min_p = 0.5), {0, 0.6666667, 0.3333333, 0}},
        {"min-p sees tempered probabilities", ROW(0, -1, -2),
         PARAMS(.temperature = 0.5, .min_p = 0.1), {0.8807971, 0.1192029, 0}},
        {"min-p of 1 keeps the tied best", ROW(2, 1, 2),
         PARAMS(.temperature = 1, .min_p = 1), {0.5, 0, 0.5}},
        {"exactly k among ties", ROW(5, 3, 3, 3, 1),
         PARAMS(.temperature = 1, .top_k = 2), {0.8807971, 0.1192029, 0, 0, 0}},
        {"signed zeros tie", ROW(-0.0f, 0), PARAMS(.temperature = 1, .top_k = 1), {1, 0}},
        {"k past the end is off", ROW(0, 1, 2),
         PARAMS(.temperature = 1, .top_k = 2147483647), {0.09003057, 0.2447285, 0.665241}},
        {"negative k is off", ROW(0, 1, 2),
         PARAMS(.temperature = 1, .top_k = -1), {0.09003057, 0.2447285, 0.665241}},
        {"k never reaches banned tokens", ROW(-INFINITY, 1, -INFINITY, 0),
         PARAMS(.temperature = 1, .top_k = 3), {0, 0.7310586, 0, 0.2689414}},
        {"greedy skips the filters", ROW(-INFINITY, 2, 2, 1),
         PARAMS(.temperature = 0, .top_k = 3), {0, 1, 0, 0}},
        {"best token in the vector tail", ROW([0 ... 35] = -5, -1),
         PARAMS(.temperature = 0), {[36] = 1}},
        {"1/T overflows float", ROW(19, 20, -5), PARAMS(.temperature = 1e-40), {0, 1, 0}},
        {"tiny T shares among ties", ROW(20, 19, 20),
         PARAMS(.temperature = 1e-300), {0.5, 0, 0.5}},
        {"+inf tokens share the mass", ROW(1, INFINITY, 3, INFINITY),
         PARAMS(.temperature = 1), {0, 0.5, 0, 0.5}},
        {"one token", ROW(-7), PARAMS(.temperature = 1, .top_p = 0.5, .min_p = 0.5), {1}},
        {"NaN is reported", ROW(1, NAN, 3),
         PARAMS(.temperature = 1), .status = TOKPICK_NAN_LOGIT},
        {"NaN is reported when greedy", ROW(3, 1, NAN),
         PARAMS(.temperature = 0), .status = TOKPICK_NAN_LOGIT},
        {"nothing left", ROW(-INFINITY, -INFINITY, -INFINITY),
         PARAMS(.temperature = 1), .status = TOKPICK_NO_CANDIDATE},
        {"nothing left when greedy", ROW(-INFINITY, -INFINITY, -INFINITY),
         PARAMS(.temperature = 0), .status = TOKPICK_NO_CANDIDATE},
        {"negative T", ROW(1, 2), PARAMS(.temperature = -1), .status = TOKPICK_BAD_ARGUMENT},
        {"infinite T", ROW(1, 2),
         PARAMS(.temperature = INFINITY), .status = TOKPICK_BAD_ARGUMENT},
        {"NaN p", ROW(1, 2),
         PARAMS(.temperature = 1, .top_p = NAN), .status = TOKPICK_BAD_ARGUMENT},
        {"p as a percentage", ROW(1, 2),
         PARAMS(.temperature = 1, .top_p = 95), .status = TOKPICK_BAD_ARGUMENT},
        {"min-p above 1", ROW(1, 2),
         PARAMS(.temperature = 1, .min_p = 2), .status = TOKPICK_BAD_ARGUMENT},
    };
    /* clang-format on */
    for (const worked_case *c = cases; c < cases + COUNT(cases); c++) {
        float probs[COUNT(c->probs)];
        if (tokpick_filter(ws, &c->row, &c->params, probs) != c->status)
            fail_msg("%s: wrong status", c->name);
        for (size_t id = 0; !c->status && id < c->row.length; id++)
            if (!(fabs(probs[id] - c->probs[id]) <= 2e-6 * c->probs[id]))
                fail_msg("%s: token %zu has %g", c->name, id, probs[id]);
        for (uint64_t position = 0; position < 50; position++) {
            int32_t token;
            assert_status(tokpick_sample(ws, &c->row, &c->params, position, &token), c->status);
            assert_true(c->status ? token == -1 : c->probs[token] > 0);
        }
    }
}

static void assert_lowest_ids(tokpick_workspace *ws, size_t length, double p, size_t expected) {
    static const float equal[151936];
    static int32_t ids[151936];
    tokpick_row row = tokpick_row_f32(equal, length);
    size_t count;
    assert_ok(tokpick_top_p(ws, &row, 1, p, ids, &count));
    assert_int_equal(count, expected);
    assert_int_equal(ids[count - 1], count - 1);
}

ISA_TEST(top_p_of_equal_logits) {
    assert_lowest_ids(ws, 151936, 0.9, 136743);
    assert_lowest_ids(ws, 151936, 0.999, 151785);
    for (size_t thousandths = 1; thousandths < 1000; thousandths++)
        assert_lowest_ids(ws, 1000, (double)thousandths / 1000, thousandths);
}

/* Every way to split 100% into three falling whole percentages, with the line on a token. */
ISA_TEST(boundaries_behave_as_typed) {
    for (int a = 34; a < 99; a++) {
        for (int b = 1; b < a && a + b < 100; b++) {
            int c = 100 - a - b;
            if (c >= b)
                continue;
            tokpick_row row = ROW(log(c / 100.0), log(a / 100.0), log(b / 100.0));
            int32_t ids[3];
            size_t count;
            assert_ok(tokpick_top_p(ws, &row, 1, a / 100.0, ids, &count));
            assert_int_equal(count, 1);
            assert_ok(tokpick_top_p(ws, &row, 1, (a + b) / 100.0, ids, &count));
            assert_int_equal(count, 2);
            assert_ok(tokpick_top_p(ws, &row, 1, (a + b) / 100.0 + 1e-6, ids, &count));
            assert_int_equal(count, 3);
            assert_ok(tokpick_min_p(ws, &row, 1, (double)b / a, ids, &count));
            assert_int_equal(count, 2);
            assert_ok(tokpick_min_p(ws, &row, 1, (double)b / a * (1 + 1e-6), ids, &count));
            assert_int_equal(count, 1);
        }
    }
}

ISA_TEST(typical_spares_just_min_keep_when_exponents_overflow) {
    tokpick_row row = ROW(-3e37f, 1e37f, -2e37f, -1e37f, -1e37f);
    tokpick_params params = PARAMS(.temperature = 1e-9, .typical_p = 0.5, .min_keep = 2);
    size_t count;
    assert_ok(tokpick_shortlist(ws, &row, &params, 5, NULL, NULL, NULL, &count));
    assert_int_equal(count, 3); /* with the tie */
}

ISA_TEST(finite_masks_count_as_bans_in_statistics) {
    const float masks[] = {-INFINITY, -1e4f, -65504, -1e9f, -FLT_MAX};
    float logits[] = {5, 4, 0, 0, 0}, expected[5], probs[5];
    tokpick_row row = tokpick_row_f32(logits, 5);
    tokpick_params sigma = PARAMS(.temperature = 1, .top_n_sigma = 1);
    tokpick_params dynamic = PARAMS(.temperature = 1, .dynatemp_range = 0.5);
    for (size_t i = 0; i < COUNT(masks); i++) {
        size_t kept;
        logits[4] = masks[i];
        assert_ok(tokpick_shortlist(ws, &row, &sigma, 5, NULL, NULL, NULL, &kept));
        assert_int_equal(kept, 2);
        assert_ok(tokpick_filter(ws, &row, &dynamic, i == 0 ? expected : probs));
        assert_true(i == 0 || (probs[0] == expected[0] && probs[4] == 0));
    }
}
