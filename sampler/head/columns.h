/* A cache of whole columns of the weights, at 8 bits.
 *
 * A margin grows with the length of the state that goes through the codes. In text unlike the
 * examples, a few columns of the state can be a hundred times the others, and the bounds would rule
 * nothing out. So each state takes its widest columns from here. The build fills the cache with the
 * examples' widest, and a step that keeps missing others reads them from the weights.
 *
 * Any number of threads may read the cache. One that would change it does so only if there are no
 * readers, and one that comes meanwhile does without it. So no thread waits. */
#ifndef TOKPICK_SAMPLER_HEAD_COLUMNS_H
#define TOKPICK_SAMPLER_HEAD_COLUMNS_H

#include "dispatch/atomic.h"
#include "sampler/head/basis.h"

#if defined(TOKPICK_HEAD)

#define TP_MOST_CACHED 48

typedef struct tp_column_cache {
    size_t slot_count, block_count;
    size_t column_in[TP_MOST_CACHED];
    tp_atomic last_used[TP_MOST_CACHED];
    float *units;   /* by slot and block */
    uint8_t *bytes; /* by slot and token */

    tp_atomic readers; /* or SIZE_MAX while it is being changed */
    tp_atomic steps;
    tp_atomic next_reading; /* the step from which it may be changed again */
    tp_atomic loss;         /* what its gaps have cost since it last changed */
    tp_atomic *missed;      /* by column: how far it was to blame */
} tp_column_cache;

/* For a zeroed cache. It gets as many slots as leave the arena within `most_bytes`. */
TP_INTERNAL void tp_allocate_cache(tp_column_cache *cache, tp_arena *arena, double most_bytes,
                                   size_t block_count, size_t width);

/* Gives the slots to the columns that vary most. The build then fills them. */
TP_INTERNAL void tp_choose_first_columns(tp_column_cache *cache, const tp_basis *basis);

/* `values` are a block's weights in the slot's column, centred and scaled. */
TP_INLINE void tp_fill_slot(const tp_column_cache *cache, const tp_head_kernels *kernels,
                            size_t slot, size_t block, const float *values) {
    size_t at = slot * cache->block_count + block;
    cache->units[at] = kernels->code_column(values, cache->bytes + at * TP_BLOCK);
}

/* If the first is true, the slots stay as they are until the second. */
TP_INTERNAL bool tp_enter_cache(tp_column_cache *cache);
TP_INTERNAL void tp_leave_cache(tp_column_cache *cache);

/* The columns that one state takes from the cache. */
typedef struct tp_taken_columns {
    size_t count, slots[TP_MOST_TAKEN];
    double parts[TP_MOST_TAKEN];
} tp_taken_columns;

/* For a reader. Takes the widest columns out of `rest`, a scaled state less its parts `along` the
 * directions, and keeps that so. It also notes those that it would have liked. */
TP_INTERNAL tp_taken_columns tp_take_columns(tp_column_cache *cache, const tp_basis *basis,
                                             double *rest, double *along);

/* Whether it is time to read the columns that have been missed. */
TP_INTERNAL bool tp_misses_enough(const tp_column_cache *cache);

/* Does so, unless there are readers. `scratch` has room for a row and TP_MOST_TAKEN blocks. */
TP_INTERNAL void tp_read_missed_columns(tp_column_cache *cache, const tp_basis *basis,
                                        const tp_head_kernels *kernels,
                                        const tokpick_head_params *params, void *context,
                                        float *scratch);

#endif
#endif
