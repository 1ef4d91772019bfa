/* Results that are known by hand. */
#include <math.h>

#include "cases.h"
#include "harness.h"

static void worked_cases(tokpick_workspace *ws) {
    for (const worked_case *c = cases; c->name; c++) {
        tokpick_row row = tokpick_row_f32(c->logits, c->length);
        tokpick_params params = TOKPICK_PARAMS_INIT;
        params.temperature = c->temperature;
        params.top_k = c->top_k;
        params.top_p = c->top_p;
        params.min_p = c->min_p;
        float *probs = scratch(c->length, sizeof(float));
        if (tokpick_filter(ws, &row, &params, probs) != c->status)
            fail_msg("%s: wrong status", c->name);
        for (size_t id = 0; !c->status && id < c->length; id++)
            if (!(fabs(probs[id] - c->probs[id]) <= 2e-6 * c->probs[id]))
                fail_msg("%s: token %zu has %g", c->name, id, probs[id]);
        for (uint64_t position = 0; position < 50; position++) {
            int32_t token;
            assert_status(tokpick_sample(ws, &row, &params, position, &token), c->status);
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

static void top_p_of_equal_logits(tokpick_workspace *ws) {
    assert_lowest_ids(ws, 151936, 0.9, 136743);
    assert_lowest_ids(ws, 151936, 0.999, 151785);
    for (size_t thousandths = 1; thousandths < 1000; thousandths++)
        assert_lowest_ids(ws, 1000, (double)thousandths / 1000, thousandths);
}

/* Every way to split 100% into three falling whole percentages, with the line on a token. */
static void boundaries_behave_as_typed(tokpick_workspace *ws) {
    for (int a = 34; a < 99; a++) {
        for (int b = 1; b < a && a + b < 100; b++) {
            int c = 100 - a - b;
            if (c >= b)
                continue;
            float logits[] = {(float)log(c / 100.0), (float)log(a / 100.0), (float)log(b / 100.0)};
            tokpick_row row = tokpick_row_f32(logits, 3);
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

static void typical_spares_just_min_keep_when_exponents_overflow(tokpick_workspace *ws) {
    const float logits[] = {-3e37f, 1e37f, -2e37f, -1e37f, -1e37f};
    tokpick_row row = tokpick_row_f32(logits, 5);
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = 1e-9;
    params.typical_p = 0.5;
    params.min_keep = 2;
    size_t count;
    assert_ok(tokpick_shortlist(ws, &row, &params, 5, NULL, NULL, NULL, &count));
    assert_int_equal(count, 3); /* with the tie */
}

int main(int argc, char **argv) {
    const isa_test tests[] = {ISA_TEST(worked_cases), ISA_TEST(top_p_of_equal_logits),
                              ISA_TEST(boundaries_behave_as_typed),
                              ISA_TEST(typical_spares_just_min_keep_when_exponents_overflow)};
    return run_on_every_isa(tests, COUNT(tests), argc, argv);
}
