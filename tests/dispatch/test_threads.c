/* First use and batches from many threads, each with a stack of 64 KiB. */
#define _POSIX_C_SOURCE 200809L
#include <limits.h>
#include <pthread.h>

#include "made_head.h"
#include "shapes.h"

enum { THREADS = 4, ROWS = 32, LENGTH = 3000, STACK = 64 * 1024 };

/* Sanitizers need a larger stack, and some systems insist on one. */
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
#define SANITIZED 1
#elif defined(__has_feature)
#define SANITIZED (__has_feature(thread_sanitizer) || __has_feature(address_sanitizer))
#else
#define SANITIZED 0
#endif

typedef struct share {
    tokpick_isa isa;
    const tokpick_batch *batch;
    size_t begin, end;
    int32_t *tokens;
    int failures;
    tokpick_task *task; /* and its job, for thread number `begin` */
    void *job;
} share;

static void run_threads(void *(*work)(void *), share *shares) {
    size_t least = (size_t)PTHREAD_STACK_MIN, stack = SANITIZED       ? 1 << 22
                                                      : least > STACK ? least
                                                                      : STACK;
    pthread_attr_t attributes;
    pthread_t threads[THREADS];
    assert_int_equal(pthread_attr_init(&attributes), 0);
    assert_int_equal(pthread_attr_setstacksize(&attributes, stack), 0);
    for (size_t t = 0; t < THREADS; t++)
        assert_int_equal(pthread_create(&threads[t], &attributes, work, &shares[t]), 0);
    for (size_t t = 0; t < THREADS; t++)
        assert_int_equal(pthread_join(threads[t], NULL), 0);
    pthread_attr_destroy(&attributes);
}

static void *use_first(void *argument) {
    share *own = argument;
    tokpick_workspace *ws;
    own->failures = tokpick_workspace_create(1, TOKPICK_ISA_AUTO, &ws);
    own->isa = tokpick_workspace_isa(ws);
    tokpick_workspace_destroy(ws);
    return NULL;
}

/* Filled in by main, before anything else has touched the library. */
static share first_users[THREADS];

TEST(first_use_agrees_across_threads) {
    share later;
    use_first(&later);
    for (size_t t = 0; t < THREADS; t++)
        assert_true(first_users[t].failures == 0 && first_users[t].isa == later.isa);
}

/* Also makes the calls that need the most stack, and fails in a way of its own. */
static void *sample_share(void *argument) {
    share *own = argument;
    tokpick_workspace *ws;
    size_t count;
    own->failures = tokpick_workspace_create(LENGTH, own->isa, &ws);
    own->failures += tokpick_top_k(ws, own->batch->first_row, 1000, NULL, NULL, &count);
    bool odd = own->begin / (ROWS / THREADS) % 2;
    own->failures += odd ? !tokpick_params_check(NULL, 0) : !tokpick_params_check(NULL, 1);
    own->failures += step_rows(ws, own->batch, own->begin, own->end, own->tokens, NULL);
    own->failures += !strstr(tokpick_last_error(), odd ? "vocab" : "params");
    tokpick_workspace_destroy(ws);
    return NULL;
}

ISA_TEST(a_pool_gives_the_tokens_of_one_thread) {
    float *logits = scratch(ROWS * LENGTH, sizeof(float));
    rng random = {61};
    shape_fill(SHAPE_FLAT, &random, logits, ROWS * LENGTH);
    tokpick_row first = tokpick_row_f32(logits, LENGTH);
    tokpick_params params = PARAMS(.temperature = 1.5, .top_p = 0.9);
    tokpick_batch batch = SIZED(tokpick_batch, .row_count = ROWS, .first_row = &first,
                                .logits_stride = LENGTH * sizeof(float), .params = &params);
    for (int round = 0; round < 4; round++) {
        params.typical_p = round % 2 ? 0.9 : 1;
        params.top_n_sigma = round / 2 ? 3 : 0;
        int32_t expected[ROWS], tokens[ROWS];
        assert_ok(step_rows(ws, &batch, 0, ROWS, expected, NULL));
        share shares[THREADS];
        for (size_t t = 0; t < THREADS; t++)
            shares[t] = (share){.isa = tokpick_workspace_isa(ws),
                                .batch = &batch,
                                .begin = t * ROWS / THREADS,
                                .end = (t + 1) * ROWS / THREADS,
                                .tokens = tokens};
        run_threads(sample_share, shares);
        for (size_t t = 0; t < THREADS; t++)
            assert_int_equal(shares[t].failures, 0);
        assert_memory_equal(tokens, expected, sizeof tokens);
    }
}

#if defined(TOKPICK_HEAD)
static void *run_share(void *argument) {
    share *own = argument;
    own->task(own->job, own->begin, THREADS);
    return NULL;
}

static void run_task(void *context, tokpick_task *task, void *job) {
    share shares[THREADS];
    for (size_t t = 0; t < THREADS; t++)
        shares[t] = (share){.begin = t, .task = task, .job = job};
    run_threads(run_share, shares);
    ++*(int *)context;
}

ISA_TEST(a_head_on_many_threads_is_that_of_one) {
    rng random = {62};
    int runs = 0;
    made_head made = make_head(HEAD_PLAIN, LENGTH, 128, &random);
    scoped_head *alone = create_head(made.params, ws);
    made.params.run = run_task;
    made.params.context = &runs;
    scoped_head *split = create_head(made.params, ws);
    tokpick_params params = PARAMS(.temperature = 1, .min_p = 0.05);
    for (size_t position = 0; position < 8; position++) {
        made_state(&made, &random, 10, made.hidden);
        tokpick_row rows[] = {head_row(alone, made.hidden), head_row(split, made.hidden)};
        assert_int_equal(draw(ws, &rows[0], &params, position),
                         draw(ws, &rows[1], &params, position));
        assert_int_equal(tokpick_head_stats_of(alone).computed,
                         tokpick_head_stats_of(split).computed);
        assert_memory_equal(full_row(alone, made.hidden).logits,
                            full_row(split, made.hidden).logits, sizeof(float[LENGTH]));
    }
    assert_true(runs > 2 * 8);
}

enum { WIDE = 512, STEPS_EACH = 40 };

typedef struct head_user {
    made_head made;
    tokpick_head *owner, *own[THREADS], *whole[THREADS];
} head_user;

/* Half of the threads build. Then each meets outlying columns of its own, and has them read. */
static void *use_head(void *argument) {
    share *own = argument;
    const head_user *user = own->job;
    const size_t t = own->begin;
    rng random = {t};
    tokpick_workspace *ws;
    own->failures += tokpick_workspace_create(LENGTH, own->isa, &ws) != TOKPICK_OK;
    for (double built = 0; t % 2 && built < 1;)
        own->failures += tokpick_head_build(user->owner, &built) != TOKPICK_OK;
    for (size_t step = 0; step < STEPS_EACH; step++) {
        float state[WIDE];
        made_state(&user->made, &random, 10, state)[10 * t + step / 8] = 20;
        tokpick_row rows[2];
        const float *logits;
        int32_t tokens[2];
        own->failures += tokpick_head_rows(&user->own[t], 1, state, &rows[0]) ||
                         tokpick_head_row(user->whole[t], state, &rows[1]) ||
                         tokpick_head_logits(user->whole[t], &logits) ||
                         tokpick_sample(ws, &rows[0], &recipes[2], step, &tokens[0]) ||
                         tokpick_sample(ws, &rows[1], &recipes[2], step, &tokens[1]) ||
                         tokens[0] != tokens[1];
    }
    tokpick_workspace_destroy(ws);
    return NULL;
}

ISA_TEST(threads_use_a_head_while_it_is_built_and_learns_columns) {
    rng random = {63};
    head_user user = {.made = make_head(HEAD_PLAIN, LENGTH, WIDE, &random)};
    scoped_head *owner = user.owner = create_head(without_examples(user.made.params), ws);
    share shares[THREADS];
    for (size_t t = 0; t < THREADS; t++) {
        user.own[t] = share_head(owner);
        user.whole[t] = share_head(owner);
        shares[t] = (share){.isa = tokpick_workspace_isa(ws), .begin = t, .job = &user};
    }
    run_threads(use_head, shares);
    for (size_t t = 0; t < THREADS; t++) {
        assert_int_equal(shares[t].failures, 0);
        tokpick_head_destroy(user.own[t]);
        tokpick_head_destroy(user.whole[t]);
    }
    assert_false(tokpick_head_stats_of(owner).stale);
    assert_true(tokpick_head_stats_of(owner).steps[TOKPICK_HEAD_SERVES] > 0);
}
#endif

int main(int argc, char **argv) {
    run_threads(use_first, first_users);
    return run_program(argc, argv);
}
