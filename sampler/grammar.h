/* Putting questions to a row's grammar. The answers build up as a mask in the workspace. */
#ifndef TOKPICK_SAMPLER_GRAMMAR_H
#define TOKPICK_SAMPLER_GRAMMAR_H

#include "sampler/workspace.h"

/* A call to a grammar costs as much as several ids, so they go together, at most this many. */
#define TP_MOST_QUESTIONS 256

typedef struct tp_questions {
    tokpick_workspace *ws;
    tokpick_grammar *grammar;
    void *context;
    size_t length; /* of the row, as far as its mask goes */
    int32_t queued[TP_MOST_QUESTIONS];
    size_t queued_count, asked_count;
} tp_questions;

/* Starts ws->legal as the row's mask, and makes it the mask of `row`. */
TP_INTERNAL void tp_questions_begin(tp_questions *questions, tokpick_workspace *ws,
                                    tokpick_row *row);

/* Queues an id, unless it was asked or queued before. A full queue is asked at once. */
TP_INTERNAL void tp_queue_question(tp_questions *questions, int32_t id);
TP_INTERNAL void tp_ask_queued(tp_questions *questions);

/* Asks about all that is left, which makes ws->legal the grammar's full mask. */
TP_INTERNAL void tp_ask_everything(tp_questions *questions);

/* How many tokens a row's mask covers. */
TP_INLINE size_t tp_unmasked_length(const tokpick_row *row) {
    return row->mask && row->mask_words <= row->length / 32 ? 32 * row->mask_words : row->length;
}

#endif
