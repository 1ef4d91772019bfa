/* An invented model, and a plain beam search that sorts every continuation of every beam. */
#ifndef TOKPICK_TESTS_BEAM_REFERENCE_H
#define TOKPICK_TESTS_BEAM_REFERENCE_H

#include <stdlib.h>

#include "reference.h"
#include "shorthand.h"

enum { VOCAB = 12, WIDEST = 5, LONGEST = 7, LONGEST_PROMPT = 4 };

typedef struct sequence {
    int32_t tokens[LONGEST];
    size_t length;
    double value; /* the sum while it lives, then the score */
} sequence;

/* The logits are a function of the tokens so far, and some are banned. Returns a mask, which for
 * two seeds in three allows everything. The last token is always possible. */
static uint32_t predict(uint64_t seed, const sequence *so_far, float *logits) {
    rng random = {seed};
    for (size_t i = 0; i < so_far->length; i++)
        random.state = rng_next(&random) + (uint64_t)so_far->tokens[i];
    shape_fill(SHAPE_FLAT, &random, logits, VOCAB);
    for (size_t id = 0; id < VOCAB - 1; id++)
        logits[id] = rng_below(&random, 10) < seed % 10 ? -INFINITY : logits[id];
    return seed % 3 ? ~0u : (uint32_t)rng_next(&random) | 1u << (VOCAB - 1);
}

static int by_value(const void *left, const void *right) {
    const sequence *a = left, *b = right;
    return (a->value < b->value) - (a->value > b->value);
}

static void normalise(double *logprobs) {
    double total = 0;
    for (size_t id = 0; id < VOCAB; id++)
        total += exp(logprobs[id]);
    for (size_t id = 0; id < VOCAB && total > 0; id++)
        logprobs[id] -= log(total);
}

/* A beam's logprobs get the mask and the edits that a sampler gives to logits. */
static void apply_edits(const tokpick_beam_params *p, const sequence *beam, uint32_t mask,
                        double *logprobs) {
    float before[VOCAB], after[VOCAB];
    for (size_t id = 0; id < VOCAB; id++)
        before[id] = (float)logprobs[id];
    tokpick_row row = tokpick_row_f32(before, VOCAB);
    scenario step = scenario_of(mask == ~0u ? row : with_mask(row, &mask, 1), before);
    step.params = PARAMS(.repetition_penalty = p->repetition_penalty,
                         .no_repeat_ngram = p->no_repeat_ngram, .bad_words = p->bad_words,
                         .bad_words_length = p->bad_words_length, .min_tokens = p->min_tokens,
                         .end_tokens = p->end_tokens, .end_token_count = p->end_token_count);
    step.prompt_length = p->prompt_length;
    step.history_length = p->prompt_length + beam->length;
    for (size_t i = 0; i < step.history_length; i++)
        step.history[i] = i < p->prompt_length ? p->prompt[i] : beam->tokens[i - p->prompt_length];
    reference_edit(&step, after);
    for (size_t id = 0; id < VOCAB; id++)
        logprobs[id] = after[id];
}

static void next_logprobs(uint64_t seed, const tokpick_beam_params *p, const sequence *beam,
                          double *logprobs) {
    float logits[VOCAB];
    uint32_t mask = predict(seed, beam, logits);
    bool masks_first = p->renormalize == TOKPICK_RENORMALIZE_MASK;
    for (size_t id = 0; id < VOCAB; id++)
        logprobs[id] = masks_first && !(mask >> id & 1) ? -INFINITY : logits[id];
    normalise(logprobs);
    apply_edits(p, beam, mask, logprobs);
    if (p->renormalize == TOKPICK_RENORMALIZE_ALWAYS)
        normalise(logprobs);
}

static size_t extend_all(uint64_t seed, const tokpick_beam_params *p, const sequence *live,
                         size_t live_count, sequence *next) {
    size_t count = 0;
    for (const sequence *beam = live; beam < live + live_count; beam++) {
        double logprobs[VOCAB];
        next_logprobs(seed, p, beam, logprobs);
        for (int32_t id = 0; id < VOCAB; id++) {
            next[count] = *beam;
            next[count].tokens[next[count].length++] = id;
            next[count].value += logprobs[id];
            count += logprobs[id] > -INFINITY;
        }
    }
    qsort(next, count, sizeof *next, by_value);
    return count;
}

/* The end tokens are the lowest ids. */
static size_t plain_search(uint64_t seed, const tokpick_beam_params *p, sequence *pool) {
    sequence live[WIDEST] = {{{0}, 0, 0}}, next[WIDEST * VOCAB + 1];
    size_t live_count = 1, pooled = 0;
    for (size_t length = 1; live_count > 0; length++) {
        size_t count = extend_all(seed, p, live, live_count, next);
        live_count = 0;
        for (size_t i = 0; i < count; i++) {
            bool ends =
                length == p->max_tokens || (size_t)next[i].tokens[length - 1] < p->end_token_count;
            if (ends && i < p->width) {
                pool[pooled] = next[i];
                pool[pooled++].value /= pow((double)length, p->length_penalty);
            } else if (!ends && live_count < p->width) {
                live[live_count++] = next[i];
            }
        }
        qsort(pool, pooled, sizeof *pool, by_value);
        pooled = pooled < p->width ? pooled : p->width;
        bool at_most = p->early_stopping == TOKPICK_EARLY_STOPPING_NEVER && p->length_penalty > 0;
        double bound =
            live[0].value / pow((double)(at_most ? p->max_tokens : length), p->length_penalty);
        if (pooled == p->width &&
            (p->early_stopping == TOKPICK_EARLY_STOPPING_ALWAYS || bound <= pool[pooled - 1].value))
            break;
    }
    return pooled;
}

#endif
