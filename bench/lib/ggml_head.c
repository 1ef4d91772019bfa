/* For head_speed.py: an output projection in ggml's types, whole and through a tokpick head. */
#include <stdlib.h>

#include "ggml-cpu.h"
#include "tokpick.h"

typedef struct projection {
    struct ggml_tensor *weights, *hidden, *logits;
    struct ggml_cgraph *graph;
    struct ggml_cplan plan;
    void *coded_hidden; /* as the weights' kernel takes it */
    tokpick_head *head;
    tokpick_workspace *ws;
} projection;

static const char *row_of(const projection *self, int32_t token) {
    return (const char *)self->weights->data + (size_t)token * self->weights->nb[1];
}

static void read_weights(void *context, int32_t token, float *row) {
    const projection *self = context;
    ggml_get_type_traits(self->weights->type)
        ->to_float(row_of(self, token), row, self->weights->ne[0]);
}

/* The rows lie far apart, so each is fetched a few turns ahead. */
static void compute_logits(void *context, const float *hidden, const int32_t *ids, size_t count,
                           float *logits) {
    const projection *self = context;
    ggml_vec_dot_t dot = ggml_get_type_traits_cpu(self->weights->type)->vec_dot;
    (void)hidden;
    for (size_t i = 0; i < count; i++) {
        for (size_t at = 0; i + 4 < count && at < self->weights->nb[1]; at += 64)
            __builtin_prefetch(row_of(self, ids[i + 4]) + at);
        dot((int)self->weights->ne[0], &logits[i], 0, row_of(self, ids[i]), 0, self->coded_hidden,
            0, 1);
    }
}

/* With `examples`, it also has a head. It lasts as long as the process. NULL on failure. */
projection *open_projection(enum ggml_type type, const float *weights, int64_t vocab, int64_t width,
                            const float *examples, size_t example_count, const char *isa_name) {
    projection *self = calloc(1, sizeof *self);
    struct ggml_context *context = ggml_init((struct ggml_init_params){
        ggml_row_size(type, width) * vocab + 4 * vocab + (1 << 20), NULL, false});
    self->weights = ggml_new_tensor_2d(context, type, width, vocab);
    ggml_quantize_chunk(type, weights, self->weights->data, 0, vocab, width, NULL);
    self->hidden = ggml_new_tensor_1d(context, GGML_TYPE_F32, width);
    self->logits = ggml_mul_mat(context, self->weights, self->hidden);
    self->graph = ggml_new_graph(context);
    ggml_build_forward_expand(self->graph, self->logits);
    self->plan = ggml_graph_plan(self->graph, 1, NULL);
    self->plan.work_data = malloc(self->plan.work_size + 1);
    self->coded_hidden = malloc(4 * width);

    tokpick_head_params params = {.size = sizeof params,
                                  .vocab = vocab,
                                  .width = width,
                                  .examples = examples,
                                  .example_count = example_count,
                                  .read_weights = read_weights,
                                  .compute_logits = compute_logits,
                                  .context = self};
    bool failed = tokpick_isa_from_name(isa_name, &params.isa) ||
                  tokpick_workspace_create(vocab, params.isa, &self->ws) ||
                  (examples && tokpick_head_create(&params, &self->head));
    return failed ? NULL : self;
}

/* `recipe` holds the temperature, top-k, top-p and min-p. With `how` 0 ggml's graph computes the
 * logits, with 1 the head computes those that matter, and with 2 it computes them all. */
int32_t sample(projection *self, const float *hidden, const double *recipe, uint64_t position,
               int how) {
    const int64_t width = self->weights->ne[0];
    tokpick_row row = tokpick_row_f32(self->logits->data, self->weights->ne[1]);
    const float *all;
    if (how == 0) {
        self->hidden->data = (void *)hidden;
        ggml_graph_compute(self->graph, &self->plan);
    } else {
        float rounded[TOKPICK_MAX_WIDTH];
        enum ggml_type coded = ggml_get_type_traits_cpu(self->weights->type)->vec_dot_type;
        ggml_get_type_traits_cpu(coded)->from_float(hidden, self->coded_hidden, width);
        ggml_get_type_traits(coded)->to_float(self->coded_hidden, rounded, width);
        tokpick_head_row(self->head, rounded, &row);
        if (how == 2)
            tokpick_head_logits(self->head, &all);
    }

    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = recipe[0];
    params.top_k = (int64_t)recipe[1];
    params.top_p = recipe[2];
    params.min_p = recipe[3];
    int32_t token;
    tokpick_sample(self->ws, &row, &params, position, &token);
    return tokpick_head_stats_of(self->head).stale ? -1 : token;
}
