/* A sketch's memory, and the order of its build: learn some states, fit the basis, and code the
 * blocks, which any threads take as they come. */
#include "sampler/head/sketch.h"

#if defined(TOKPICK_HEAD)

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
    tp_arena *arena = &sketch->arena;
    tp_allocate_basis(&sketch->basis, arena, params->vocab, params->width);
    sketch->rounding = rounding_of(&sketch->basis);

    const size_t blocks = sketch->block_count = tp_block_count(params->vocab);
    sketch->codes = TP_TAKE(arena, (uint64_t)blocks * tp_code_bytes(sketch->basis.columns), char);
    sketch->headers = TP_TAKE(arena, blocks, tp_block_header);
    sketch->limits = TP_TAKE(arena, blocks, tp_block_limits);
    sketch->raised_bias = params->bias ? TP_TAKE(arena, blocks * TP_BLOCK, float) : NULL;
    const double weights = (double)params->vocab * (double)params->width;
    tp_allocate_cache(&sketch->cache, arena, TP_MOST_BITS_A_WEIGHT * weights / 8, blocks,
                      params->width);
    TP_ALLOCATED(!arena->has_failed && sketch->basis.states, "the head");
    return TOKPICK_OK;
}

void tp_free_sketch(tp_sketch *sketch) {
    free(sketch->basis.states);
    tp_free_arena(&sketch->arena);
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
        const size_t block = tp_add(&sketch->next_block, 1);
        if (block >= sketch->block_count) {
            tp_store(&sketch->next_block, sketch->block_count); /* so that it never wraps */
            return;
        }
        tp_code_block(sketch, block, context, scratch);
        if (tp_add(&sketch->coded_blocks, 1) + 1 == sketch->block_count)
            finish_sketch(sketch);
    }
}

#endif
