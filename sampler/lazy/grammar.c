#include "sampler/lazy/grammar.h"

#define TP_FIRST_CHECKS 8

static void check_queued(tp_lazy_source *source) {
    tp_checker *checker = (tp_checker *)source;
    const size_t count = checker->queued_count;
    if (count == 0)
        return;
    uint8_t legal[TP_MOST_QUEUED];
    memset(legal, 0, count);
    checker->row->grammar(checker->row->grammar_context, checker->queued, count, legal);
    for (size_t i = 0; i < count; i++) {
        uint32_t id = (uint32_t)checker->queued[i];
        tp_set_bit(checker->ws->checked, id);
        checker->ws->legal[id / 32] &= ~((uint32_t)!legal[i] << id % 32);
    }
    checker->queued_count = 0;
    source->settled_count += count;
    source->stride = TP_FIRST_CHECKS + source->settled_count / 2;
}

static void queue_check(tp_lazy_source *source, int32_t id) {
    tp_checker *checker = (tp_checker *)source;
    checker->queued[checker->queued_count++] = id;
    if (checker->queued_count == TP_MOST_QUEUED)
        check_queued(source);
}

tp_lazy_source *tp_open_grammar(tp_checker *checker, tokpick_workspace *ws, tokpick_row *row) {
    checker->source = tp_new_source(queue_check, check_queued, ws->checked, TP_FIRST_CHECKS);
    checker->ws = ws;
    checker->row = row;
    checker->queued_count = 0;
    size_t length = tp_unmasked_length(row), words = (length + 31) / 32;
    memset(ws->checked, 0, tp_block_count(length) * TP_BLOCK / 8);
    if (row->mask)
        memcpy(ws->legal, row->mask, words * sizeof(uint32_t));
    else
        memset(ws->legal, 0xff, words * sizeof(uint32_t));
    row->mask = ws->legal;
    row->mask_words = words;
    return &checker->source;
}

void tp_check_everything(tp_checker *checker) {
    const size_t length = tp_unmasked_length(checker->row);
    for (size_t id = 0; id < length; id++)
        if (tp_bit(checker->ws->legal, id) && !tp_bit(checker->ws->checked, id))
            queue_check(&checker->source, (int32_t)id);
    check_queued(&checker->source);
}
