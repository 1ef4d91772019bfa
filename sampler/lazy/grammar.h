/* A row's grammar callback as a lazy source. Its verdicts build up as a mask in the workspace. */
#ifndef TOKPICK_SAMPLER_LAZY_GRAMMAR_H
#define TOKPICK_SAMPLER_LAZY_GRAMMAR_H

#include "sampler/lazy/source.h"
#include "sampler/workspace.h"

/* A call to a grammar costs as much as several ids, so they go together, at most this many. */
#define TP_MOST_ASKED 256

typedef struct tp_checker {
    tp_lazy_source source;
    tokpick_workspace *ws;
    const tokpick_row *row;
    int32_t asked[TP_MOST_ASKED];
} tp_checker;

/* Starts ws->legal as the row's mask, and makes it the mask of `row`, which outlives the source. */
TP_INTERNAL tp_lazy_source *tp_open_grammar(tp_checker *checker, tokpick_workspace *ws,
                                            tokpick_row *row);

/* Checks all that is left, which makes ws->legal the grammar's full mask. */
TP_INTERNAL void tp_check_everything(tp_checker *checker);

/* The two together, for a row that may have no grammar. It then has none, but its mask. */
TP_INLINE tokpick_row tp_behind_full_mask(tokpick_workspace *ws, tokpick_row row) {
    if (row.grammar) {
        tp_checker checker;
        tp_open_grammar(&checker, ws, &row);
        tp_check_everything(&checker);
        row.grammar = NULL;
    }
    return row;
}

#endif
