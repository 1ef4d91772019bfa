#include "sampler/head/columns.h"

#if defined(TOKPICK_HEAD)

/* A column is worth a pass over its bytes if its square is this many times the mean one. */
#define TP_WIDE_COLUMN 8

/* Shares of a state's squared length are counted in these parts. */
#define TP_WHOLE_SHARE 65536

/* A reading goes through all the weights, so it may take as long as dozens of steps. Chance alone
 * makes a state miss up to a quarter, in columns that differ each time. A step that misses a third
 * or more loses the cube of that share. So a state that is nearly all one column has it read at
 * once, and one that misses half after six steps. */
#define TP_LEAST_MISSED (1.0 / 3)
#define TP_LOSS_FOR_READING (3 * TP_WHOLE_SHARE / 4)

/* Whatever the states, readings are this many steps apart on average, after a first few. */
#define TP_STEPS_FOR_READING 32
#define TP_QUICK_READINGS 4

#define TP_ROWS_AHEAD 16

void tp_allocate_cache(tp_column_cache *cache, tp_arena *arena, double most_bytes,
                       size_t block_count, size_t width) {
    cache->missed = TP_TAKE(arena, width, tp_atomic);
    const double slot_bytes = (double)block_count * (TP_BLOCK + sizeof(float));
    cache->slot_count =
        (size_t)tp_clamp((most_bytes - (double)arena->bytes) / slot_bytes, 0, TP_MOST_CACHED);
    cache->block_count = block_count;
    cache->steps.value = TP_QUICK_READINGS * TP_STEPS_FOR_READING;
    cache->units = TP_TAKE(arena, cache->slot_count * block_count, float);
    cache->bytes = TP_TAKE(arena, cache->slot_count * block_count * TP_BLOCK, uint8_t);
}

static bool is_among(const size_t *columns, size_t count, size_t column) {
    while (count > 0 && columns[count - 1] != column)
        count--;
    return count > 0;
}

void tp_choose_first_columns(tp_column_cache *cache, const tp_basis *basis) {
    for (size_t slot = 0; slot < cache->slot_count; slot++) {
        size_t widest = SIZE_MAX;
        for (size_t j = 0; j < basis->width; j++)
            if ((widest == SIZE_MAX || basis->spreads[j] > basis->spreads[widest]) &&
                !is_among(cache->column_in, slot, j))
                widest = j;
        cache->column_in[slot] = widest;
    }
}

/* ---- Readers ---- */

bool tp_enter_cache(tp_column_cache *cache) {
    for (size_t readers; (readers = tp_load(&cache->readers)) != SIZE_MAX;)
        if (tp_change(&cache->readers, readers, readers + 1))
            return true;
    return false;
}

void tp_leave_cache(tp_column_cache *cache) { tp_add(&cache->readers, SIZE_MAX); }

static double squared_length(const double *values, size_t count) {
    double squares = 0;
    for (size_t j = 0; j < count; j++)
        squares += values[j] * values[j];
    return squares;
}

/* Some of a column lies along the directions, so more than rest[j] must be taken to leave 0. */
static double take_column(const tp_basis *basis, size_t j, double *rest, double *along) {
    double across = 1;
    for (size_t d = 0; d < TP_DIRECTIONS; d++)
        across -= pow(basis->directions[d * basis->columns + j], 2.0);
    const double part = rest[j] / fmax(across, 0.25);
    rest[j] -= part;
    for (size_t d = 0; d < TP_DIRECTIONS; d++) {
        const float *direction = basis->directions + d * basis->columns;
        const double moved = part * direction[j];
        along[d] -= moved;
        for (size_t i = 0; i < basis->width; i++)
            rest[i] += moved * direction[i];
    }
    return part;
}

static void note_missed(tp_column_cache *cache, const tp_basis *basis, const double *rest,
                        double squares) {
    const double wide = TP_WIDE_COLUMN * squares / (double)basis->width;
    double missed = 0;
    for (size_t j = 0; j < basis->width; j++) {
        if (rest[j] * rest[j] > wide && !is_among(cache->column_in, cache->slot_count, j)) {
            double share = rest[j] * rest[j] / squares;
            tp_add(&cache->missed[j], (size_t)(share * share * TP_WHOLE_SHARE));
            missed += share;
        }
    }
    if (missed >= TP_LEAST_MISSED)
        tp_add(&cache->loss, (size_t)(missed * missed * missed * TP_WHOLE_SHARE));
}

tp_taken_columns tp_take_columns(tp_column_cache *cache, const tp_basis *basis, double *rest,
                                 double *along) {
    tp_taken_columns taken = {0, {0}, {0}};
    if (cache->slot_count == 0)
        return taken;
    const size_t step = tp_add(&cache->steps, 1);
    double squares = squared_length(rest, basis->width);
    for (; taken.count < TP_MOST_TAKEN; taken.count++) {
        size_t best = 0;
        for (size_t slot = 1; slot < cache->slot_count; slot++)
            if (fabs(rest[cache->column_in[slot]]) > fabs(rest[cache->column_in[best]]))
                best = slot;
        const size_t j = cache->column_in[best];
        if (!(rest[j] * rest[j] * (double)basis->width > TP_WIDE_COLUMN * squares))
            break;
        taken.slots[taken.count] = best;
        taken.parts[taken.count] = take_column(basis, j, rest, along);
        tp_store(&cache->last_used[best], step);
        squares = squared_length(rest, basis->width);
    }
    note_missed(cache, basis, rest, squares);
    return taken;
}

/* ---- The writer ---- */

static size_t most_missed(const tp_column_cache *cache, size_t width) {
    size_t most = 0;
    for (size_t j = 1; j < width; j++)
        if (tp_load(&cache->missed[j]) > tp_load(&cache->missed[most]))
            most = j;
    return most;
}

static size_t longest_idle(const tp_column_cache *cache) {
    size_t longest = 0;
    for (size_t slot = 1; slot < cache->slot_count; slot++)
        if (tp_load(&cache->last_used[slot]) <= tp_load(&cache->last_used[longest]))
            longest = slot;
    return longest;
}

/* The most missed columns take the slots that have been idle longest, but half of them at most. */
static size_t reassign_slots(tp_column_cache *cache, size_t width, size_t *slots) {
    const size_t most = tp_min_size(TP_MOST_TAKEN, (cache->slot_count + 1) / 2);
    size_t count = 0;
    for (; count < most; count++) {
        size_t column = most_missed(cache, width);
        if (tp_load(&cache->missed[column]) == 0)
            break;
        tp_store(&cache->missed[column], 0);
        slots[count] = longest_idle(cache);
        tp_store(&cache->last_used[slots[count]], tp_load(&cache->steps));
        cache->column_in[slots[count]] = column;
    }
    for (size_t j = 0; j < width; j++)
        tp_store(&cache->missed[j], 0);
    tp_store(&cache->loss, 0);
    return count;
}

bool tp_misses_enough(const tp_column_cache *cache) {
    return tp_load(&cache->loss) >= TP_LOSS_FOR_READING &&
           tp_load(&cache->steps) >= tp_load(&cache->next_reading);
}

void tp_read_missed_columns(tp_column_cache *cache, const tp_basis *basis,
                            const tp_head_kernels *kernels, const tokpick_head_params *params,
                            void *context, float *scratch) {
    if (!tp_change(&cache->readers, 0, SIZE_MAX))
        return;
    const size_t earliest = tp_load(&cache->steps) - TP_QUICK_READINGS * TP_STEPS_FOR_READING;
    tp_store(&cache->next_reading,
             tp_max_size(tp_load(&cache->next_reading), earliest) + TP_STEPS_FOR_READING);

    size_t slots[TP_MOST_TAKEN];
    const size_t count = reassign_slots(cache, basis->width, slots);
    float *values = scratch + basis->width;
    for (size_t block = 0; count > 0 && block < cache->block_count; block++) {
        for (size_t t = 0; t < TP_BLOCK; t++) {
            size_t token = tp_min_size(block * TP_BLOCK + t, params->vocab - 1);
            const char *row = tp_weights_of(params, context, token, scratch);
            for (size_t i = 0; i < count; i++) {
                const size_t j = cache->column_in[slots[i]];
                if (params->weights)
                    TP_PREFETCH(row + j * tp_dtype_size(params->dtype),
                                TP_ROWS_AHEAD * params->stride);
                values[i * TP_BLOCK + t] =
                    (tp_raw_logit(row, params->dtype, j) - basis->mean[j]) * basis->scales[j];
            }
        }
        for (size_t i = 0; i < count; i++)
            tp_fill_slot(cache, kernels, slots[i], block, values + i * TP_BLOCK);
    }
    tp_store(&cache->readers, 0);
}

#endif
