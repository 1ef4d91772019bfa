/* The default report's last part: sampling from the hidden state, on invented weights.
 * bench/head_speed.py does the same on real models, beside their fastest products. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "print.h"
#include "random.h"
#include "read.h"

#if defined(TOKPICK_HEAD)

enum { VOCAB = 49152, WIDTH = 576, EXAMPLES = 16, STATES = 48, FAVOURED = 8, RECIPES = 5 };

/* Rows are normal. A state is the sum of a few of them, whose logits are 22, 21, 20 and so on, over
 * a tail with a deviation of about 2.2. */
static void invent_state(const float *weights, rng *random, float *state) {
    memset(state, 0, WIDTH * sizeof *state);
    for (int rank = 0; rank < FAVOURED; rank++) {
        const float *row = weights + rng_below(random, VOCAB) * WIDTH;
        for (size_t j = 0; j < WIDTH; j++)
            state[j] += row[j] * (float)(22 - rank) / WIDTH;
    }
}

/* Seconds for one token, with the sketch and the weights in memory. */
static double time_token(tokpick_head *head, tokpick_workspace *ws, const float *state,
                         const tokpick_params *params, size_t position, bool computes_all,
                         int32_t *token) {
    tokpick_row row;
    const float *logits;
    read_weights(tokpick_workspace_isa(ws));
    double start = thread_seconds();
    bench_require(tokpick_head_row(head, state, &row));
    if (computes_all)
        bench_require(tokpick_head_logits(head, &logits));
    bench_require(tokpick_sample(ws, &row, params, position, token));
    return thread_seconds() - start;
}

static double time_read(tokpick_isa isa, const void *bytes, size_t count) {
    read_weights(isa);
    double start = thread_seconds();
    read_bytes(isa, bytes, count);
    return thread_seconds() - start;
}

static const char *const figure_names[] = {"µs, from memory", "reads of the sketch",
                                           "times sooner than with all logits"};

static void measure_recipe(tokpick_head *head, tokpick_workspace *ws, const float *weights,
                           const task *recipe, double *figures) {
    double lazy = 0, whole = 0, read = 0;
    rng random = {1};
    for (size_t turn = 0; turn < STATES; turn++) {
        float state[WIDTH];
        int32_t token, expected;
        invent_state(weights, &random, state);
        whole += time_token(head, ws, state, &recipe->params, turn, true, &expected);
        lazy += time_token(head, ws, state, &recipe->params, turn, false, &token);
        read +=
            time_read(tokpick_workspace_isa(ws), weights, tokpick_head_stats_of(head).sketch_bytes);
        if (token != expected)
            bench_fail("a head gave another token than its full row");
    }
    figures[0] = 1e6 * lazy / STATES;
    figures[1] = lazy / read;
    figures[2] = whole / lazy;
}

void print_head(tokpick_isa isa) {
    float *weights = bench_allocate(sizeof(float[VOCAB][WIDTH])), examples[EXAMPLES][WIDTH];
    rng random = {0};
    for (size_t i = 0; i < (size_t)VOCAB * WIDTH; i++)
        weights[i] = (float)rng_normal(&random, 0, 1);
    for (size_t i = 0; i < EXAMPLES; i++)
        invent_state(weights, &random, examples[i]);

    tokpick_head_params params = {.size = sizeof params,
                                  .vocab = VOCAB,
                                  .width = WIDTH,
                                  .weights = weights,
                                  .examples = examples[0],
                                  .example_count = EXAMPLES,
                                  .isa = isa};
    tokpick_head *head;
    tokpick_workspace *ws;
    bench_require(tokpick_head_create(&params, &head));
    bench_require(tokpick_workspace_create(VOCAB, isa, &ws));

    double figures[RECIPES][COUNT(figure_names)];
    size_t count = 0;
    printf("\nFrom the hidden state, invented f32");
    for (const task *what = tasks_list(); what && count < RECIPES; what = what->next) {
        if (what->recipe == what) {
            measure_recipe(head, ws, weights, what, figures[count++]);
            printf(" %12s", what->name);
        }
    }
    for (size_t line = 0; line < COUNT(figure_names); line++) {
        printf("\n  %-*s", line == 0 ? 34 : 33, figure_names[line]); /* µ takes two bytes */
        for (size_t i = 0; i < count; i++)
            print_figure(figures[i][line], 12);
    }
    putchar('\n');
    tokpick_workspace_destroy(ws);
    tokpick_head_destroy(head);
    free(weights);
}

#endif
