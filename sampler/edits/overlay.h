/* Changing single logits without copying the row: new values lie over it, marked in a bitmap, and
 * the block maxima are kept true. */
#ifndef TOKPICK_SAMPLER_EDITS_OVERLAY_H
#define TOKPICK_SAMPLER_EDITS_OVERLAY_H

#include "sampler/candidates.h"

typedef struct tp_overlay {
    tp_source row;
    uint32_t *marks;
    float *cells;
    float *maxima;
    int32_t *stale; /* blocks that may have lost their maximum, which is NaN meanwhile */
    size_t stale_count;
} tp_overlay;

TP_INLINE tp_overlay tp_overlay_begin(tp_candidates *set) {
    tokpick_workspace *ws = set->ws;
    tp_overlay overlay = {set->row, ws->edited, ws->edits, ws->block_maxima, ws->live_blocks, 0};
    memset(ws->edited, 0, set->block_count * TP_BLOCK / 8);
    return overlay;
}

/* False for an id that is outside the row, or masked. */
TP_INLINE bool tp_overlay_covers(const tp_overlay *overlay, int32_t id) {
    return (size_t)id < overlay->row.length &&
           (!overlay->row.mask || tp_bit(overlay->row.mask, (size_t)id));
}

TP_INLINE bool tp_overlay_has(const tp_overlay *overlay, int32_t id) {
    return tp_bit(overlay->marks, (size_t)id);
}

TP_INLINE void tp_overlay_mark(tp_overlay *overlay, int32_t id) {
    overlay->marks[(size_t)id / 32] |= 1u << (size_t)id % 32;
}

TP_INLINE float tp_overlay_raw(const tp_overlay *overlay, int32_t id) {
    return tp_flush(tp_raw_logit(overlay->row.logits, overlay->row.dtype, (size_t)id));
}

/* Without any penalty that is left for the reading of its block. */
TP_INLINE float tp_overlay_get(const tp_overlay *overlay, int32_t id) {
    return tp_overlay_has(overlay, id) ? overlay->cells[id] : tp_overlay_raw(overlay, id);
}

/* Has a block's maximum found again at the end. That maximum is not NaN yet. */
TP_INLINE void tp_overlay_invalidate(tp_overlay *overlay, size_t block) {
    overlay->stale[overlay->stale_count++] = (int32_t)block;
    overlay->maxima[block] = NAN;
}

/* Both logits are flushed. */
TP_INLINE void tp_overlay_set(tp_overlay *overlay, int32_t id, float old_logit, float logit) {
    size_t block = (size_t)id / TP_BLOCK;
    tp_overlay_mark(overlay, id);
    overlay->cells[id] = logit;
    if (logit >= overlay->maxima[block])
        overlay->maxima[block] = logit;
    else if (old_logit >= overlay->maxima[block])
        tp_overlay_invalidate(overlay, block);
}

TP_INLINE void tp_overlay_end(const tp_overlay *overlay, tp_candidates *set) {
    set->row.penalties = overlay->row.penalties;
    set->row.edited = overlay->marks;
    set->row.edits = overlay->cells;
    for (size_t i = 0; i < overlay->stale_count; i++) {
        float logits[TP_BLOCK + TP_PADDING];
        size_t block = (size_t)overlay->stale[i];
        overlay->maxima[block] = set->kernels->read_block(&set->row, block, logits);
    }
}

#endif
