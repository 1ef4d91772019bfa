/* The public calls of a head. */
#include <stdlib.h>

#include "dispatch/cpu.h"
#include "dispatch/guard.h"
#include "sampler/head/head.h"
#include "sampler/params.h"

#if defined(TOKPICK_HEAD)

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
    TP_REQUIRE(params->compute_logits || (params->tolerance == 0 && params->soft_cap == 0),
               "tolerance and soft_cap describe compute_logits");
    TP_REQUIRE(params->examples && params->example_count > 0,
               "a head needs an example hidden state");
    TP_LIMIT(params->example_count <= TOKPICK_MAX_HISTORY / 256, "example_count is past 65,536");
    for (size_t i = 0; i < params->example_count * params->width; i++)
        TP_REQUIRE(tp_is_finite(params->examples[i]), "the examples must be finite");
    return TOKPICK_OK;
}

/* For a head that has its sketch. One allocation of 4-byte items is cheap enough for each step. */
static tokpick_status allocate_row(tokpick_head *head) {
    const size_t columns = head->sketch->basis.columns,
                 tokens = head->sketch->block_count * TP_BLOCK;
    head->hidden = (float *)malloc((3 * columns + columns / 4 + 4 * tokens + tokens / 32) * 4);
    TP_ALLOCATED(head->hidden, "the head");
    head->logits = head->hidden + columns;
    head->margins = head->logits + tokens;
    head->turned = head->margins + tokens;
    head->queued_logits = head->turned + 2 * columns;
    head->queued = (int32_t *)(void *)(head->queued_logits + tokens);
    head->exact = (uint32_t *)(head->queued + tokens);
    head->query.codes = head->exact + tokens / 32;
    head->query.columns = columns;
    memset(head->hidden, 0, (columns + tokens) * sizeof(float));
    return TOKPICK_OK;
}

static tokpick_status build_head(tokpick_head *head, const tokpick_head_params *params) {
    tokpick_isa isa = params->isa;
    const tp_kernels *unused;
    TP_TRY(tp_choose_kernels(&isa, &unused));
    tp_sketch *sketch = head->sketch = (tp_sketch *)calloc(1, sizeof(tp_sketch));
    TP_ALLOCATED(sketch, "the head");
    head->owns_sketch = true;
    head->context = params->context;

    sketch->kernels = tp_choose_head_kernels(isa, tp_host_has_byte_dot());
    sketch->params = *params;
    sketch->params.isa = isa;
    if (params->stride == 0)
        sketch->params.stride = params->width * tp_dtype_size(params->dtype);
    TP_TRY(tp_build_sketch(sketch));
    sketch->params.examples = NULL;
    return allocate_row(head);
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
    free(head->hidden);
    free(head);
}

static tokpick_status set_state(tokpick_head *head, const float *hidden, tokpick_row *row) {
    TP_REQUIRE(head && hidden && row, "head, hidden or row is NULL");
    const tp_sketch *sketch = head->sketch;
    memcpy(head->hidden, hidden, sketch->params.width * sizeof(float));
    memset(head->exact, 0, sketch->block_count * TP_BLOCK / 8);
    head->exact_count = 0;
    head->has_state = true;
    head->has_bounds = false;
    *row = tokpick_row_of(TOKPICK_FROM_HEAD, head, sketch->params.vocab);
    return TOKPICK_OK;
}

tokpick_status tokpick_head_row(tokpick_head *head, const float *hidden, tokpick_row *row) {
    return tp_note_failure(head, set_state(head, hidden, row));
}

static tokpick_status give_logits(tokpick_head *head, const float **logits) {
    TP_CLEAR(logits, NULL);
    TP_REQUIRE(head && head->has_state, "head is NULL, or has no hidden state yet");
    tp_compute_allowed(head, NULL, head->sketch->params.vocab);
    *logits = head->logits;
    return TOKPICK_OK;
}

tokpick_status tokpick_head_logits(tokpick_head *head, const float **logits) {
    TP_GUARDED(head, give_logits(head, logits));
}

tokpick_head_stats tokpick_head_stats_of(const tokpick_head *head) {
    tokpick_head_stats stats = {0, 0, 0};
    if (head) {
        stats.sketch_bytes = head->sketch->bytes;
        stats.computed = head->exact_count;
        stats.stale = tp_is_stale(head);
    }
    return stats;
}

/* Costs are in bytes of weights that a whole product reads in the same time. */
#define TP_COST_OF_SKETCH_BYTE 1.25
#define TP_COST_OF_SCATTERED_BYTE 2.0
#define TP_COST_OF_ROW 0x1p19
/* Those are rough, so a head must promise to save a tenth. */
#define TP_MOST_COST 0.9

/* The mean of the computed logits follows each step that used the head, and fades in the others.
 * It fades so slowly that a head which computes everything is tried at about one step in a hundred.
 */
int tokpick_head_pays(tokpick_head *head, size_t row_count, size_t computed) {
    if (!head || tp_is_stale(head) || head->sketch->params.isa == TOKPICK_ISA_SCALAR)
        return 0;
    const tp_sketch *sketch = head->sketch;
    tp_float_mode host_mode = tp_enter_default_mode();
    head->mean_computed += ((double)computed - head->mean_computed) / (computed > 0 ? 16 : 1024);
    const double token_bytes = (double)sketch->params.stride;
    double row_cost = TP_COST_OF_ROW + TP_COST_OF_SKETCH_BYTE * (double)sketch->bytes +
                      TP_COST_OF_SCATTERED_BYTE * head->mean_computed * token_bytes;
    bool pays =
        (double)row_count * row_cost < TP_MOST_COST * (double)sketch->params.vocab * token_bytes;
    tp_leave_default_mode(host_mode);
    return pays;
}

#endif
