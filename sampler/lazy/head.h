/* A row from tokpick_head_row, as the sampler sees it: plain floats that are either all exact, or a
 * lazy source's bounds. */
#ifndef TOKPICK_SAMPLER_LAZY_HEAD_H
#define TOKPICK_SAMPLER_LAZY_HEAD_H

#include "sampler/head/head.h"
#include "sampler/lazy/source.h"

typedef struct tp_head_source {
    tp_lazy_source source;
    tokpick_head *head;
} tp_head_source;

#if defined(TOKPICK_HEAD)
TP_INLINE bool tp_is_from_head(const tokpick_row *row) { return row->dtype == TOKPICK_FROM_HEAD; }

/* These three take such a row. */
TP_INTERNAL tokpick_status tp_check_head_row(const tokpick_row *row);

/* As a plain row, with every logit that its mask allows computed. */
TP_INTERNAL tokpick_row tp_exact_row(const tokpick_row *row);

/* Makes it a plain row of bounds, which hold for any `deciding` tokens but for a chance of
 * TP_MISS_CHANCE. False, and no change, if the exact row is the better way. */
TP_INTERNAL bool tp_open_head(tp_head_source *self, tokpick_row *row, size_t deciding,
                              tp_lazy_source *next);

/* Tells the head how the step went. */
TP_INTERNAL void tp_note_outcome(tp_head_source *self, bool has_served);

#else
#define tp_is_from_head(row) false
#define tp_check_head_row(row) TOKPICK_OK
#define tp_exact_row(row) (*(row))
#define tp_open_head(self, row, deciding, next) ((void)(deciding), false)
#define tp_note_outcome(self, has_served) (void)0
#endif

#endif
