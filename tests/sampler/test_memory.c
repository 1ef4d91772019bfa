/* Only creating allocates, and any allocation may fail. */
#include "allocations.h"
#include "harness.h"
#include "shapes.h"

static const int32_t some_ids[] = {1, 2, -1, 3};

static tokpick_params busy_params(void) {
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = 1.5;
    params.top_p = 0.95;
    params.repetition_penalty = 1.1;
    params.penalty_window = params.dry_window = 4;
    params.dry_multiplier = 0.8;
    params.dry_breakers = params.bad_words = some_ids;
    params.dry_breakers_length = params.bad_words_length = COUNT(some_ids);
    params.mirostat_tau = 4;
    static const double bias = 0.5;
    params.bias_ids = some_ids;
    params.bias_values = &bias;
    params.bias_count = 1;
    params.endless = 1;
    return params;
}

typedef struct objects {
    tokpick_workspace *ws;
    tokpick_sampler *sampler, *clone, *restored;
    tokpick_stopper *stopper;
    tokpick_choice *choice;
    tokpick_beams *beams;
} objects;

static tokpick_status create_all(objects *o, tokpick_isa isa, size_t max_history) {
    static const char *const strings[] = {"stop"};
    tokpick_params params = busy_params();
    tokpick_stop_params stop = TOKPICK_STOP_PARAMS_INIT;
    stop.strings = strings;
    stop.string_count = 1;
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
}

static void each_allocation_fails_in_turn(tokpick_workspace *ws) {
    objects o;
    allocations_watch(0);
    assert_ok(create_all(&o, tokpick_workspace_isa(ws), 8));
    destroy_all(&o);
    size_t calls = allocations_seen().calls;
    assert_in_range(calls, 20, 200);
    for (size_t failing = 1; failing <= calls; failing++) {
        allocations_watch(failing);
        assert_refused(create_all(&o, tokpick_workspace_isa(ws), 8), TOKPICK_OUT_OF_MEMORY,
                       "no memory");
        destroy_all(&o);
        assert_int_equal(allocations_seen().live, 0);
    }
}

static void a_million_steps_allocate_nothing(tokpick_workspace *ws) {
    float logits[64] = {0}, probs[64];
    tokpick_row rows[4] = {tokpick_row_f32(logits, 64)};
    rows[1] = rows[2] = rows[3] = rows[0];
    size_t steps = scaled(1000000), count, live = 1;
    objects o;
    assert_ok(create_all(&o, tokpick_workspace_isa(ws), 40));
    rng random = {71};
    shape_fill(SHAPE_FLAT, &random, logits, 64);

    allocations_watch(0);
    int32_t tokens[64], parents[4];
    for (size_t step = 0; step < steps; step++) {
        const char *text;
        tokpick_stop_reason reason;
        assert_ok(tokpick_sampler_sample(o.sampler, ws, rows, tokens));
        assert_ok(tokpick_sampler_accept(o.sampler, tokens[0]));
        assert_ok(tokpick_stopper_push(o.stopper, tokens[0], "sto", 3, &text, &count, &reason));
    }
    tokpick_draft draft = {sizeof draft, TOKPICK_ACCEPT_RATIO, some_ids, 1, NULL, 0, 0};
    assert_ok(tokpick_sampler_verify(o.sampler, ws, rows, sizeof *rows, &draft, tokens, &count));
    assert_ok(tokpick_sampler_copy(o.clone, o.sampler));
    assert_ok(tokpick_sampler_filter(o.sampler, ws, rows, probs));
    assert_ok(tokpick_top_k(ws, rows, 64, tokens, probs, &count));
    assert_ok(tokpick_softmax(ws, rows, 1, probs));
    while (live > 0)
        assert_ok(
            tokpick_beams_step(o.beams, ws, rows, sizeof *rows, live, parents, tokens, &live));
    assert_int_equal(allocations_seen().calls, 0);
    destroy_all(&o);
}

/* All that is asked for, whether or not it is ever touched. */
static void memory_follows_the_history_not_the_vocabulary(tokpick_workspace *ws) {
    (void)ws;
    tokpick_params params = TOKPICK_PARAMS_INIT;
    for (int penalised = 0; penalised <= 1; penalised++) {
        tokpick_sampler *sampler;
        params.repetition_penalty = penalised ? 1.1 : 1;
        allocations_watch(0);
        assert_ok(tokpick_sampler_create(&params, 262144, 4096, &sampler));
        assert_true(allocations_seen().bytes < (penalised ? 100000 : 20000));
        tokpick_sampler_destroy(sampler);
    }
}

int main(int argc, char **argv) {
    const isa_test tests[] = {ISA_TEST(each_allocation_fails_in_turn),
                              ISA_TEST(memory_follows_the_history_not_the_vocabulary),
                              ISA_TEST(a_million_steps_allocate_nothing)};
    return run_on_every_isa(tests, COUNT(tests), argc, argv);
}
