#include "sampler/grammar.h"

void tp_begin_checking(tp_checker *checker, tokpick_workspace *ws, tokpick_row *row) {
    checker->ws = ws;
    checker->grammar = row->grammar;
    checker->context = row->grammar_context;
    checker->length = tp_unmasked_length(row);
    checker->queued_count = checker->checked_count = 0;
    size_t words = (checker->length + 31) / 32;
    memset(ws->checked, 0, words * sizeof(uint32_t));
    if (row->mask)
        memcpy(ws->legal, row->mask, words * sizeof(uint32_t));
    else
        memset(ws->legal, 0xff, words * sizeof(uint32_t));
    row->mask = ws->legal;
    row->mask_words = words;
}

void tp_check_queued(tp_checker *checker) {
    if (checker->queued_count == 0)
        return;
    uint8_t legal[TP_MOST_QUEUED];
    memset(legal, 0, checker->queued_count);
    checker->grammar(checker->context, checker->queued, checker->queued_count, legal);
    for (size_t i = 0; i < checker->queued_count; i++) {
        uint32_t id = (uint32_t)checker->queued[i];
        checker->ws->legal[id / 32] &= ~((uint32_t)!legal[i] << id % 32);
    }
    checker->checked_count += checker->queued_count;
    checker->queued_count = 0;
}

void tp_queue_check(tp_checker *checker, int32_t id) {
    if (tp_bit(checker->ws->checked, (size_t)id))
        return;
    tp_set_bit(checker->ws->checked, (size_t)id);
    checker->queued[checker->queued_count++] = id;
    if (checker->queued_count == TP_MOST_QUEUED)
        tp_check_queued(checker);
}

void tp_check_everything(tp_checker *checker) {
    for (size_t id = 0; id < checker->length; id++)
        if (tp_bit(checker->ws->legal, id))
            tp_queue_check(checker, (int32_t)id);
    tp_check_queued(checker);
}
