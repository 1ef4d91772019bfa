/* Where a head's step begins. A row only points to its head, which keeps the hidden state. */
#include "dispatch/guard.h"
#include "sampler/head/head.h"

#if defined(TOKPICK_HEAD)

static void set_state(tokpick_head *head, const float *hidden, tokpick_row *row) {
    tp_sketch *sketch = head->sketch;
    memcpy(head->hidden, hidden, sketch->params.width * sizeof(float));
    tp_forget_logits(head);
    head->covered = 0;
    head->has_state = true;
    head->is_counted = false;
    *row = tokpick_row_of(TOKPICK_FROM_HEAD, head, sketch->params.vocab);
    tp_build_unplanned(head);
}

static tokpick_status open_one_row(tokpick_head *head, const float *hidden, tokpick_row *row) {
    TP_REQUIRE(head && hidden && row, "head, hidden or row is NULL");
    set_state(head, hidden, row);
    return TOKPICK_OK;
}

tokpick_status tokpick_head_row(tokpick_head *head, const float *hidden, tokpick_row *row) {
    TP_GUARDED(head, open_one_row(head, hidden, row));
}

/* Marks each head in turn, so that one which comes twice finds itself marked. */
static bool are_distinct(tokpick_head *const *heads, size_t count) {
    size_t marked = 0;
    while (marked < count && !heads[marked]->is_marked)
        heads[marked++]->is_marked = true;
    for (size_t r = 0; r < marked; r++)
        heads[r]->is_marked = false;
    return marked == count;
}

static tokpick_status open_many_rows(tokpick_head *const *heads, size_t count, const float *hidden,
                                     tokpick_row *rows) {
    if (count == 0)
        return TOKPICK_OK;
    TP_REQUIRE(heads && hidden && rows, "heads, hidden or rows is NULL");
    for (size_t r = 0; r < count; r++)
        TP_REQUIRE(heads[r] && heads[r]->sketch == heads[0]->sketch,
                   "the heads must share one sketch");
    TP_REQUIRE(are_distinct(heads, count), "each row needs a head of its own");
    for (size_t r = 0; r < count; r++)
        set_state(heads[r], hidden + r * heads[0]->sketch->params.width, &rows[r]);
    tp_bound_rows(heads, count);
    return TOKPICK_OK;
}

tokpick_status tokpick_head_rows(tokpick_head *const *heads, size_t count, const float *hidden,
                                 tokpick_row *rows) {
    TP_GUARDED(NULL, open_many_rows(heads, count, hidden, rows));
}

static tokpick_status give_logits(tokpick_head *head, const float **logits) {
    TP_CLEAR(logits, NULL);
    TP_REQUIRE(head && head->has_state, "head is NULL, or has no hidden state yet");
    tp_compute_allowed(head, NULL, head->sketch->params.vocab);
    *logits = head->logits;
    return TOKPICK_OK;
}

tokpick_status tokpick_head_logits(tokpick_head *head, const float **logits) {
    TP_GUARDED(head, give_logits(head, logits));
}

#endif
