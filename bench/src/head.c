/* The default report's last part: sampling from the hidden state, on invented weights.
 * bench/head_speed.py does the same on real models, beside their fastest products. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "print.h"
#include "random.h"
#include "read.h"

#if defined(TOKPICK_HEAD)

enum { VOCAB = 49152, WIDTH = 576, EXAMPLES = 16, STATES = 24, FAVOURED = 8, RECIPES = 5 };
enum { BATCH = 8, OUTLIERS = 3 };

/* Rows are normal. A state is the sum of a few of them, whose logits are 22, 21, 20 and so on, over
 * a tail with a deviation of about 2.2. As in text unlike the examples, its first `outliers`
 * columns may be a hundred times the others. Their weights are small, so they do not decide the
 * token. */
static void invent_state(const float *weights, rng *random, size_t outliers, float *state) {
    memset(state, 0, WIDTH * sizeof *state);
    for (int rank = 0; rank < FAVOURED; rank++) {
        const float *row = weights + rng_below(random, VOCAB) * WIDTH;
        for (size_t j = 0; j < WIDTH; j++)
            state[j] += row[j] * (float)(22 - rank) / WIDTH;
    }
    for (size_t j = 0; j < outliers; j++)
        state[j] = (float)rng_normal(random, 9, 1);
}

typedef struct contest {
    tokpick_head *heads[BATCH];
    tokpick_workspace *ws;
    const float *weights;
    const tokpick_params *params;
    rng random;
} contest;

/* Seconds for each of `count` new states, with the sketch and the weights in memory. The last one's
 * token is checked against its full row, whose time is added to `whole`. */
static double time_tokens(contest *self, size_t count, size_t outliers, double *whole) {
    float states[BATCH][WIDTH];
    tokpick_row rows[BATCH];
    int32_t token = -1, expected;
    const uint64_t position = rng_next(&self->random) >> 1;
    for (size_t r = 0; r < count; r++)
        invent_state(self->weights, &self->random, outliers, states[r]);
    read_weights(tokpick_workspace_isa(self->ws));
    double start = thread_seconds();
    bench_require(tokpick_head_rows(self->heads, count, states[0], rows));
    for (size_t r = 0; r < count; r++)
        bench_require(tokpick_sample(self->ws, &rows[r], self->params, position, &token));
    const double seconds = thread_seconds() - start;

    const float *logits;
    read_weights(tokpick_workspace_isa(self->ws));
    start = thread_seconds();
    bench_require(tokpick_head_row(self->heads[0], states[count - 1], rows));
    bench_require(tokpick_head_logits(self->heads[0], &logits));
    bench_require(tokpick_sample(self->ws, rows, self->params, position, &expected));
    *whole += thread_seconds() - start;
    if (token != expected)
        bench_fail("a head gave another token than its full row");
    return seconds / (double)count;
}

static const char *const figure_names[] = {"µs, from memory", "µs, with outlying columns",
                                           "µs a row, in a batch of 8",
                                           "times sooner than with all logits"};

static void measure_recipe(contest *self, double *figures) {
    double lazy = 0, outlying = 0, batched = 0, whole = 0, unused = 0;
    time_tokens(self, BATCH, OUTLIERS, &unused); /* which reads those columns, once */
    for (size_t turn = 0; turn < STATES; turn++) {
        lazy += time_tokens(self, 1, 0, &whole);
        outlying += time_tokens(self, 1, OUTLIERS, &unused);
        batched += time_tokens(self, BATCH, 0, &unused);
    }
    const double all[] = {1e6 * lazy / STATES, 1e6 * outlying / STATES, 1e6 * batched / STATES,
                          whole / lazy};
    memcpy(figures, all, sizeof all);
}

void print_head(tokpick_isa isa) {
    float *weights = bench_allocate(sizeof(float[VOCAB][WIDTH])), examples[EXAMPLES][WIDTH];
    rng random = {0};
    for (size_t i = 0; i < (size_t)VOCAB * WIDTH; i++)
        weights[i] = (float)rng_normal(&random, 0, i % WIDTH < OUTLIERS ? 0.05 : 1);
    for (size_t i = 0; i < EXAMPLES; i++)
        invent_state(weights, &random, 0, examples[i]);

    tokpick_head_params params = {.size = sizeof params,
                                  .vocab = VOCAB,
                                  .width = WIDTH,
                                  .weights = weights,
                                  .examples = examples[0],
                                  .example_count = EXAMPLES,
                                  .isa = isa};
    contest self = {.weights = weights, .random = {1}};
    bench_require(tokpick_head_create(&params, self.heads));
    for (size_t r = 1; r < BATCH; r++)
        bench_require(tokpick_head_share(self.heads[0], NULL, &self.heads[r]));
    bench_require(tokpick_workspace_create(VOCAB, isa, &self.ws));

    double figures[RECIPES][COUNT(figure_names)];
    size_t count = 0;
    printf("\nFrom the hidden state, invented f32");
    for (const task *what = tasks_list(); what && count < RECIPES; what = what->next) {
        if (what->recipe == what) {
            self.params = &what->params;
            measure_recipe(&self, figures[count++]);
            printf(" %12s", what->name);
        }
    }
    for (size_t line = 0; line < COUNT(figure_names); line++) {
        printf("\n  %-*s", line < 3 ? 34 : 33, figure_names[line]); /* µ takes two bytes */
        for (size_t i = 0; i < count; i++)
            print_figure(figures[i][line], 12);
    }
    putchar('\n');
    tokpick_workspace_destroy(self.ws);
    for (size_t r = BATCH; r-- > 0;)
        tokpick_head_destroy(self.heads[r]);
    free(weights);
}

#endif
