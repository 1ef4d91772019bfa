#include "sampler/grammar.h"

void tp_questions_begin(tp_questions *questions, tokpick_workspace *ws, tokpick_row *row) {
    questions->ws = ws;
    questions->grammar = row->grammar;
    questions->context = row->grammar_context;
    questions->length = tp_unmasked_length(row);
    questions->queued_count = questions->asked_count = 0;
    size_t words = (questions->length + 31) / 32;
    memset(ws->asked, 0, words * sizeof(uint32_t));
    if (row->mask)
        memcpy(ws->legal, row->mask, words * sizeof(uint32_t));
    else
        memset(ws->legal, 0xff, words * sizeof(uint32_t));
    row->mask = ws->legal;
    row->mask_words = words;
}

void tp_ask_queued(tp_questions *questions) {
    if (questions->queued_count == 0)
        return;
    uint8_t legal[TP_MOST_QUESTIONS];
    memset(legal, 0, questions->queued_count);
    questions->grammar(questions->context, questions->queued, questions->queued_count, legal);
    for (size_t i = 0; i < questions->queued_count; i++) {
        uint32_t id = (uint32_t)questions->queued[i];
        questions->ws->legal[id / 32] &= ~((uint32_t)!legal[i] << id % 32);
    }
    questions->asked_count += questions->queued_count;
    questions->queued_count = 0;
}

void tp_queue_question(tp_questions *questions, int32_t id) {
    if (tp_bit(questions->ws->asked, (size_t)id))
        return;
    tp_set_bit(questions->ws->asked, (size_t)id);
    questions->queued[questions->queued_count++] = id;
    if (questions->queued_count == TP_MOST_QUESTIONS)
        tp_ask_queued(questions);
}

void tp_ask_everything(tp_questions *questions) {
    for (size_t id = 0; id < questions->length; id++)
        if (tp_bit(questions->ws->legal, id))
            tp_queue_question(questions, (int32_t)id);
    tp_ask_queued(questions);
}
