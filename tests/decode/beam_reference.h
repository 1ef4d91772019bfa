/* An invented model, and a plain beam search that sorts every continuation of every beam. */
#ifndef TOKPICK_TESTS_BEAM_REFERENCE_H
#define TOKPICK_TESTS_BEAM_REFERENCE_H

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "shapes.h"
#include "tokpick.h"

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

static void apply_mask(uint32_t mask, double *logprobs) {
    for (size_t id = 0; id < VOCAB; id++)
        logprobs[id] = mask >> id & 1 ? logprobs[id] : -INFINITY;
}

static bool ends_with(const int32_t *text, size_t length, const int32_t *run, size_t count) {
    return count <= length && memcmp(text + length - count, run, count * sizeof *run) == 0;
}

/* Whether the last token of `text` completes a bad word, or an n-gram for the second time. */
static bool is_banned(const tokpick_beam_params *p, const int32_t *text, size_t length) {
    size_t n = (size_t)p->no_repeat_ngram;
    for (size_t first = 0; n > 0 && first + n < length; first++)
        if (ends_with(text, length, text + first, n))
            return true;
    for (size_t first = 0, end = 0; end < p->bad_words_length; end++) {
        if (p->bad_words[end] == -1 && ends_with(text, length, p->bad_words + first, end - first))
            return true;
        first = p->bad_words[end] == -1 ? end + 1 : first;
    }
    return false;
}

static void apply_edits(const tokpick_beam_params *p, const sequence *beam, double *logprobs) {
    int32_t text[LONGEST_PROMPT + LONGEST];
    size_t length = p->prompt_length + beam->length;
    for (size_t i = 0; i < length; i++)
        text[i] = i < p->prompt_length ? p->prompt[i] : beam->tokens[i - p->prompt_length];
    for (int32_t id = 0; id < VOCAB; id++) {
        size_t first = 0;
        for (text[length] = id; text[first] != id;)
            first++;
        logprobs[id] *= first < length ? p->repetition_penalty : 1;
        logprobs[id] = is_banned(p, text, length + 1) ? -INFINITY : logprobs[id];
    }
}

/* The minimum length yields to a mask that leaves nothing but end tokens. */
static void ban_early_ends(const tokpick_beam_params *p, uint32_t mask, double *logprobs) {
    bool may_go_on = mask == ~0u;
    for (size_t id = p->end_token_count; id < VOCAB; id++)
        may_go_on = may_go_on || logprobs[id] > -INFINITY;
    apply_mask(may_go_on ? ~0u << p->end_token_count : ~0u, logprobs);
}

static void next_logprobs(uint64_t seed, const tokpick_beam_params *p, const sequence *beam,
                          double *logprobs) {
    float logits[VOCAB];
    uint32_t mask = predict(seed, beam, logits);
    for (size_t id = 0; id < VOCAB; id++)
        logprobs[id] = logits[id];
    if (p->renormalize == TOKPICK_RENORMALIZE_MASK)
        apply_mask(mask, logprobs);
    normalise(logprobs);
    apply_mask(mask, logprobs);
    apply_edits(p, beam, logprobs);
    if ((int64_t)beam->length < p->min_tokens)
        ban_early_ends(p, mask, logprobs);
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

/* The end tokens are the lowest ids, and every bad word ends in -1. */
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
