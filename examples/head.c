/* A host with its own 8-bit weights samples from the hidden state. The head learns from its first
 * states, and builds its sketch over the next few dozen.
 *
 *     tools/amalgamate.py vendor
 *     cc -O2 -DTOKPICK_HEAD -Ivendor examples/head.c vendor/tokpick.c -lm -o head
 */
#include <stdio.h>

#include "tokpick.h"

enum { VOCAB = 32000, WIDTH = 256, STEPS = 64 };

static int8_t weights[VOCAB][WIDTH];

static void read_weights(void *context, int32_t token, float *row) {
    (void)context;
    for (size_t j = 0; j < WIDTH; j++)
        row[j] = weights[token][j];
}

/* The host's own kernel, for the few tokens that tokpick asks about. */
static void compute_logits(void *context, const float *hidden, const int32_t *ids, size_t count,
                           float *logits) {
    (void)context;
    for (size_t i = 0; i < count; i++) {
        logits[i] = 0;
        for (size_t j = 0; j < WIDTH; j++)
            logits[i] += (float)weights[ids[i]][j] * hidden[j];
    }
}

/* Stands in for all the layers before the head. It favours the two ids after `token`. */
static void run_model(int32_t token, float *hidden) {
    for (size_t j = 0; j < WIDTH; j++)
        hidden[j] =
            1.5e-5f * (float)(weights[(token + 1) % VOCAB][j] + weights[(token + 2) % VOCAB][j]);
}

static tokpick_status generate(tokpick_head *head, tokpick_workspace *ws) {
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = 0.8;
    params.min_p = 0.05;

    tokpick_status status = TOKPICK_OK;
    int32_t token = 0;
    for (uint64_t position = 0; position < STEPS && !status; position++) {
        float hidden[WIDTH];
        tokpick_row row;
        run_model(token, hidden);
        status = tokpick_head_row(head, hidden, &row);
        if (!status)
            status = tokpick_sample(ws, &row, &params, position, &token);
        printf("%d, from %zu logits\n", token, tokpick_head_stats_of(head).computed);
    }
    return status;
}

int main(void) {
    for (size_t id = 0; id < VOCAB; id++)
        for (size_t j = 0; j < WIDTH; j++)
            weights[id][j] = (int8_t)((int)(tokpick_stream_seed(id, j) % 255) - 127);

    tokpick_head_params params = TOKPICK_HEAD_PARAMS_INIT;
    params.vocab = VOCAB;
    params.width = WIDTH;
    params.read_weights = read_weights;
    params.compute_logits = compute_logits;

    tokpick_head *head;
    tokpick_workspace *ws = NULL;
    int failed = tokpick_head_create(&params, &head) ||
                 tokpick_workspace_create(VOCAB, TOKPICK_ISA_AUTO, &ws) || generate(head, ws);
    if (failed)
        fprintf(stderr, "%s\n", tokpick_last_error());
    tokpick_workspace_destroy(ws);
    tokpick_head_destroy(head);
    return failed;
}
