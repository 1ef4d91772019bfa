/* Only creating allocates, and any allocation may fail. */
#include "shapes.h"
#include "shorthand.h"

/* The linker routes malloc, calloc and free through the wrappers below. The state is volatile,
 * because a link-time optimiser assumes that malloc touches no variable of ours. */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void __real_free(void *block);

static volatile struct {
    size_t calls, bytes; /* asked for, failed calls included */
    ptrdiff_t live;      /* blocks allocated less blocks freed */
    size_t failing_call; /* counted from 1; none fails at 0 */
} seen;

static void watch_allocations(size_t failing_call) {
    seen.calls = seen.bytes = seen.live = 0;
    seen.failing_call = failing_call;
}

static bool granted(size_t bytes) {
    seen.bytes += bytes;
    if (++seen.calls == seen.failing_call)
        return false;
    seen.live++;
    return true;
}

__attribute__((used)) void *__wrap_malloc(size_t size) {
    return granted(size) ? __real_malloc(size) : NULL;
}

__attribute__((used)) void *__wrap_calloc(size_t count, size_t size) {
    return granted(count * size) ? __real_calloc(count, size) : NULL;
}

__attribute__((used)) void __wrap_free(void *block) {
    seen.live -= block != NULL;
    __real_free(block);
}

static const int32_t some_ids[] = {1, 2, -1, 3};

typedef struct objects {
    tokpick_workspace *ws;
    tokpick_sampler *sampler, *clone, *restored;
    tokpick_stopper *stopper;
    tokpick_choice *choice;
    tokpick_beams *beams;
    tokpick_head *head, *shared;
} objects;

static tokpick_status create_all(objects *o, tokpick_isa isa, size_t max_history) {
    static const char *const strings[] = {"stop"};
    static const double bias = 0.5;
    tokpick_params params =
        PARAMS(.temperature = 1.5, .top_p = 0.95, .repetition_penalty = 1.1, .penalty_window = 4,
               .dry_window = 4, .dry_multiplier = 0.8, .dry_breakers = some_ids,
               .dry_breakers_length = COUNT(some_ids), .bad_words = some_ids,
               .bad_words_length = COUNT(some_ids), .mirostat_tau = 4, .bias_ids = some_ids,
               .bias_values = &bias, .bias_count = 1, .endless = 1);
    tokpick_stop_params stop = SIZED(tokpick_stop_params, .strings = strings, .string_count = 1);
    tokpick_beam_params search = TOKPICK_BEAM_PARAMS_INIT;
    *o = (objects){0};
    tokpick_status status = tokpick_workspace_create(64, isa, &o->ws);
    status = status ? status : tokpick_sampler_create(&params, 64, max_history, &o->sampler);
    status = status ? status : tokpick_sampler_set_params(o->sampler, &params);
    status = status ? status : tokpick_sampler_clone(o->sampler, &o->clone);
    unsigned char bytes[1000];
    size_t length;
    status = status ? status : tokpick_sampler_save(o->sampler, bytes, sizeof bytes, &length);
    status = status ? status : tokpick_sampler_restore(bytes, length, &o->restored);
    status = status ? status : tokpick_stopper_create(&stop, &o->stopper);
    status = status ? status : tokpick_choice_create(some_ids, COUNT(some_ids), -1, 64, &o->choice);
#if defined(TOKPICK_HEAD)
    static const float weights[64] = {1, 5, 2, 40};
    tokpick_head_params projection =
        SIZED(tokpick_head_params, .vocab = 64, .width = 1, .weights = weights, .isa = isa);
    status = status ? status : tokpick_head_create(&projection, &o->head);
    status = status ? status : tokpick_head_share(o->head, NULL, &o->shared);
#endif
    return status ? status : tokpick_beams_create(&search, &o->beams);
}

static void destroy_all(objects *o) {
    tokpick_workspace_destroy(o->ws);
    tokpick_sampler_destroy(o->sampler);
    tokpick_sampler_destroy(o->clone);
    tokpick_sampler_destroy(o->restored);
    tokpick_stopper_destroy(o->stopper);
    tokpick_choice_destroy(o->choice);
    tokpick_beams_destroy(o->beams);
#if defined(TOKPICK_HEAD)
    tokpick_head_destroy(o->shared);
    tokpick_head_destroy(o->head);
#endif
}

ISA_TEST(each_allocation_fails_in_turn) {
    objects o;
    watch_allocations(0);
    assert_ok(create_all(&o, tokpick_workspace_isa(ws), 8));
    destroy_all(&o);
    size_t calls = seen.calls;
    assert_in_range(calls, 20, 200);
    for (size_t failing = 1; failing <= calls; failing++) {
        watch_allocations(failing);
        assert_refused(create_all(&o, tokpick_workspace_isa(ws), 8), TOKPICK_OUT_OF_MEMORY,
                       "no memory");
        destroy_all(&o);
        assert_int_equal(seen.live, 0);
    }
}

ISA_TEST(a_million_steps_allocate_nothing) {
    float logits[64] = {0}, probs[64];
    tokpick_row rows[4] = {tokpick_row_f32(logits, 64)};
    rows[1] = rows[2] = rows[3] = rows[0];
    size_t steps = scaled(1000000), count, live = 1;
    objects o;
    assert_ok(create_all(&o, tokpick_workspace_isa(ws), 40));
    rng random = {71};
    shape_fill(SHAPE_FLAT, &random, logits, 64);

    watch_allocations(0);
    int32_t tokens[64], parents[4];
    for (size_t step = 0; step < steps; step++) {
        const char *text;
        tokpick_stop_reason reason;
        tokens[0] = generate(o.sampler, ws, rows, 1);
        assert_ok(tokpick_stopper_push(o.stopper, tokens[0], "sto", 3, &text, &count, &reason));
    }
    verify(o.sampler, ws, rows, RATIO_DRAFT(.tokens = some_ids, .count = 1), tokens);
    assert_ok(tokpick_sampler_copy(o.clone, o.sampler));
    assert_ok(tokpick_sampler_filter(o.sampler, ws, rows, probs));
    assert_ok(tokpick_top_k(ws, rows, 64, tokens, probs, &count));
    assert_ok(tokpick_softmax(ws, rows, 1, probs));
    while (live > 0)
        assert_ok(
            tokpick_beams_step(o.beams, ws, rows, sizeof *rows, live, parents, tokens, &live));
#if defined(TOKPICK_HEAD)
    for (int step = 0; step < 20; step++) { /* it builds itself */
        assert_ok(tokpick_head_rows(&o.shared, 1, logits, rows));
        assert_ok(tokpick_argmax(ws, rows, tokens));
    }
    assert_near(tokpick_head_stats_of(o.head).built, 1, 0);
    assert_ok(tokpick_softmax(ws, rows, 1, probs));
#endif
    assert_int_equal(seen.calls, 0);
    destroy_all(&o);
}

/* All that is asked for, whether or not it is ever touched. */
TEST(memory_follows_the_history_not_the_vocabulary) {
    for (int penalised = 0; penalised <= 1; penalised++) {
        tokpick_params params = PARAMS(.repetition_penalty = penalised ? 1.1 : 1);
        watch_allocations(0);
        scoped_sampler *sampler = create_sampler(&params, 262144, 4096);
        assert_true(seen.bytes < (penalised ? 100000 : 20000));
    }
}
