#include "sampler/lazy/grammar.h"

#define TP_FIRST_CHECKS 8

static void ask_grammar(tp_lazy_source *source, size_t count) {
    const tp_checker *checker = (const tp_checker *)source;
    uint8_t legal[TP_MOST_ASKED];
    memset(legal, 0, count);
    checker->row->grammar(checker->row->grammar_context, source->queue, count, legal);
    for (size_t i = 0; i < count; i++) {
        uint32_t id = (uint32_t)source->queue[i];
        tp_set_bit(checker->ws->checked, id);
        checker->ws->legal[id / 32] &= ~((uint32_t)!legal[i] << id % 32);
    }
    source->settled_count += count;
    source->stride = TP_FIRST_CHECKS + source->settled_count / 2;
}

tp_lazy_source *tp_open_grammar(tp_checker *checker, tokpick_workspace *ws, tokpick_row *row) {
    tp_lazy_source *source = (tp_lazy_source *)memset(&checker->source, 0, sizeof checker->source);
    source->settle = ask_grammar;
    source->queue = checker->asked;
    source->capacity = TP_MOST_ASKED;
    source->settled = ws->checked;
    source->stride = TP_FIRST_CHECKS;
    checker->ws = ws;
    checker->row = row;

    size_t length = tp_unmasked_length(row), words = (length + 31) / 32;
    memset(ws->checked, 0, tp_block_count(length) * TP_BLOCK / 8);
    if (row->mask)
        memcpy(ws->legal, row->mask, words * sizeof(uint32_t));
    else
        memset(ws->legal, 0xff, words * sizeof(uint32_t));
    row->mask = ws->legal;
    row->mask_words = words;
    return source;
}

void tp_check_everything(tp_checker *checker) {
    const size_t length = tp_unmasked_length(checker->row);
    for (size_t id = 0; id < length; id++)
        if (tp_bit(checker->ws->legal, id) && !tp_bit(checker->ws->checked, id))
            tp_queue(&checker->source, (int32_t)id);
    tp_settle_queued(&checker->source);
}
