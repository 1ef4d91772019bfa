#include "sampler/lazy/head.h"

#if defined(TOKPICK_HEAD)

/* The scan costs about as much as this part of the exact logits, or more. */
#define TP_SCAN_COST(vocab) ((vocab) / 16)

/* Scattered tokens are read at half the speed of the whole row. */
#define TP_MOST_WANTED(vocab) ((vocab) / 2)

/* A round costs as much as some dozens of logits, and the first ones tell how low the next may go.
 */
#define TP_STRIDE(computed) (64 + 15 * (computed))

static tokpick_head *head_of(const tokpick_row *row) {
    return (tokpick_head *)(uintptr_t)row->logits;
}

tokpick_status tp_check_head_row(const tokpick_row *row) {
    const tokpick_head *head = head_of(row);
    TP_REQUIRE(head->has_state, "the row did not come from tokpick_head_row");
    TP_REQUIRE(row->length <= head->sketch->params.vocab,
               "the row is longer than its head's vocab");
    return TOKPICK_OK;
}

static tokpick_row plain_row(const tokpick_row *row) {
    tokpick_row plain = *row;
    plain.dtype = TOKPICK_F32;
    plain.logits = head_of(row)->logits;
    return plain;
}

tokpick_row tp_exact_row(const tokpick_row *row) {
    tp_compute_allowed(head_of(row), row->mask, tp_unmasked_length(row));
    return plain_row(row);
}

static void settle_logits(tp_lazy_source *source, size_t count) {
    tokpick_head *head = ((tp_head_source *)source)->head;
    source->gave_up = source->gave_up ||
                      head->exact_count + count > TP_MOST_WANTED(head->sketch->params.vocab) ||
                      !tp_compute_queued(head, count);
    source->settled_count = head->exact_count;
    source->stride = TP_STRIDE(head->exact_count);
}

void tp_note_outcome(tp_head_source *self, bool has_served) {
    tp_count_step(self->head, has_served ? TOKPICK_HEAD_SERVES : TOKPICK_HEAD_LOOSE);
}

bool tp_open_head(tp_head_source *self, tokpick_row *row, size_t deciding, tp_lazy_source *next) {
    tokpick_head *head = self->head = head_of(row);
    const size_t few = TP_SCAN_COST(head->sketch->params.vocab);
    /* The queue only counts here, and starts empty below. */
    const bool needs_few = tp_queue_missing(head, row->mask, tp_unmasked_length(row), few) <= few;
    if (needs_few || !tp_bound_row(head, deciding)) {
        tp_note_outcome(self, needs_few); /* those few serve the step without any scan */
        return false;
    }
    tp_lazy_source *source = (tp_lazy_source *)memset(&self->source, 0, sizeof self->source);
    source->settle = settle_logits;
    source->queue = head->queue;
    source->capacity = SIZE_MAX; /* it has room for every token */
    source->settled = head->exact;
    source->settled_count = head->exact_count;
    source->stride = TP_STRIDE(head->exact_count);
    source->gives_bounds = true;
    source->next = next;
    *row = plain_row(row);
    return true;
}

#endif
