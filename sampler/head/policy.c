/* When to build a sketch, and whether to use it for a batch. Both ways give the same tokens, so the
 * choice follows the host's clock, and assumes nothing of its kernels, weights or CPU. */
#include "dispatch/guard.h"
#include "sampler/head/head.h"
#include "sampler/numerics.h"

#if defined(TOKPICK_HEAD)

/* ---- When to build ----
 *
 * A build takes about as long as a hundred products, which a short run would never win back, and no
 * one knows how long a run will be. So the first batches build nothing, and each later one may
 * spend a share of its product's time. At worst the run ends just as the sketch is ready, and has
 * lost that share. */
#define TP_BATCHES_BEFORE_BUILD 32
#define TP_BUILD_SHARE 0.5
#define TP_UNTIMED_BUILD_SECONDS 1e-3

/* At that pace, a sketch has repaid its build by about this batch. If the weights before lasted
 * less, these must first last twice as long as they did. */
#define TP_BATCHES_TO_REPAY 512

static uint64_t batches_before_build(const tp_sketch *sketch) {
    const uint64_t lifetime = sketch->params.lifetime;
    return TP_BATCHES_BEFORE_BUILD + (lifetime < TP_BATCHES_TO_REPAY ? 2 * lifetime : 0);
}

static void note_unbuilt(tokpick_head *head, const tokpick_head_batch *batch) {
    tp_policy *policy = &head->policy;
    if (++policy->unbuilt_batches >= batches_before_build(head->sketch))
        policy->build_seconds += batch->product_seconds > 0
                                     ? TP_BUILD_SHARE * batch->product_seconds
                                     : TP_UNTIMED_BUILD_SECONDS;
    policy->build_seconds -= batch->build_seconds;
    if (batch->hidden)
        tp_learn_states(head->sketch, batch->hidden, batch->row_count);
}

/* With no reports, a head learns from this many rows. Each later row then codes one of this many
 * parts, which takes about as long as the row's logits do. */
#define TP_STATES_TO_LEARN 16
#define TP_ROWS_TO_BUILD 32

void tp_build_unplanned(tokpick_head *head) {
    tp_sketch *sketch = head->sketch;
    if (tp_load(&sketch->phase) == TP_LEARNING && tp_load(&sketch->states_met) < TP_STATES_TO_LEARN)
        tp_learn_states(sketch, head->hidden, 1);
    else if (!tp_is_built(sketch))
        tp_build_piece(sketch, 1 + sketch->block_count / TP_ROWS_TO_BUILD, head->context,
                       head->scratch);
}

/* ---- Which way ---- */

/* A way's first run finds its memory cold, so the quicker of two stands. */
#define TP_FIRST_RUNS 2

/* The slower way is tried again so rarely that it adds a hundredth to the time. */
#define TP_RETRY_COST 0.01
#define TP_LEAST_RETRY_GAP 8

static size_t class_of(size_t row_count) {
    size_t index = tp_min_size(row_count, TP_SINGLE_COUNTS) - 1;
    for (size_t most = TP_SINGLE_COUNTS; row_count > most && index + 1 < TP_ROW_CLASSES; most *= 2)
        index++;
    return index;
}

/* Seconds for a batch, each way. With the head, its full rows get a product of their own. */
typedef struct two_ways {
    double head, product;
} two_ways;

static two_ways costs_of(const tp_policy *policy, size_t row_count, size_t full_rows) {
    const size_t served = row_count - full_rows;
    two_ways costs = {(double)served * policy->classes[class_of(served)].head.seconds,
                      (double)row_count * policy->classes[class_of(row_count)].product.seconds};
    if (full_rows > 0)
        costs.head += (double)full_rows * policy->classes[class_of(full_rows)].product.seconds;
    return costs;
}

static bool head_wins(two_ways costs) { return costs.head <= costs.product || costs.product == 0; }

static double retry_gap(double slower, double quicker) {
    return fmax(TP_LEAST_RETRY_GAP, (slower - quicker) / (TP_RETRY_COST * quicker));
}

/* A head's time depends on the text. So one that has only just lost is soon tried again, and an odd
 * request keeps it from the others for no longer than the request itself lasted. */
static tokpick_head_verdict choose_way(const tp_policy *policy, size_t row_count,
                                       size_t full_rows) {
    const tp_row_class *known = &policy->classes[class_of(row_count)];
    if (policy->classes[class_of(row_count - full_rows)].head.runs < TP_FIRST_RUNS)
        return TOKPICK_HEAD_SERVES;
    if (known->product.runs < TP_FIRST_RUNS)
        return TOKPICK_HEAD_TRIAL;

    const two_ways costs = costs_of(policy, row_count, full_rows);
    if (head_wins(costs)) {
        bool is_due = costs.product > 0 && costs.head > 0 &&
                      (double)known->since_product >= retry_gap(costs.product, costs.head);
        return is_due ? TOKPICK_HEAD_TRIAL : TOKPICK_HEAD_SERVES;
    }
    bool is_due =
        (double)known->since_head >= retry_gap(costs.head, costs.product) ||
        (known->since_head >= TP_LEAST_RETRY_GAP && 2 * known->since_head >= known->losing);
    return is_due ? TOKPICK_HEAD_SERVES : TOKPICK_HEAD_SLOWER;
}

/* A running mean, in which one stall counts for little. A way that has been idle takes a quicker
 * time as it is, since the slower ones may be long out of date. */
static void note_cost(tp_cost *cost, double seconds, size_t row_count, bool was_idle) {
    const double each = seconds / (double)row_count;
    const bool is_fresh = was_idle || cost->runs < TP_FIRST_RUNS;
    cost->runs++;
    if (each == 0)
        return;
    if (cost->seconds == 0 || (is_fresh && each < cost->seconds))
        cost->seconds = each;
    else if (cost->runs > TP_FIRST_RUNS)
        cost->seconds += (fmin(each, 4 * cost->seconds) - cost->seconds) / 8;
}

static void note_times(tp_policy *policy, const tokpick_head_batch *batch) {
    tp_row_class *known = &policy->classes[class_of(batch->row_count)];
    const bool serves = batch->verdict == TOKPICK_HEAD_SERVES;
    const size_t product_rows = serves ? batch->full_rows : batch->row_count;
    const size_t served = batch->row_count - product_rows;
    if (served > 0)
        note_cost(&policy->classes[class_of(served)].head, batch->head_seconds, served,
                  known->since_head >= TP_LEAST_RETRY_GAP);
    if (product_rows > 0)
        note_cost(&policy->classes[class_of(product_rows)].product, batch->product_seconds,
                  product_rows, !serves && known->since_product >= TP_LEAST_RETRY_GAP);

    known->since_head = serves ? 0 : known->since_head + 1;
    known->since_product = serves ? known->since_product + 1 : 0;
    if (batch->full_rows < batch->row_count)
        known->losing =
            head_wins(costs_of(policy, batch->row_count, batch->full_rows)) ? 0 : known->losing + 1;
}

/* ---- The two calls ---- */

tokpick_head_plan tokpick_head_plan_for(const tokpick_head *head, size_t row_count,
                                        size_t full_rows) {
    tokpick_head_plan plan = {head ? tp_verdict_of(head->sketch) : TOKPICK_HEAD_UNBUILT, 0};
    tp_float_mode host_mode = tp_enter_default_mode();
    if (full_rows >= row_count)
        plan.verdict = TOKPICK_HEAD_NEEDS_ALL;
    else if (head && plan.verdict == TOKPICK_HEAD_UNBUILT)
        plan.build_seconds = fmax(head->policy.build_seconds, 0);
    else if (head && plan.verdict == TOKPICK_HEAD_SERVES)
        plan.verdict = choose_way(&head->policy, row_count, full_rows);
    tp_leave_default_mode(host_mode);
    return plan;
}

static bool is_time(const double *seconds) { return tp_is_finite_double(seconds) && *seconds >= 0; }

static tokpick_status take_report(tokpick_head *head, const tokpick_head_batch *batch) {
    TP_REQUIRE(head, "head is NULL");
    TP_REQUIRE_STRUCT(batch, "TOKPICK_HEAD_BATCH_INIT");
    TP_REQUIRE((unsigned)batch->verdict < TOKPICK_HEAD_VERDICTS,
               "verdict is not a tokpick_head_verdict");
    TP_REQUIRE(batch->row_count > 0 && batch->full_rows <= batch->row_count,
               "row_count must be 1 or more, and at least full_rows");
    TP_REQUIRE(is_time(&batch->head_seconds) && is_time(&batch->product_seconds) &&
                   is_time(&batch->build_seconds),
               "the seconds must be finite, and 0 or more");

    /* A row that the head was given has counted itself. */
    tp_add(&head->sketch->steps[TOKPICK_HEAD_NEEDS_ALL], batch->full_rows);
    if (batch->verdict != TOKPICK_HEAD_SERVES)
        tp_add(&head->sketch->steps[batch->verdict], batch->row_count - batch->full_rows);
    if (batch->verdict == TOKPICK_HEAD_UNBUILT)
        note_unbuilt(head, batch);
    note_times(&head->policy, batch);
    return TOKPICK_OK;
}

tokpick_status tokpick_head_report(tokpick_head *head, const tokpick_head_batch *batch) {
    TP_GUARDED(head, take_report(head, batch));
}

#endif
