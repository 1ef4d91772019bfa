/* Structs as expressions, and calls that must succeed as functions that return their result. */
#ifndef TOKPICK_TESTS_SHORTHAND_H
#define TOKPICK_TESTS_SHORTHAND_H

#include <math.h>
#include <string.h>

#include "harness.h"

/* A sized struct with these fields, and 0 in the others. */
#define SIZED(type, ...) ((type){.size = sizeof(type), __VA_ARGS__})

/* The documented defaults, but for these fields. test_structs.c holds the library to them. */
#pragma GCC diagnostic ignored "-Woverride-init"
#define PARAMS(...)                                                                                \
    SIZED(tokpick_params, .top_p = 1, .repetition_penalty = 1, .dry_base = 1.75,                   \
          .dry_allowed_length = 2, .typical_p = 1, .xtc_threshold = 0.1, .dynatemp_exponent = 1,   \
          .mirostat_eta = 0.1, .adaptive_decay = 0.9, __VA_ARGS__)
#define BEAM_PARAMS(...)                                                                           \
    SIZED(tokpick_beam_params, .width = 4, .max_tokens = 20, .length_penalty = 1,                  \
          .repetition_penalty = 1, .renormalize = TOKPICK_RENORMALIZE_NEVER, __VA_ARGS__)
#define RATIO_DRAFT(...) SIZED(tokpick_draft, .acceptance = TOKPICK_ACCEPT_RATIO, __VA_ARGS__)

/* A row of these logits, which last until the end of the block. */
#define ROW(...)                                                                                   \
    tokpick_row_f32((const float[]){__VA_ARGS__}, COUNT(((const float[]){__VA_ARGS__})))

static inline tokpick_row with_mask(tokpick_row row, const uint32_t *mask, size_t words) {
    row.mask = mask;
    row.mask_words = words;
    return row;
}

/* `scoped_sampler *sampler` is destroyed at the end of its block. */
#define scoped_sampler __attribute__((cleanup(destroy_sampler), unused)) tokpick_sampler
static inline void destroy_sampler(tokpick_sampler **sampler) { tokpick_sampler_destroy(*sampler); }

static inline tokpick_sampler *create_sampler(const tokpick_params *params, size_t vocab,
                                              size_t max_history) {
    tokpick_sampler *sampler;
    assert_ok(tokpick_sampler_create(params, vocab, max_history, &sampler));
    return sampler;
}

static inline tokpick_sampler *clone_sampler(const tokpick_sampler *sampler) {
    tokpick_sampler *clone;
    assert_ok(tokpick_sampler_clone(sampler, &clone));
    return clone;
}

#define scoped_beams __attribute__((cleanup(destroy_beams), unused)) tokpick_beams
static inline void destroy_beams(tokpick_beams **beams) { tokpick_beams_destroy(*beams); }

static inline tokpick_beams *create_beams(const tokpick_beam_params *params) {
    tokpick_beams *beams;
    assert_ok(tokpick_beams_create(params, &beams));
    return beams;
}

/* Replaces a sampler by what its saved bytes restore. */
static inline void save_and_restore(tokpick_sampler **sampler) {
    static unsigned char bytes[1 << 16];
    size_t length;
    assert_ok(tokpick_sampler_save(*sampler, bytes, sizeof bytes, &length));
    tokpick_sampler_destroy(*sampler);
    assert_ok(tokpick_sampler_restore(bytes, length, sampler));
}

static inline int32_t draw(tokpick_workspace *ws, const tokpick_row *row,
                           const tokpick_params *params, uint64_t position) {
    int32_t token;
    assert_ok(tokpick_sample(ws, row, params, position, &token));
    return token;
}

static inline int32_t sampler_draw(tokpick_sampler *sampler, tokpick_workspace *ws,
                                   const tokpick_row *row) {
    int32_t token;
    assert_ok(tokpick_sampler_sample(sampler, ws, row, &token));
    return token;
}

/* Draws and accepts `count` tokens from one row, and returns the last. */
static inline int32_t generate(tokpick_sampler *sampler, tokpick_workspace *ws,
                               const tokpick_row *row, size_t count) {
    int32_t token = -1;
    for (; count > 0; count--)
        assert_ok(tokpick_sampler_accept(sampler, token = sampler_draw(sampler, ws, row)));
    return token;
}

/* Verifies a draft, and returns the number of tokens. */
static inline size_t verify(tokpick_sampler *sampler, tokpick_workspace *ws,
                            const tokpick_row *rows, tokpick_draft draft, int32_t *tokens) {
    size_t count;
    assert_ok(tokpick_sampler_verify(sampler, ws, rows, sizeof *rows, &draft, tokens, &count));
    return count;
}

/* tokpick_step_batch, for the tokens and statuses alone. */
static inline tokpick_status step_rows(tokpick_workspace *ws, const tokpick_batch *batch,
                                       size_t begin, size_t end, int32_t *tokens,
                                       tokpick_status *statuses) {
    tokpick_outputs outputs = SIZED(tokpick_outputs, .tokens = tokens, .statuses = statuses);
    return tokpick_step_batch(ws, batch, begin, end, &outputs);
}

/* Two samplers are equally far on, and give a short row the same distribution, bit for bit. */
static inline void assert_same_state(tokpick_sampler *a, tokpick_sampler *b, tokpick_workspace *ws,
                                     const tokpick_row *row) {
    float probs[2][row->length];
    assert_ok(tokpick_sampler_filter(a, ws, row, probs[0]));
    assert_ok(tokpick_sampler_filter(b, ws, row, probs[1]));
    assert_memory_equal(probs[0], probs[1], sizeof probs[0]);
    assert_int_equal(tokpick_sampler_position(a), tokpick_sampler_position(b));
}

#endif
