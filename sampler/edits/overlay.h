/* Changing single logits without copying the row: new values lie over it, marked in a bitmap. */
#ifndef TOKPICK_SAMPLER_EDITS_OVERLAY_H
#define TOKPICK_SAMPLER_EDITS_OVERLAY_H

#include "sampler/candidates.h"

/* False for an id that is outside the row, or masked. */
TP_INLINE bool tp_is_editable(const tp_candidates *set, int32_t id) {
    return (size_t)id < set->row.length && (!set->row.mask || tp_bit(set->row.mask, (size_t)id));
}

/* A bound is settled first, which may lower it. The caller loosens the maxima. */
TP_INLINE float tp_unedited_logit(const tp_candidates *set, int32_t id) {
    if (set->bounds && !tp_is_settled_by(set->bounds, id)) {
        tp_queue(set->bounds, id);
        tp_settle_queued(set->bounds);
    }
    return tp_flush(tp_source_logit(&set->row, (size_t)id));
}

/* Keeps a block's maximum an upper bound. */
TP_INLINE void tp_raise_maximum(tp_candidates *set, size_t block, float logit) {
    set->ws->block_maxima[block] = tp_max_float(logit, set->ws->block_maxima[block]);
}

TP_INLINE bool tp_is_overlaid(const tp_candidates *set, int32_t id) {
    return set->row.overlaid && tp_bit(set->row.overlaid, (size_t)id);
}

/* The token is editable, and `logit` is flushed. */
TP_INLINE void tp_overlay(tp_candidates *set, int32_t id, float logit) {
    tokpick_workspace *ws = set->ws;
    if (!set->row.overlaid) {
        set->row.overlaid = (uint32_t *)memset(ws->overlaid, 0, set->block_count * TP_BLOCK / 8);
        set->row.overlay = ws->overlay;
        tp_loosen_maxima(set);
    }
    tp_set_bit(ws->overlaid, (size_t)id);
    ws->overlay[id] = logit;
    tp_raise_maximum(set, (size_t)id / TP_BLOCK, logit);
}

#endif
