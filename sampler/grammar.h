/* Checking tokens with a row's grammar callback. Its verdicts build up as a mask in the workspace.
 */
#ifndef TOKPICK_SAMPLER_GRAMMAR_H
#define TOKPICK_SAMPLER_GRAMMAR_H

#include "sampler/workspace.h"

/* A call to a grammar costs as much as several ids, so they go together, at most this many. */
#define TP_MOST_QUEUED 256

typedef struct tp_checker {
    tokpick_workspace *ws;
    tokpick_grammar *grammar;
    void *context;
    size_t length; /* of the row, as far as its mask goes */
    int32_t queued[TP_MOST_QUEUED];
    size_t queued_count, checked_count;
} tp_checker;

/* Starts ws->legal as the row's mask, and makes it the mask of `row`. */
TP_INTERNAL void tp_begin_checking(tp_checker *checker, tokpick_workspace *ws, tokpick_row *row);

/* Queues an id, unless it was checked or queued before. A full queue is checked at once. */
TP_INTERNAL void tp_queue_check(tp_checker *checker, int32_t id);
TP_INTERNAL void tp_check_queued(tp_checker *checker);

/* Checks all that is left, which makes ws->legal the grammar's full mask. */
TP_INTERNAL void tp_check_everything(tp_checker *checker);

/* How many tokens a row's mask covers. */
TP_INLINE size_t tp_unmasked_length(const tokpick_row *row) {
    return row->mask && row->mask_words <= row->length / 32 ? 32 * row->mask_words : row->length;
}

#endif
