/* Invented output projections and hidden states, both kind and hostile. */
#ifndef TOKPICK_TESTS_MADE_HEAD_H
#define TOKPICK_TESTS_MADE_HEAD_H

#include "random.h"
#include "shapes.h"
#include "shorthand.h"

typedef enum head_kind {
    HEAD_PLAIN,
    HEAD_OFFSET,         /* a large mean row, as GPT-2 has */
    HEAD_OUTLIER_COLUMN, /* and one in the states */
    HEAD_OUTLIER_ROWS,   /* huge ones, tiny ones and zeros */
    HEAD_EQUAL_ROWS,
    HEAD_ONE_HOT,
    HEAD_TINY, /* whose squares are below the floats, under huge states */
    HEAD_KIND_COUNT
} head_kind;

typedef struct made_head {
    tokpick_head_params params;
    head_kind kind;
    float *weights, *hidden;
    size_t rows_read, logit_calls; /* by as_host's callbacks */
} made_head;

/* A state that favours a few tokens, by about `gap` deviations of the others' logits. */
static inline float *made_state(const made_head *made, rng *random, double gap, float *state) {
    const size_t width = made->params.width;
    const float *row = made->weights + rng_below(random, made->params.vocab) * width;
    double unit = made->kind == HEAD_TINY ? 1e22 : 1, lean = gap / sqrt((double)width);
    for (size_t j = 0; j < width; j++)
        state[j] = (float)(2 * unit / sqrt((double)width) *
                           (rng_normal(random, 0, 1) + lean * fmax(-3, fmin(3, row[j] * unit))));
    if (made->kind == HEAD_OUTLIER_COLUMN)
        state[width / 2] = (float)rng_normal(random, 30, 3);
    return state;
}

static inline made_head make_head(head_kind kind, size_t vocab, size_t width, rng *random) {
    enum { EXAMPLES = 16 };
    float *weights = scratch(vocab * width, sizeof(float));
    float *examples = scratch(EXAMPLES * width, sizeof(float));
    for (size_t id = 0; id < vocab; id++) {
        double scale = kind == HEAD_TINY ? 1e-22 : 1;
        if (kind == HEAD_OUTLIER_ROWS && rng_one_in(random, 50))
            scale = (const double[]){0, 1e-30, 1e-6, 30}[rng_below(random, 4)];
        for (size_t j = 0; j < width; j++) {
            double weight =
                rng_normal(random, kind == HEAD_OFFSET ? 20 * sin((double)j) : 0, scale);
            if (kind == HEAD_OUTLIER_COLUMN && j == width / 3)
                weight *= 40;
            if (kind == HEAD_EQUAL_ROWS && id >= 50)
                weight = weights[id % 50 * width + j];
            if (kind == HEAD_ONE_HOT)
                weight *= j == id % width ? sqrt((double)width) : 0;
            weights[id * width + j] = (float)weight;
        }
    }
    made_head made = {SIZED(tokpick_head_params, .vocab = vocab, .width = width, .weights = weights,
                            .examples = examples, .example_count = EXAMPLES),
                      kind,
                      weights,
                      scratch(width, sizeof(float)),
                      0,
                      0};
    for (size_t r = 0; r < EXAMPLES; r++)
        made_state(&made, random, 5, examples + r * width);
    return made;
}

static inline void read_made_weights(void *context, int32_t token, float *weights) {
    made_head *made = context;
    const size_t width = made->params.width;
    memcpy(weights, made->weights + (size_t)token * width, width * sizeof(float));
    made->rows_read++;
}

/* With a tolerance, it cuts the product and the capped logit to bfloat16. */
static inline void compute_backwards(void *context, const float *hidden, const int32_t *ids,
                                     size_t count, float *logits) {
    made_head *made = context;
    const tokpick_dtype dtype = made->params.tolerance > 0 ? TOKPICK_BF16 : TOKPICK_F32;
    const float cap = (float)made->params.soft_cap;
    made->logit_calls++;
    for (size_t i = 0; i < count; i++) {
        float logit = 0, stored;
        for (size_t j = made->params.width; j-- > 0;)
            logit += made->weights[(size_t)ids[i] * made->params.width + j] * hidden[j];
        shape_store(dtype, &logit, 1, &stored);
        logits[i] = cap > 0 ? cap * tanhf(logit / cap) : logit;
        shape_store(dtype, &logits[i], 1, &stored);
    }
}

/* For a host that has its own arithmetic. */
static inline tokpick_head_params as_host(made_head *made) {
    tokpick_head_params params = made->params;
    params.weights = NULL;
    params.read_weights = read_made_weights;
    params.compute_logits = compute_backwards;
    params.context = made;
    return params;
}

static const tokpick_params recipes[] __attribute__((unused)) = {
    TOKPICK_PARAMS_INIT,
    PARAMS(.temperature = 1),
    PARAMS(.temperature = 1, .min_p = 0.05),
    PARAMS(.temperature = 1, .top_p = 0.95),
    PARAMS(.temperature = 1, .top_k = 5, .top_p = 0.8),
    PARAMS(.order = TOKPICK_ORDER_LLAMA_CPP, .temperature = 0.8, .top_k = 40, .top_p = 0.95,
           .min_p = 0.05),
};

static inline tokpick_head_params without_examples(tokpick_head_params params) {
    params.examples = NULL;
    params.example_count = 0;
    return params;
}

#define scoped_head __attribute__((cleanup(destroy_head), unused)) tokpick_head
static inline void destroy_head(tokpick_head **head) { tokpick_head_destroy(*head); }

static inline tokpick_head *create_head(tokpick_head_params params, const tokpick_workspace *ws) {
    tokpick_head *head;
    params.isa = tokpick_workspace_isa(ws);
    assert_ok(tokpick_head_create(&params, &head));
    return head;
}

static inline tokpick_head *share_head(const tokpick_head *head) {
    tokpick_head *other;
    assert_ok(tokpick_head_share(head, NULL, &other));
    return other;
}

static inline tokpick_row head_row(tokpick_head *head, const float *hidden) {
    tokpick_row row;
    assert_ok(tokpick_head_row(head, hidden, &row));
    return row;
}

static inline tokpick_row full_row(tokpick_head *head, const float *hidden) {
    const float *logits;
    size_t length = head_row(head, hidden).length;
    assert_ok(tokpick_head_logits(head, &logits));
    return tokpick_row_f32(logits, length);
}

/* Checks a draw against the full row's, from `whole`. Returns how many logits it computed. */
static inline size_t check_draw(tokpick_workspace *ws, tokpick_head *head, tokpick_head *whole,
                                const float *hidden, const tokpick_params *params) {
    tokpick_row row = head_row(head, hidden), full = full_row(whole, hidden);
    assert_int_equal(draw(ws, &row, params, 0), draw(ws, &full, params, 0));
    return tokpick_head_stats_of(head).computed;
}

static inline void finish_build(tokpick_head *head) {
    for (double built = 0; built < 1;)
        assert_ok(tokpick_head_build(head, &built));
}

#endif
