/* For head_speed.py: an output projection in ggml's types, whole and through a tokpick head. */
#include <stdlib.h>
#include <string.h>

#include "ggml-cpu.h"
#include "tokpick.h"

enum { MOST_ROWS = 64, LONG_BLOCK = 256 };

typedef struct batch_row {
    const struct ggml_tensor *weights;
    void *coded_hidden; /* as the weights' kernel takes it */
} batch_row;

typedef struct projection {
    struct ggml_context *context;
    struct ggml_tensor *weights;
    struct ggml_cgraph *graphs[MOST_ROWS + 1]; /* by count of rows, once needed */
    float *hidden, *logits, *rounded;
    void *work;
    batch_row rows[MOST_ROWS];
    tokpick_head *heads[MOST_ROWS];
    tokpick_workspace *ws;
} projection;

static const char *row_of(const struct ggml_tensor *weights, int32_t token) {
    return (const char *)weights->data + (size_t)token * weights->nb[1];
}

static void read_weights(void *context, int32_t token, float *row) {
    const struct ggml_tensor *weights = ((batch_row *)context)->weights;
    ggml_get_type_traits(weights->type)->to_float(row_of(weights, token), row, weights->ne[0]);
}

/* The rows lie far apart, so each is fetched a few turns ahead. */
static void compute_logits(void *context, const float *hidden, const int32_t *ids, size_t count,
                           float *logits) {
    const batch_row *row = context;
    const struct ggml_tensor *weights = row->weights;
    ggml_vec_dot_t dot = ggml_get_type_traits_cpu(weights->type)->vec_dot;
    (void)hidden;
    for (size_t i = 0; i < count; i++) {
        for (size_t at = 0; i + 4 < count && at < weights->nb[1]; at += 64)
            __builtin_prefetch(row_of(weights, ids[i + 4]) + at);
        dot((int)weights->ne[0], &logits[i], 0, row_of(weights, ids[i]), 0, row->coded_hidden, 0,
            1);
    }
}

/* It lasts as long as the process. */
projection *open_projection(enum ggml_type type, const float *weights, int64_t vocab,
                            int64_t width) {
    projection *self = calloc(1, sizeof *self);
    ggml_cpu_init();
    self->context = ggml_init((struct ggml_init_params){1 << 20, NULL, true});
    self->weights = ggml_new_tensor_2d(self->context, type, width, vocab);
    self->weights->data = aligned_alloc(64, (ggml_nbytes(self->weights) + 63) / 64 * 64);
    ggml_quantize_chunk(type, weights, self->weights->data, 0, vocab, width, NULL);
    self->hidden = malloc(sizeof(float) * MOST_ROWS * width);
    self->rounded = malloc(sizeof(float) * MOST_ROWS * width);
    self->logits = malloc(sizeof(float) * MOST_ROWS * vocab);
    self->work = malloc(sizeof(float) * MOST_ROWS * width + (1 << 20));
    for (size_t r = 0; r < MOST_ROWS; r++)
        self->rows[r] = (batch_row){self->weights, malloc(sizeof(float) * width)};
    return self;
}

/* ggml cannot decode the K types' states: blocks of a float unit and then 256 bytes. */
static void round_state(const batch_row *row, const float *hidden, float *rounded) {
    const int64_t width = row->weights->ne[0];
    enum ggml_type coded = ggml_get_type_traits_cpu(row->weights->type)->vec_dot_type;
    ggml_get_type_traits_cpu(coded)->from_float(hidden, row->coded_hidden, width);
    if (coded != GGML_TYPE_Q8_K)
        ggml_get_type_traits(coded)->to_float(row->coded_hidden, rounded, width);
    for (int64_t first = 0; coded == GGML_TYPE_Q8_K && first < width; first += LONG_BLOCK) {
        const float *unit = (float *)((char *)row->coded_hidden + ggml_row_size(coded, first));
        for (size_t j = 0; j < LONG_BLOCK; j++)
            rounded[first + j] = *unit * (float)((const int8_t *)(unit + 1))[j];
    }
}

/* For quantised weights, and up to MOST_ROWS examples. Returns the sketch's bytes, or 0 on failure.
 */
size_t open_head(projection *self, const float *examples, size_t example_count,
                 const char *isa_name) {
    const size_t width = self->weights->ne[0];
    for (size_t r = 0; r < example_count; r++)
        round_state(self->rows, examples + r * width, self->rounded + r * width);
    tokpick_head_params params = {.size = sizeof params,
                                  .vocab = self->weights->ne[1],
                                  .width = width,
                                  .examples = self->rounded,
                                  .example_count = example_count,
                                  .read_weights = read_weights,
                                  .compute_logits = compute_logits,
                                  .context = self->rows};
    bool failed = tokpick_isa_from_name(isa_name, &params.isa) ||
                  tokpick_workspace_create(params.vocab, params.isa, &self->ws) ||
                  tokpick_head_create(&params, self->heads);
    return failed ? 0 : tokpick_head_stats_of(self->heads[0]).sketch_bytes;
}

/* ggml's whole product. Returns the logits. */
const float *multiply(projection *self, const float *hidden, int64_t count) {
    const int64_t width = self->weights->ne[0];
    if (!self->graphs[count]) {
        struct ggml_tensor *states = ggml_new_tensor_2d(self->context, GGML_TYPE_F32, width, count);
        struct ggml_tensor *logits = ggml_mul_mat(self->context, self->weights, states);
        states->data = self->hidden;
        logits->data = self->logits;
        self->graphs[count] = ggml_new_graph_custom(self->context, 4, false);
        ggml_build_forward_expand(self->graphs[count], logits);
    }
    memcpy(self->hidden, hidden, sizeof(float) * count * width);
    struct ggml_cplan plan = ggml_graph_plan(self->graphs[count], 1, NULL);
    plan.work_data = self->work;
    ggml_graph_compute(self->graphs[count], &plan);
    return self->logits;
}

/* Draws a token for each row through the heads. `recipe` holds the temperature, top-k, top-p and
 * min-p. Returns whether that worked. */
bool sample(projection *self, const float *hidden, int64_t count, const double *recipe,
            uint64_t seed, int32_t *tokens) {
    const int64_t width = self->weights->ne[0];
    for (int64_t r = 0; r < count; r++) {
        if (!self->heads[r] && tokpick_head_share(self->heads[0], &self->rows[r], &self->heads[r]))
            return false;
        round_state(&self->rows[r], hidden + r * width, self->rounded + r * width);
    }
    tokpick_row rows[MOST_ROWS];
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.order = TOKPICK_ORDER_LLAMA_CPP;
    params.seed = seed;
    params.temperature = recipe[0];
    params.top_k = (int64_t)recipe[1];
    params.top_p = recipe[2];
    params.min_p = recipe[3];
    tokpick_batch batch = {.size = sizeof batch,
                           .row_count = count,
                           .first_row = rows,
                           .row_stride = sizeof *rows,
                           .params = &params};
    tokpick_outputs outputs = {.size = sizeof outputs, .tokens = tokens};
    return !tokpick_head_rows(self->heads, count, self->rounded, rows) &&
           !tokpick_step_batch(self->ws, &batch, 0, count, &outputs) &&
           !tokpick_head_stats_of(self->heads[0]).stale;
}
