/* Rows are slices of a pool, which is far quicker than inventing each. */
#include <float.h>

#include "scenarios.h"
#include "shapes.h"

enum { POOL_LENGTH = MAX_VOCAB + 8192, MAX_POOLS = SHAPE_COUNT + 8 };
static float pools[MAX_POOLS][POOL_LENGTH];
static size_t pool_count;

/* The floats after the 128-byte header of a .npy file, repeated if they are too few. */
static bool read_pool(const char *path, float *pool) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    size_t count = fseek(file, 128, SEEK_SET) ? 0 : fread(pool, sizeof *pool, POOL_LENGTH, file);
    for (size_t id = count; count > 0 && id < POOL_LENGTH; id++)
        pool[id] = pool[id - count];
    return fclose(file) == 0 && count > 0;
}

bool load_logits(char **paths, int count) {
    rng random = {1};
    for (; pool_count < SHAPE_COUNT; pool_count++)
        shape_fill((row_shape)pool_count, &random, pools[pool_count], POOL_LENGTH);
    for (int i = 0; i < count && pool_count < MAX_POOLS; i++)
        if (!read_pool(paths[i], pools[pool_count++]))
            return false;
    return true;
}

size_t invent_vocab(rng *random, size_t longest) {
    size_t vocab = (size_t)ONE_OF(random, 2, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096);
    vocab += rng_one_in(random, 2) ? rng_below(random, 3) - 1 : rng_below(random, vocab);
    if (rng_one_in(random, 10))
        vocab = (size_t)ONE_OF(random, 16385, 32000, 32128, 50257, 50257, 128256);
    return vocab < longest ? vocab : longest;
}

void invent_likely_ids(rng *random, size_t vocab, int32_t *likely) {
    size_t distinct = (size_t)ONE_OF(random, 2, 4, 8, 16, MAX_LIST);
    for (size_t i = 0; i < MAX_LIST; i++)
        likely[i] = i < distinct ? (int32_t)rng_below(random, vocab) : likely[i - distinct];
}

static void invent_logits(rng *random, size_t vocab, const int32_t *likely, float *logits) {
    const float *pool = pools[rng_below(random, pool_count)];
    pool += rng_one_in(random, 3) ? 0 : rng_below(random, POOL_LENGTH - vocab);
    float scale = (float)ONE_OF(random, 1, 1, 1, 1, 0.1, 3), top = -20;
    for (size_t id = 0; id < vocab; id++) {
        logits[id] = pool[id] * scale;
        top = logits[id] > top ? logits[id] : top;
    }
    for (size_t raised = (size_t)ONE_OF(random, 0, 4, 8, 16), i = 0; i < raised; i++)
        logits[likely[i]] = top + (float)rng_uniform(random, -1, 4);
}

/* Returns whether it wrote a finite mask. */
static bool add_odd_logits(rng *random, size_t vocab, float *logits) {
    float odd = (float)ONE_OF(random, -INFINITY, -INFINITY, INFINITY, NAN, -0.0, 1e-41, -65504,
                              -1e9, -FLT_MAX, 3e4, FLT_MAX);
    for (size_t count = 1 + rng_below(random, odd < 0 ? vocab : 3); count > 0; count--)
        logits[rng_below(random, vocab)] = odd;
    return isfinite(odd) && odd < -1;
}

static void invent_mask(rng *random, size_t words, const int32_t *likely, uint32_t *mask) {
    size_t thinnings = (size_t)ONE_OF(random, 0, 1, 3, 7, 64);
    for (size_t word = 0; word < words; word++) {
        mask[word] = UINT32_MAX;
        for (size_t i = 0; i < thinnings && mask[word]; i++)
            mask[word] &= (uint32_t)rng_next(random);
    }
    for (size_t count = (size_t)ONE_OF(random, 0, 1, 1, 2, 5, 9), i = 0; i < count; i++)
        mask[likely[i] / 32] |= 1u << likely[i] % 32;
}

const invented_rows *invent_rows(rng *random, size_t vocab, size_t count, const int32_t *likely) {
    static invented_rows out;
    static float logits[MAX_VOCAB];
    static char stored[MAX_ROWS * (MAX_VOCAB + 4) * sizeof(float)];
    static uint32_t masks[MAX_ROWS][MASK_WORDS];

    tokpick_dtype dtype = (tokpick_dtype)ONE_OF(random, 0, 0, 0, TOKPICK_F16, TOKPICK_BF16);
    size_t words = (vocab + 31) / 32, misalignment = rng_below(random, 4);
    words = rng_one_in(random, 4) ? 1 + rng_below(random, words + 1) : words;
    bool masked = rng_one_in(random, 5);
    out.logits_stride = (vocab + rng_below(random, 3)) * (dtype == TOKPICK_F32 ? 4 : 2);
    out.mask_stride = sizeof masks[0];
    out.has_finite_masks = false;
    for (size_t r = 0; r < count; r++) {
        invent_logits(random, vocab, likely, logits);
        if (rng_one_in(random, 10))
            out.has_finite_masks |= add_odd_logits(random, vocab, logits);
        char *start = stored + misalignment + r * out.logits_stride;
        shape_store(dtype, logits, vocab, start);
        out.rows[r] = tokpick_row_of(dtype, start, vocab);
        if (masked) {
            invent_mask(random, words, likely, masks[r]);
            out.rows[r].mask = masks[r];
            out.rows[r].mask_words = words;
        }
    }
    return &out;
}
