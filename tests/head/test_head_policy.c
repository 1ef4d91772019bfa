/* The plans that a head makes for a host with invented costs. */
#include "made_head.h"

/* Seconds for a batch: a fixed part, and a part for each row. */
typedef struct cost {
    double fixed, each;
} cost;

typedef struct host {
    tokpick_head *head;
    cost with_head, product;
    double piece_seconds, noise; /* the noise is a share of each time */
    rng random;
    double seconds, build_seconds;
} host;

static tokpick_head *small_head(tokpick_workspace *ws, uint64_t lifetime) {
    rng random = {109};
    tokpick_head_params params = without_examples(make_head(HEAD_PLAIN, 40000, 4, &random).params);
    params.lifetime = lifetime;
    return create_head(params, ws);
}

static double time_of(host *self, cost way, size_t rows) {
    double jitter = rng_uniform(&self->random, 1 - self->noise, 1 + self->noise);
    return rows ? (way.fixed + way.each * (double)rows) * jitter : 0;
}

/* Follows the plans, and returns how many of the batches the head served. */
static size_t run_batches(host *self, size_t count, size_t rows, size_t full_rows) {
    size_t served = 0;
    for (size_t i = 0; i < count; i++) {
        const tokpick_head_plan plan = tokpick_head_plan_for(self->head, rows, full_rows);
        const size_t head_rows = plan.verdict == TOKPICK_HEAD_SERVES ? rows - full_rows : 0;
        tokpick_head_batch batch = TOKPICK_HEAD_BATCH_INIT;
        batch.verdict = plan.verdict;
        batch.row_count = rows;
        batch.full_rows = full_rows;
        batch.head_seconds = time_of(self, self->with_head, head_rows);
        batch.product_seconds = time_of(self, self->product, rows - head_rows);
        for (double built = 0; built < 1 && batch.build_seconds < plan.build_seconds;) {
            assert_ok(tokpick_head_build(self->head, &built));
            batch.build_seconds += self->piece_seconds;
        }
        assert_ok(tokpick_head_report(self->head, &batch));
        self->seconds += batch.head_seconds + batch.product_seconds + batch.build_seconds;
        self->build_seconds += batch.build_seconds;
        served += head_rows > 0;
    }
    return served;
}

TEST(a_short_run_builds_nothing_and_a_long_one_builds_at_a_pace) {
    scoped_head *head = small_head(ws, 0);
    host self = {head, {1, 0}, {4, 0}, .piece_seconds = 30};
    run_batches(&self, 100, 2, 2); /* none of these could have used a sketch */
    run_batches(&self, 32, 1, 0);
    assert_near(self.build_seconds, 0, 0);
    size_t batches = 0;
    for (; tokpick_head_stats_of(head).built < 1; batches++) {
        assert_int_equal(run_batches(&self, 1, 1, 0), 0);
        assert_true(self.build_seconds <= 0.5 * 4 * (double)(batches + 1) + self.piece_seconds);
    }
    assert_true(self.build_seconds >= 0.5 * 4 * (double)batches);
    assert_int_equal(run_batches(&self, 100, 1, 0), 100);

    const tokpick_head_stats stats = tokpick_head_stats_of(head);
    assert_int_equal(stats.steps[TOKPICK_HEAD_NEEDS_ALL], 200);
    assert_int_equal(stats.steps[TOKPICK_HEAD_UNBUILT], 32 + batches);
}

TEST(weights_that_did_not_last_are_not_sketched_again) {
    const struct { uint64_t lifetime, batches_without_build; } cases[] = {{100, 232}, {5000, 32}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        scoped_head *head = small_head(ws, cases[i].lifetime);
        host self = {head, {1, 0}, {4, 0}, .piece_seconds = 1};
        run_batches(&self, cases[i].batches_without_build, 1, 0);
        assert_near(self.build_seconds, 0, 0);
        assert_true(tokpick_head_plan_for(head, 1, 0).build_seconds > 0);
    }
}

TEST(each_count_of_rows_goes_the_quicker_way_and_trials_cost_little) {
    enum { BATCHES = 3000 };
    scoped_head *head = small_head(ws, 0);
    finish_build(head);
    host self = {head, {1, 1}, {8, 0.1}, .noise = 0.1}; /* they cross at 8 rows */
    const size_t counts[] = {1, 2, 5, 12, 40, 5000};
    for (size_t i = 0; i < COUNT(counts); i++) {
        const double rows = (double)counts[i], best = fmin(1 + rows, 8 + 0.1 * rows);
        self.seconds = 0;
        size_t served = run_batches(&self, BATCHES, counts[i], 0);
        assert_true(served > 0 && served < BATCHES);
        assert_true(self.seconds < 1.04 * BATCHES * best);
    }
    const tokpick_head_stats stats = tokpick_head_stats_of(head);
    assert_true(stats.steps[TOKPICK_HEAD_SLOWER] > 0 && stats.steps[TOKPICK_HEAD_TRIAL] > 0);
}

TEST(rows_that_need_every_logit_are_served_apart_where_that_is_quicker) {
    for (int is_quicker = 0; is_quicker <= 1; is_quicker++) {
        scoped_head *head = small_head(ws, 0);
        finish_build(head);
        host self = {head, {1, 0.3}, .product = is_quicker ? (cost){2, 2} : (cost){10, 0.1}};
        size_t served = run_batches(&self, 500, 8, 1);
        assert_true(is_quicker ? served > 490 : served < 30);
        assert_true(run_batches(&self, 100, 8, 0) > 95);
    }
}

TEST(an_odd_request_or_a_stall_does_not_keep_the_head_from_the_next) {
    scoped_head *head = small_head(ws, 0);
    finish_build(head);
    host self = {head, {1, 0}, .product = {4, 0}};
    run_batches(&self, 50, 1, 0);
    self.with_head.fixed = 1000;
    run_batches(&self, 1, 1, 0);
    self.with_head.fixed = 1;
    assert_int_equal(run_batches(&self, 50, 1, 0), 50);

    self.with_head.fixed = 10;
    assert_in_range(run_batches(&self, 40, 1, 0), 1, 12);
    self.with_head.fixed = 1;
    run_batches(&self, 32, 1, 0);
    assert_true(run_batches(&self, 100, 1, 0) >= 99);
}

TEST(a_host_that_cannot_time_its_product_gets_the_head) {
    scoped_head *head = small_head(ws, 0);
    host self = {head, {1, 0}, .piece_seconds = 1e-3};
    run_batches(&self, 60, 1, 0);
    assert_int_equal(run_batches(&self, 100, 1, 0), 100);
}

TEST(bad_reports_are_refused_and_change_nothing) {
    scoped_head *head = small_head(ws, 0);
#define REPORT(...)                                                                                \
    tokpick_head_report(head, &SIZED(tokpick_head_batch, .verdict = TOKPICK_HEAD_UNBUILT,          \
                                     .row_count = 1, __VA_ARGS__))
    assert_bad(REPORT(.size = 8), "TOKPICK_HEAD_BATCH_INIT");
    assert_bad(REPORT(.verdict = TOKPICK_HEAD_VERDICTS), "verdict");
    assert_bad(REPORT(.row_count = 0), "row_count");
    assert_bad(REPORT(.full_rows = 2), "full_rows");
    assert_bad(REPORT(.head_seconds = -1), "seconds");
    assert_bad(REPORT(.product_seconds = NAN), "seconds");
    assert_bad(REPORT(.build_seconds = INFINITY), "seconds");
    assert_int_equal(tokpick_head_stats_of(head).steps[TOKPICK_HEAD_UNBUILT], 0);
    assert_int_equal(tokpick_head_plan_for(NULL, 1, 0).verdict, TOKPICK_HEAD_UNBUILT);
}
