/* Verifying one sequence's draft: the rows of a batch, but all or nothing. */
#include "dispatch/guard.h"
#include "sampler/api/batch_row.h"
#include "sampler/scan.h"

/* Accepts tokens into the sampler, and counts them. */
static tokpick_status accept_draft(tokpick_sampler *sampler, tokpick_workspace *ws,
                                   const tokpick_row *rows, size_t row_stride,
                                   const tokpick_draft *draft, size_t *accepted) {
    tokpick_draft rest = *draft;
    for (bool goes_on = true; goes_on; ++*accepted) {
        size_t i = *accepted;
        int32_t token;
        tokpick_outputs outputs = TOKPICK_OUTPUTS_INIT;
        outputs.tokens = &token;
        if (i < draft->count) {
            rest.tokens = draft->tokens + i;
            rest.probs =
                draft->probs ? draft->probs + i * (draft->probs_stride / sizeof(float)) : NULL;
        }
        tp_batch_row job = {
            tp_row_at(rows, row_stride, i), 0, sampler, tp_sampler_step(sampler), TOKPICK_DRAW,
            i < draft->count ? &rest : NULL};
        TP_TRY(tp_run_batch_row(ws, &job, &outputs, &goes_on));
        tp_sampler_push(sampler, token);
    }
    return TOKPICK_OK;
}

static tokpick_status verify_draft(tokpick_sampler *sampler, tokpick_workspace *ws,
                                   const tokpick_row *rows, size_t row_stride,
                                   const tokpick_draft *draft, int32_t *tokens, size_t *count) {
    TP_CLEAR(count, 0);
    TP_REQUIRE(tokens, "tokens is NULL");
    TP_REQUIRE(rows, "rows is NULL");
    tokpick_draft own;
    TP_TRY(tp_read_draft(&own, draft, rows->length));
    TP_TRY(tp_check_row_array(rows, row_stride, own.count + 1));
    TP_TRY(tp_sampler_check_room(sampler, own.count + 1));

    const tp_progress before = sampler->progress;
    size_t accepted = 0;
    tokpick_status status = accept_draft(sampler, ws, rows, row_stride, &own, &accepted);
    if (status != TOKPICK_OK) {
        tp_sampler_pop(sampler, accepted);
        sampler->progress = before;
        return status;
    }
    const tp_history *history = &sampler->history;
    memcpy(tokens, history->tokens + history->held - accepted, accepted * sizeof *tokens);
    *count = accepted;
    tp_sampler_forget(sampler);
    return TOKPICK_OK;
}

tokpick_status tokpick_sampler_verify(tokpick_sampler *sampler, tokpick_workspace *ws,
                                      const tokpick_row *rows, size_t row_stride,
                                      const tokpick_draft *draft, int32_t *tokens, size_t *count) {
    TP_GUARDED(sampler, verify_draft(sampler, ws, rows, row_stride, draft, tokens, count));
}
