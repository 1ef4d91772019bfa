/* The C loop that python_batch.py compares the Python call with. That script builds it. */
#include <time.h>

#include "tokpick.h"

enum { VOCAB_LIMIT = 1 << 18, MOST_TOP = 32 };

/* Samples each row, with the best `top_n` logprobs unless that is -1. The recipe is temperature,
 * top-k, top-p and min-p. Returns the seconds that the loop took, or -1 if a call failed. */
double time_loop(const float *logits, size_t rows, size_t vocab, const uint64_t *seeds,
                 const double recipe[4], int top_n, int32_t *tokens) {
    static tokpick_workspace *ws;
    if (top_n > MOST_TOP || (!ws && tokpick_workspace_create(VOCAB_LIMIT, TOKPICK_ISA_AUTO, &ws)))
        return -1;
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = recipe[0];
    params.top_k = (int64_t)recipe[1];
    params.top_p = recipe[2];
    params.min_p = recipe[3];

    int32_t top_ids[MOST_TOP];
    float logprob, top_logprobs[MOST_TOP];
    tokpick_outputs outputs = TOKPICK_OUTPUTS_INIT;
    outputs.logprobs = &logprob;
    outputs.top_n = top_n < 0 ? 0 : (size_t)top_n;
    outputs.top_ids = top_ids;
    outputs.top_logprobs = top_logprobs;

    struct timespec start, end;
    timespec_get(&start, TIME_UTC);
    for (size_t r = 0; r < rows; r++) {
        tokpick_row row = tokpick_row_f32(logits + r * vocab, vocab);
        params.seed = seeds[r];
        outputs.tokens = &tokens[r];
        if (top_n < 0 ? tokpick_sample(ws, &row, &params, 0, &tokens[r])
                      : tokpick_step(ws, &row, &params, 0, &outputs))
            return -1;
    }
    timespec_get(&end, TIME_UTC);
    return (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) * 1e-9;
}
