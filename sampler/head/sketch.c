/* A sketch's memory, and the order of its build: learn some states, fit the basis, and code the
 * blocks, which any threads take as they come. */
#include "sampler/head/sketch.h"

#include <stdlib.h>

#if defined(TOKPICK_HEAD)

#define TP_SKETCH_ALIGNMENT 64

/* The cache gets what the rest of the sketch leaves of this. */
#define TP_MOST_BITS_A_WEIGHT 3

/* A sum of n floats is off by at most n * 2^-24 of its terms' sizes, in any order. That covers the
 * exact logit and the three directions. A product with an n by n orthogonal matrix is off by
 * n^1.5 * 2^-24, and row and state each go through two. */
static double rounding_of(const tp_basis *basis) {
    double matrices = pow((double)basis->slice, 1.5) + pow((double)basis->slice_count, 1.5);
    return ((1 + TP_DIRECTIONS) * (double)basis->columns + 2 * matrices + 64) * 0x1p-24;
}

tokpick_status tp_allocate_sketch(tp_sketch *sketch) {
    const tokpick_head_params *params = &sketch->params;
    TP_TRY(tp_allocate_basis(&sketch->basis, params->vocab, params->width));
    sketch->rounding = rounding_of(&sketch->basis);

    const size_t blocks = sketch->block_count = tp_block_count(params->vocab);
    const uint64_t code_bytes = (uint64_t)blocks * tp_code_bytes(sketch->basis.columns);
    const size_t bias_count = params->bias ? blocks * TP_BLOCK : 0;
    const uint64_t bytes = TP_SKETCH_ALIGNMENT + code_bytes + bias_count * sizeof(float) +
                           blocks * (sizeof(tp_block_header) + sizeof(tp_block_limits));
    sketch->memory = bytes == (size_t)bytes ? calloc((size_t)bytes, 1) : NULL;
    TP_ALLOCATED(sketch->memory, "the head");
    sketch->codes = (char *)sketch->memory + (0 - (uintptr_t)sketch->memory) % TP_SKETCH_ALIGNMENT;
    sketch->headers = (tp_block_header *)(void *)(sketch->codes + code_bytes);
    float *bias = (float *)(void *)(sketch->headers + blocks);
    sketch->raised_bias = params->bias ? bias : NULL;
    sketch->limits = (tp_block_limits *)(void *)(bias + bias_count);
    sketch->bytes = (size_t)bytes + sketch->basis.bytes;

    const double allowed =
        TP_MOST_BITS_A_WEIGHT * (double)params->vocab * (double)params->width / 8;
    const size_t slot_bytes = blocks * TP_CACHED_BYTES;
    const size_t slots =
        (size_t)tp_clamp((allowed - (double)sketch->bytes) / (double)slot_bytes, 0, TP_MOST_CACHED);
    sketch->bytes += slots * slot_bytes;
    return tp_allocate_cache(&sketch->cache, slots, blocks, params->width);
}

void tp_free_sketch(tp_sketch *sketch) {
    tp_free_basis(&sketch->basis);
    tp_free_cache(&sketch->cache);
    free(sketch->memory);
}

/* A thread that finds another here drops its states. There will be more. */
void tp_learn_states(tp_sketch *sketch, const float *states, size_t count) {
    if (!tp_change(&sketch->phase, TP_LEARNING, TP_BUSY))
        return;
    for (size_t i = 0; i < count; i++)
        tp_add_state(&sketch->basis, states + i * sketch->params.width);
    tp_add(&sketch->states_met, count);
    tp_store(&sketch->phase, TP_LEARNING);
}

static void fit_sketch(tp_sketch *sketch) {
    tp_fit_basis(&sketch->basis, &sketch->params);
    tp_choose_first_columns(&sketch->cache, &sketch->basis);
    for (size_t id = 0; sketch->raised_bias && id < sketch->params.vocab; id++) {
        float bias = sketch->params.bias[id];
        sketch->raised_bias[id] = tp_is_finite(bias) ? bias + tp_bias_margin(sketch, bias) : bias;
    }
    tp_store(&sketch->phase, TP_CODING);
}

static void finish_sketch(tp_sketch *sketch) {
    float longest = 0;
    for (size_t block = 0; block < sketch->block_count; block++)
        longest = tp_higher_of(longest, sketch->limits[block].length);
    sketch->longest = longest;
    tp_store(&sketch->phase, TP_BUILT);
}

void tp_build_piece(tp_sketch *sketch, size_t block_count, void *context, float *scratch) {
    if (tp_change(&sketch->phase, TP_LEARNING, TP_BUSY)) {
        fit_sketch(sketch);
        return;
    }
    for (; block_count > 0 && tp_load(&sketch->phase) == TP_CODING; block_count--) {
        const size_t block = tp_load(&sketch->next_block);
        if (block == sketch->block_count)
            return;
        if (!tp_change(&sketch->next_block, block, block + 1)) {
            block_count++; /* another thread took it */
            continue;
        }
        tp_code_block(sketch, block, context, scratch);
        if (tp_add(&sketch->coded_blocks, 1) + 1 == sketch->block_count)
            finish_sketch(sketch);
    }
}

#endif
