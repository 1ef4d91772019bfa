/* For a test in Python: how far each real logit is from its estimate. It includes the library. */
#define TOKPICK_HEAD 1
#include "tokpick.c" /* NOLINT(bugprone-suspicious-include) */

/* Writes each error as a share of its margin, for `count` states after the first 16. */
int sketch_errors(const float *weights, size_t vocab, size_t width, const float *states,
                  size_t count, float *shares) {
    tokpick_head_params params = {
        sizeof params, vocab, width, .weights = weights, .examples = states, .example_count = 16};
    tokpick_head *bounded = NULL, *exact = NULL;
    int failed =
        tokpick_head_create(&params, &bounded) || tokpick_head_share(bounded, NULL, &exact);
    for (const float *state = states + 16 * width; !failed && count-- > 0; state += width) {
        tokpick_row row;
        const float *logits;
        failed = tokpick_head_row(bounded, state, &row) || !tp_bound_row(bounded, 1) ||
                 tokpick_head_row(exact, state, &row) || tokpick_head_logits(exact, &logits);
        for (size_t id = 0; !failed && id < vocab; id++)
            *shares++ =
                1 + (logits[id] - bounded->logits[id]) / tp_margin_of(bounded, (int32_t)id, 1);
    }
    tokpick_head_destroy(exact);
    tokpick_head_destroy(bounded);
    return failed;
}
