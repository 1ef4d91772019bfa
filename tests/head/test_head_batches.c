/* Several rows share one scan, and states unlike the examples are served too. */
#include "made_head.h"

enum { VOCAB = 6000, WIDTH = 320, MOST_ROWS = 9 };

ISA_TEST(a_batch_gives_each_row_what_it_would_get_alone) {
    rng random = {101};
    made_head made = make_head(HEAD_OFFSET, VOCAB, WIDTH, &random);
    scoped_head *whole = create_head(made.params, ws);
    tokpick_head *heads[MOST_ROWS];
    for (size_t r = 0; r < MOST_ROWS; r++)
        heads[r] = share_head(whole);
    float states[MOST_ROWS][WIDTH];
    for (size_t count = 1; count <= MOST_ROWS; count++) {
        for (size_t r = 0; r < count; r++)
            made_state(&made, &random, 12, states[r]);
        const size_t huge = count % 3 == 0 ? count / 2 : count; /* too large to bound */
        if (huge < count)
            states[huge][0] = 1e30f;
        tokpick_row rows[MOST_ROWS];
        assert_ok(tokpick_head_rows(heads, count, states[0], rows));
        for (size_t r = 0; r < count; r++) {
            const tokpick_params *params = &recipes[(count + r) % COUNT(recipes)];
            tokpick_row full = full_row(whole, states[r]);
            assert_int_equal(draw(ws, &rows[r], params, r), draw(ws, &full, params, r));
            if (params->top_p == 1)
                assert_int_equal(tokpick_head_stats_of(heads[r]).computed > VOCAB / 10, r == huge);
            const float *all; /* each is checked against its bounds */
            assert_ok(tokpick_head_logits(heads[r], &all));
            assert_memory_equal(all, full.logits, sizeof(float[VOCAB]));
        }
    }
    assert_false(tokpick_head_stats_of(whole).stale);
    for (size_t r = 0; r < MOST_ROWS; r++)
        tokpick_head_destroy(heads[r]);
}

TEST(bad_batches_are_refused_and_change_nothing) {
    rng random = {102};
    made_head made = make_head(HEAD_PLAIN, 100, 4, &random);
    scoped_head *head = create_head(made.params, ws), *other = create_head(made.params, ws);
    tokpick_row rows[2], before = head_row(head, made.weights);
    const int32_t token = draw(ws, &before, recipes, 0);
    const float *states = made.weights + 4;
    assert_bad(tokpick_head_rows((tokpick_head *[]){head, other}, 2, states, rows), "one sketch");
    assert_bad(tokpick_head_rows((tokpick_head *[]){head, NULL}, 2, states, rows), "one sketch");
    assert_bad(tokpick_head_rows((tokpick_head *[]){head, head}, 2, states, rows), "of its own");
    assert_bad(tokpick_head_rows(&head, 1, NULL, rows), "NULL");
    assert_ok(tokpick_head_rows(NULL, 0, NULL, NULL));
    assert_int_equal(draw(ws, &before, recipes, 0), token);
}

/* Like a text in another script: `count` columns from `first` dwarf the others. */
static float *outlying_state(const made_head *made, rng *random, size_t first, size_t count) {
    float *state = made_state(made, random, 12, made->hidden);
    for (size_t j = first; j < first + count; j++)
        state[j] = (float)rng_normal(random, 8, 1);
    return state;
}

/* As in real models, the weights in such columns are small, so that they do not decide the token.
 */
static made_head head_with_quiet_columns(rng *random) {
    made_head made = make_head(HEAD_PLAIN, VOCAB, WIDTH, random);
    for (size_t i = 0; i < (size_t)VOCAB * WIDTH; i++)
        made.weights[i] *= i % WIDTH < 100 ? 0.1f : 1;
    return made;
}

ISA_TEST(outlying_columns_are_learnt_within_a_few_dozen_steps) {
    rng random = {103};
    made_head made = head_with_quiet_columns(&random);
    scoped_head *head = create_head(made.params, ws), *whole = share_head(head);
    for (size_t text = 0; text < 10; text++) { /* more columns in all than the cache holds */
        const size_t first = 10 * text, count = 1 + text % 4;
        for (int step = 0; step < (text < 4 ? 4 : 36); step++)
            check_draw(ws, head, whole, outlying_state(&made, &random, first, count), recipes);
        for (int step = 0; step < 3; step++) {
            assert_true(check_draw(ws, head, whole, outlying_state(&made, &random, first, count),
                                   recipes) < VOCAB / 10);
            assert_true(check_draw(ws, head, whole, made_state(&made, &random, 12, made.hidden),
                                   recipes) < VOCAB / 10);
        }
    }
    assert_false(tokpick_head_stats_of(head).stale);
}

TEST(ever_new_outliers_do_not_have_the_weights_read_at_each_step) {
    enum { STEPS = 96 };
    rng random = {104};
    made_head made = head_with_quiet_columns(&random);
    scoped_head *head = create_head(as_host(&made), ws);
    made.rows_read = 0;
    for (size_t step = 0; step < 2 * STEPS; step++) {
        tokpick_row row =
            head_row(head, step < STEPS ? made_state(&made, &random, 12, made.hidden)
                                        : outlying_state(&made, &random, step - STEPS, 1));
        draw(ws, &row, recipes, 0);
        assert_true(step >= STEPS || made.rows_read == 0);
    }
    assert_in_range(made.rows_read / VOCAB, 4, 9);
    assert_false(tokpick_head_stats_of(head).stale);
}
