/* A head without examples learns and is built as it goes, and says what it did with each step. */
#include "made_head.h"

enum { VOCAB = 9000, WIDTH = 128 };

ISA_TEST(a_head_without_examples_builds_itself_from_its_first_rows) {
    rng random = {105};
    made_head made = make_head(HEAD_OUTLIER_COLUMN, VOCAB, WIDTH, &random);
    scoped_head *head = create_head(without_examples(made.params), ws);
    scoped_head *whole = create_head(made.params, ws);
    assert_near(tokpick_head_stats_of(head).built, 0, 0);

    size_t steps = 0;
    for (; tokpick_head_stats_of(head).built < 1; steps++) {
        size_t computed =
            check_draw(ws, head, whole, made_state(&made, &random, 9, made.hidden), recipes);
        assert_true(computed == VOCAB || tokpick_head_stats_of(head).built == 1);
    }
    assert_in_range(steps, 20, 50);
    assert_int_equal(tokpick_head_stats_of(head).steps[TOKPICK_HEAD_UNBUILT], steps - 1);
    /* This width leaves no room for a cache, so only the fit can have dealt with the outlier. */
    for (int step = 0; step < 5; step++)
        assert_true(check_draw(ws, head, whole, made_state(&made, &random, 9, made.hidden),
                               recipes) < VOCAB / 10);
}

ISA_TEST(a_build_in_pieces_gives_the_sketch_of_one_from_examples) {
    rng random = {106};
    made_head made = make_head(HEAD_OFFSET, VOCAB, WIDTH, &random);
    scoped_head *head = create_head(without_examples(made.params), ws);
    scoped_head *at_once = create_head(made.params, ws), *whole = share_head(at_once);
    assert_ok(tokpick_head_report(head, &SIZED(tokpick_head_batch, .verdict = TOKPICK_HEAD_UNBUILT,
                                               .row_count = made.params.example_count,
                                               .hidden = made.params.examples)));
    size_t pieces = 0;
    for (double built = 0; built < 1; pieces++) {
        const double before = built;
        assert_ok(tokpick_head_build(head, &built));
        assert_true(pieces == 0 || built > before);
        assert_near(tokpick_head_stats_of(head).built, built, 0);
    }
    assert_in_range(pieces, 3, 10);
    for (size_t i = 0; i < COUNT(recipes); i++) {
        made_state(&made, &random, 9, made.hidden);
        assert_int_equal(check_draw(ws, head, whole, made.hidden, &recipes[i]),
                         check_draw(ws, at_once, whole, made.hidden, &recipes[i]));
    }
}

TEST(a_build_needs_no_states_and_may_be_left_unfinished) {
    rng random = {107};
    made_head made = make_head(HEAD_PLAIN, VOCAB, WIDTH, &random);
    scoped_head *head = create_head(without_examples(made.params), ws), *whole = share_head(head);
    scoped_head *cancelled = create_head(without_examples(made.params), ws);
    made.hidden[3] = NAN;
    head_row(head, made.hidden); /* which it must not learn from */
    finish_build(head);
    assert_true(check_draw(ws, head, whole, made_state(&made, &random, 12, made.hidden), recipes) <
                VOCAB / 10);

    double built;
    for (int piece = 0; piece < 2; piece++)
        assert_ok(tokpick_head_build(cancelled, &built));
    assert_true(built > 0 && built < 1);
    assert_bad(tokpick_head_build(NULL, &built), "head is NULL");
    assert_bad(tokpick_head_build(head, NULL), "built is NULL");
}

static void expect_step(tokpick_workspace *ws, tokpick_head *head, const float *hidden,
                        const tokpick_params *params, const char *name) {
    tokpick_head_stats before = tokpick_head_stats_of(head);
    tokpick_row row = head_row(head, hidden);
    draw(ws, &row, params, 0);
    draw(ws, &row, recipes, 1); /* a second call is the same step */
    tokpick_head_stats after = tokpick_head_stats_of(head);
    for (size_t verdict = 0; verdict < TOKPICK_HEAD_VERDICTS; verdict++)
        assert_int_equal(after.steps[verdict] - before.steps[verdict],
                         strcmp(after.verdict_names[verdict], name) == 0);
}

TEST(each_step_is_counted_once_with_its_reason) {
    rng random = {108};
    made_head made = make_head(HEAD_PLAIN, VOCAB, WIDTH, &random);
    scoped_head *head = create_head(without_examples(made.params), ws);
    const float *state = made_state(&made, &random, 12, made.hidden);
    expect_step(ws, head, state, recipes, "unbuilt");
    expect_step(ws, head, state, &PARAMS(.allowed_ids = (int32_t[]){7}, .allowed_count = 1),
                "unbuilt");
    finish_build(head);
    expect_step(ws, head, state, recipes, "served");
    expect_step(ws, head, state, &PARAMS(.temperature = 1, .typical_p = 0.5), "needs_all");
    expect_step(ws, head, made_state(&made, &random, 9, made.hidden),
                &PARAMS(.temperature = 1, .top_k = VOCAB - 1, .typical_p = 0.5), "loose");
    for (size_t i = 0; i < (size_t)VOCAB * WIDTH; i++)
        made.weights[i] *= -1;
    expect_step(ws, head, state, recipes, "stale");
    expect_step(ws, head, state, recipes, "stale");
    assert_int_equal(tokpick_head_plan_for(head, 1, 0).verdict, TOKPICK_HEAD_STALE);
}
