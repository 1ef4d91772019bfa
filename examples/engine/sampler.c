/* A sampler in plain C, for the benchmark to check and time. Put your own in its place:
 *
 *   cc -O2 -shared -fPIC -Ibench examples/engine/sampler.c -lm -o sampler.so
 *   tools/bench.sh --engine sampler.so
 */
#include <math.h>
#include <stdlib.h>

#include "tokpick_engine.h"

typedef struct token {
    float weight; /* its logit, until it is weighed */
    int32_t id;
} token;

typedef struct plain_sampler {
    tokpick_engine_recipe recipe;
    uint64_t random;
    token tokens[];
} plain_sampler;

void *tokpick_engine_open(const tokpick_engine_recipe *recipe) {
    plain_sampler *self = malloc(sizeof *self + recipe->vocab * sizeof(token));
    if (self) {
        self->recipe = *recipe;
        self->random = 1;
    }
    return self;
}

void tokpick_engine_close(void *sampler) { free(sampler); }

/* By insertion, which suits a small k: most logits fail the first comparison. */
static size_t take_best(const float *logits, size_t vocab, size_t k, token *best) {
    size_t count = 0;
    for (size_t id = 0; id < vocab; id++) {
        if (count == k && logits[id] <= best[k - 1].weight)
            continue;
        size_t place = count < k ? count++ : k - 1;
        for (; place > 0 && best[place - 1].weight < logits[id]; place--)
            best[place] = best[place - 1];
        best[place] = (token){logits[id], (int32_t)id};
    }
    return count;
}

static size_t keep_from(token *tokens, size_t count, double least) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (tokens[i].weight >= least)
            tokens[kept++] = tokens[i];
    return kept;
}

static double total_of(const token *tokens, size_t count) {
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += tokens[i].weight;
    return total;
}

static int heavier_first(const void *left, const void *right) {
    const token *a = left, *b = right;
    return (a->weight < b->weight) - (a->weight > b->weight);
}

static size_t keep_nucleus(token *tokens, size_t count, double top_p) {
    double total = total_of(tokens, count), above = 0;
    /* Lighter tokens cannot add up to the 1 - p that is dropped, so they need no sorting. */
    count = keep_from(tokens, count, (1 - top_p) * total / (double)count);
    qsort(tokens, count, sizeof *tokens, heavier_first);
    size_t kept = 0;
    while (kept < count && above < top_p * total)
        above += tokens[kept++].weight;
    return kept;
}

/* Leaves the kept tokens in self->tokens, and returns their number. The best one weighs 1. */
static size_t filter(plain_sampler *self, const float *logits) {
    const tokpick_engine_recipe *recipe = &self->recipe;
    token *tokens = self->tokens;
    size_t count = take_best(logits, recipe->vocab, recipe->top_k ? recipe->top_k : 1, tokens);
    float top = tokens[0].weight, temperature = (float)recipe->temperature;
    if (temperature == 0)
        return 1;
    if (recipe->top_k == 0)
        for (count = 0; count < recipe->vocab; count++)
            tokens[count] = (token){logits[count], (int32_t)count};
    for (size_t i = 0; i < count; i++)
        tokens[i].weight = expf((tokens[i].weight - top) / temperature);
    if (recipe->top_p < 1)
        count = keep_nucleus(tokens, count, recipe->top_p);
    return recipe->min_p > 0 ? keep_from(tokens, count, recipe->min_p) : count;
}

int32_t tokpick_engine_sample(void *sampler, const float *logits) {
    plain_sampler *self = sampler;
    size_t count = filter(self, logits), drawn = 0;
    self->random = self->random * 6364136223846793005u + 1442695040888963407u;
    double left = (double)(self->random >> 11) * 0x1p-53 * total_of(self->tokens, count);
    while (drawn + 1 < count && (left -= self->tokens[drawn].weight) >= 0)
        drawn++;
    return self->tokens[drawn].id;
}

void tokpick_engine_keep(void *sampler, const float *logits, uint8_t *kept) {
    plain_sampler *self = sampler;
    for (size_t i = 0, count = filter(self, logits); i < count; i++)
        kept[self->tokens[i].id] = logits[self->tokens[i].id] > -INFINITY;
}
