/* Verifying one sequence's draft: the rows of a batch, but all or nothing. */
#include "dispatch/guard.h"
#include "sampler/api/request.h"
#include "sampler/scan.h"

static tokpick_status follow_draft(tp_sequence *sequence, tokpick_workspace *ws,
                                   const tokpick_row *rows, size_t row_stride,
                                   const tokpick_draft *draft) {
    tp_result result;
    do {
        tp_request request = tp_request_for_token(tp_row_at(rows, row_stride, sequence->advanced));
        request.draft_index = sequence->advanced;
        request.draft = request.draft_index < draft->count ? draft : NULL;
        TP_TRY(tp_serve(ws, sequence, &request, &result));
        tp_advance(sequence, &result);
    } while (result.goes_on);
    return TOKPICK_OK;
}

static tokpick_status verify_draft(tokpick_sampler *sampler, tokpick_workspace *ws,
                                   const tokpick_row *rows, size_t row_stride,
                                   const tokpick_draft *draft, int32_t *tokens, size_t *count) {
    TP_CLEAR(count, 0);
    TP_REQUIRE(tokens, "tokens is NULL");
    TP_REQUIRE(rows, "rows is NULL");
    TP_TRY(tp_check_draft(draft, rows->length));
    TP_TRY(tp_check_row_array(rows, row_stride, draft->count + 1));
    tp_sequence sequence;
    TP_TRY(tp_open_sampler(&sequence, sampler));
    TP_TRY(tp_sampler_check_room(sampler, draft->count + 1));

    tokpick_status status = follow_draft(&sequence, ws, rows, row_stride, draft);
    const tp_history *history = &sampler->history;
    *count = status == TOKPICK_OK ? sequence.advanced : 0;
    memcpy(tokens, history->tokens + history->held - *count, *count * sizeof *tokens);
    tp_end_advances(&sequence, status == TOKPICK_OK);
    return status;
}

tokpick_status tokpick_sampler_verify(tokpick_sampler *sampler, tokpick_workspace *ws,
                                      const tokpick_row *rows, size_t row_stride,
                                      const tokpick_draft *draft, int32_t *tokens, size_t *count) {
    TP_GUARDED(sampler, verify_draft(sampler, ws, rows, row_stride, draft, tokens, count));
}
