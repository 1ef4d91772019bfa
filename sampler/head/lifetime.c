/* Making a head, and building it. */
#include "dispatch/cpu.h"
#include "dispatch/guard.h"
#include "sampler/head/head.h"
#include "sampler/params.h"

#if defined(TOKPICK_HEAD)

/* A piece of the build takes this many weights, which is about a millisecond's work. */
#define TP_WEIGHTS_IN_PIECE (1 << 19)

/* ---- Making ---- */

tokpick_status tokpick_head_params_init(tokpick_head_params *params, size_t size) {
    static const tokpick_head_params defaults = TOKPICK_HEAD_PARAMS_INIT;
    return tp_init_struct(params, size, &defaults);
}

static tokpick_status check_head_params(const tokpick_head_params *params) {
    TP_REQUIRE_STRUCT(params, "TOKPICK_HEAD_PARAMS_INIT");
    TP_TRY(tp_check_vocab(params->vocab));
    TP_REQUIRE(params->width > 0, "width must be 1 or more");
    TP_LIMIT(params->width <= TOKPICK_MAX_WIDTH, "width is past TOKPICK_MAX_WIDTH");
    TP_REQUIRE(!params->weights != !params->read_weights,
               "a head needs either weights or read_weights");
    TP_REQUIRE(params->weights || params->compute_logits, "read_weights needs compute_logits");
    TP_REQUIRE((unsigned)params->dtype <= TOKPICK_BF16, "dtype must be f32, f16 or bf16");
    TP_REQUIRE(params->weights || params->dtype == TOKPICK_F32,
               "dtype describes weights, which read_weights replaces");
    TP_REQUIRE(!params->weights || params->stride == 0 ||
                   params->stride >= params->width * tp_dtype_size(params->dtype),
               "stride is in bytes, and must be 0 or at least a row");
    TP_REQUIRE(params->tolerance >= 0 && params->tolerance <= 1, "tolerance must be from 0 to 1");
    TP_REQUIRE(params->soft_cap == 0 || (params->soft_cap >= 0x1p-20 && params->soft_cap <= 0x1p20),
               "soft_cap must be 0, or from 2^-20 to 2^20");
    TP_REQUIRE(params->compute_logits || (params->tolerance == 0 && !params->has_threaded_logits),
               "tolerance or has_threaded_logits describes compute_logits, which is NULL");
    TP_REQUIRE(!params->examples == (params->example_count == 0),
               "examples and example_count go together");
    TP_REQUIRE(!params->examples || params->lifetime == 0,
               "lifetime delays a build, but examples build the head at once");
    TP_LIMIT(params->example_count <= TOKPICK_MAX_HISTORY / 256, "example_count is past 65,536");
    for (size_t i = 0; i < params->example_count * params->width; i++)
        TP_REQUIRE(tp_is_finite(params->examples[i]), "the examples must be finite");
    return TOKPICK_OK;
}

/* For a head that has its sketch. */
static tokpick_status allocate_row(tokpick_head *head) {
    const tp_sketch *sketch = head->sketch;
    const size_t columns = sketch->basis.columns, tokens = sketch->block_count * TP_BLOCK;
    tp_arena *arena = &head->arena;
    head->hidden = TP_TAKE(arena, columns, float);
    head->logits = TP_TAKE(arena, tokens, float);
    head->exact = TP_TAKE(arena, tokens / 32, uint32_t);
    head->coded.query.tables = TP_TAKE(arena, columns / 2 * TP_TABLE_ENTRIES, uint8_t);
    head->margins = TP_TAKE(arena, sketch->block_count, tp_margin);
    head->queue = TP_TAKE(arena, tokens, int32_t);
    head->scratch = TP_TAKE(arena, tp_max_size(tokens, tp_coding_scratch_floats(sketch)), float);
    TP_ALLOCATED(!arena->has_failed, "the head");
    return TOKPICK_OK;
}

/* This is no step, so each thread may allocate its own scratch. */
static tokpick_status build_blocks(tp_sketch *sketch, size_t block_count) {
    float *scratch = (float *)malloc(tp_coding_scratch_floats(sketch) * sizeof(float));
    TP_ALLOCATED(scratch, "the head's build");
    tp_build_piece(sketch, block_count, sketch->params.context, scratch);
    free(scratch);
    return TOKPICK_OK;
}

static void build_on_thread(void *job, size_t thread, size_t thread_count) {
    tp_sketch *sketch = (tp_sketch *)job;
    (void)thread, (void)thread_count; /* each takes the blocks that are left */
    tp_float_mode host_mode = tp_enter_default_mode();
    build_blocks(sketch, sketch->block_count);
    tp_leave_default_mode(host_mode);
}

static tokpick_status build_from_examples(tokpick_head *head, const tokpick_head_params *params) {
    tp_sketch *sketch = head->sketch;
    const size_t count = tp_min_size(params->example_count, TP_MOST_STATES);
    for (size_t i = 0; i < count; i++)
        tp_learn_states(sketch,
                        params->examples + i * params->example_count / count * params->width, 1);
    tp_build_piece(sketch, 0, head->context, NULL); /* the fit */
    tp_run_task(params, head->context, build_on_thread, sketch);
    TP_ALLOCATED(tp_is_built(sketch), "the head's build, or `run` ran no thread");
    return TOKPICK_OK;
}

static tokpick_status build_head(tokpick_head *head, const tokpick_head_params *params) {
    tokpick_isa isa = params->isa;
    const tp_kernels *kernels;
    TP_TRY(tp_choose_kernels(&isa, &kernels));
    tp_sketch *sketch = head->sketch = (tp_sketch *)calloc(1, sizeof(tp_sketch));
    TP_ALLOCATED(sketch, "the head");
    head->owns_sketch = true;
    head->context = params->context;

    sketch->kernels = &kernels->head;
    sketch->params = *params;
    sketch->params.isa = isa;
    sketch->params.examples = NULL;
    if (params->stride == 0)
        sketch->params.stride = params->width * tp_dtype_size(params->dtype);
    TP_TRY(tp_allocate_sketch(sketch));
    TP_TRY(allocate_row(head));
    return params->examples ? build_from_examples(head, params) : TOKPICK_OK;
}

static tokpick_status create_head(const tokpick_head_params *params, tokpick_head **out) {
    TP_CLEAR(out, NULL);
    TP_TRY(check_head_params(params));
    tokpick_head *head = (tokpick_head *)calloc(1, sizeof *head);
    TP_ALLOCATED(head, "the head");
    TP_HAND_OVER(build_head(head, params), head, tokpick_head_destroy, out);
}

tokpick_status tokpick_head_create(const tokpick_head_params *params, tokpick_head **out) {
    TP_GUARDED(NULL, create_head(params, out));
}

tokpick_status tokpick_head_share(const tokpick_head *head, void *context, tokpick_head **out) {
    TP_CLEAR(out, NULL);
    TP_REQUIRE(head, "head is NULL");
    tokpick_head *other = (tokpick_head *)calloc(1, sizeof *other);
    TP_ALLOCATED(other, "the head");
    other->sketch = head->sketch;
    other->context = context;
    TP_HAND_OVER(allocate_row(other), other, tokpick_head_destroy, out);
}

void tokpick_head_destroy(tokpick_head *head) {
    if (!head)
        return;
    if (head->owns_sketch) {
        tp_free_sketch(head->sketch);
        free(head->sketch);
    }
    tp_free_arena(&head->arena);
    free(head);
}

/* ---- Building in pieces ---- */

static double built_share(const tp_sketch *sketch) {
    return tp_is_built(sketch)
               ? 1
               : (double)tp_load(&sketch->coded_blocks) / (double)(sketch->block_count + 1);
}

static tokpick_status build_piece(tokpick_head *head, double *built) {
    TP_CLEAR(built, 0);
    TP_REQUIRE(head, "head is NULL");
    tp_sketch *sketch = head->sketch;
    if (!tp_is_built(sketch))
        TP_TRY(build_blocks(sketch, 1 + TP_WEIGHTS_IN_PIECE / (TP_BLOCK * sketch->basis.columns)));
    *built = built_share(sketch);
    return TOKPICK_OK;
}

/* Another thread may be using the head, so a failure is not noted there. */
tokpick_status tokpick_head_build(tokpick_head *head, double *built) {
    TP_GUARDED(NULL, build_piece(head, built));
}

tokpick_head_stats tokpick_head_stats_of(const tokpick_head *head) {
    static const char *const names[TOKPICK_HEAD_VERDICTS] = {
        "served", "unbuilt", "needs_all", "loose", "slower", "trial", "stale"};
    tokpick_head_stats stats = {0, 0, 0, 0, {0}, names};
    if (!head)
        return stats;
    const tp_sketch *sketch = head->sketch;
    tp_float_mode host_mode = tp_enter_default_mode();
    stats.sketch_bytes = sketch->arena.bytes;
    stats.computed = head->exact_count;
    stats.stale = tp_load(&sketch->is_stale) > 0;
    stats.built = built_share(sketch);
    for (size_t verdict = 0; verdict < TOKPICK_HEAD_VERDICTS; verdict++)
        stats.steps[verdict] = tp_load(&sketch->steps[verdict]);
    tp_leave_default_mode(host_mode);
    return stats;
}

#endif
