/* The calls that fill a tokpick_outputs: for one row, or for a batch. A batch is its sequences,
 * each run as if alone. A sequence is a row, and those that follow it in a draft. */
#include "dispatch/guard.h"
#include "sampler/api/request.h"
#include "sampler/lazy/bracket.h"
#include "sampler/lazy/grammar.h"
#include "sampler/lazy/head.h"
#include "sampler/scan.h"

/* ---- Between a row's outputs and its request and result ---- */

static tokpick_status check_outputs(const tokpick_outputs *outputs, bool has_samplers) {
    TP_LIMIT(outputs->top_n <= TOKPICK_MAX_VOCAB, "top_n is past TOKPICK_MAX_VOCAB");
    TP_REQUIRE((unsigned)outputs->scores <= TOKPICK_UNFILTERED_LOGITS,
               "scores is not a tokpick_scores");
    TP_REQUIRE(has_samplers || !outputs->accept, "accept needs samplers");
    return TOKPICK_OK;
}

/* Gives row `r` the outputs of one without a token. */
static void clear_outputs(const tokpick_outputs *outputs, size_t r) {
    size_t top_n = outputs->top_n <= TOKPICK_MAX_VOCAB ? outputs->top_n : 0; /* or it is refused */
    outputs->tokens[r] = -1;
    if (outputs->logprobs)
        outputs->logprobs[r] = -INFINITY;
    if (outputs->ranks)
        outputs->ranks[r] = 0;
    if (outputs->entropies)
        outputs->entropies[r] = INFINITY;
    for (size_t i = 0; outputs->top_ids && i < top_n; i++)
        outputs->top_ids[r * top_n + i] = -1;
    if (outputs->top_logprobs)
        tp_fill(outputs->top_logprobs, r * top_n, (r + 1) * top_n, -INFINITY);
}

static tokpick_status write_status(const tokpick_outputs *outputs, size_t r,
                                   tokpick_status status) {
    if (outputs->statuses)
        outputs->statuses[r] = status;
    if (outputs->causes)
        outputs->causes[r] = status ? tokpick_last_error() : NULL;
    return status;
}

static tp_reported reported_by(tokpick_scores scores, const tokpick_params *params) {
    if (scores == TOKPICK_RAW_LOGPROBS || scores == TOKPICK_RAW_LOGITS)
        return TP_RAW_ROW;
    if (scores == TOKPICK_UNFILTERED_LOGPROBS || scores == TOKPICK_UNFILTERED_LOGITS)
        return TP_UNFILTERED_ROW;
    bool is_greedy = params->temperature == 0 && !params->stages;
    return is_greedy && tp_follows(params, TP_GREEDY_SCORES_UNFILTERED) ? TP_EDITED_ROW
                                                                        : TP_KEPT_SET;
}

static tp_report report_for(const tokpick_outputs *outputs, size_t r,
                            const tokpick_params *params) {
    tp_report report = {reported_by(outputs->scores, params),
                        outputs->scores >= TOKPICK_RAW_LOGITS &&
                            outputs->scores != TOKPICK_UNFILTERED_LOGPROBS,
                        outputs->logprobs != NULL,
                        outputs->ranks != NULL,
                        outputs->entropies != NULL,
                        outputs->top_ids || outputs->top_logprobs ? outputs->top_n : 0,
                        outputs->top_ids ? outputs->top_ids + r * outputs->top_n : NULL,
                        outputs->top_logprobs ? outputs->top_logprobs + r * outputs->top_n : NULL};
    int32_t wanted = outputs->wanted ? outputs->wanted[r] : INT32_MAX;
    report.top_n = tp_min_size(report.top_n, (size_t)wanted);
    if (wanted < 0 ||
        !(report.wants_score || report.wants_rank || report.wants_entropy || report.top_n > 0))
        report.of = TP_NO_REPORT;
    return report;
}

/* Serves a request into the cleared outputs of row `r`. */
static tokpick_status serve_into(const tokpick_outputs *outputs, size_t r, tokpick_workspace *ws,
                                 const tp_sequence *sequence, tp_request request,
                                 tp_result *result) {
    request.report = report_for(outputs, r, tp_next_step(sequence).params);
    /* These scores need all of a grammar's mask. Taking it before the draw checks no id twice. */
    tokpick_row checked;
    if (request.report.of == TP_UNFILTERED_ROW) {
        TP_TRY(tp_check_row(request.row, ws));
        checked = tp_behind_full_mask(ws, *request.row);
        request.row = &checked;
    }
    TP_TRY(tp_serve(ws, sequence, &request, result));
    outputs->tokens[r] = result->token;
    if (outputs->logprobs)
        outputs->logprobs[r] = result->score;
    if (outputs->ranks)
        outputs->ranks[r] = result->rank;
    if (outputs->entropies)
        outputs->entropies[r] = result->entropy;
    return TOKPICK_OK;
}

tokpick_status tokpick_outputs_init(tokpick_outputs *outputs, size_t size) {
    static const tokpick_outputs defaults = TOKPICK_OUTPUTS_INIT;
    return tp_init_struct(outputs, size, &defaults);
}

#if defined(TOKPICK_HEAD)
static bool needs_all_logits(const tokpick_params *params, const tokpick_outputs *outputs) {
    tokpick_params own;
    if (tp_read_params(&own, params) != TOKPICK_OK || (outputs && outputs->size != sizeof *outputs))
        return true;
    tp_reported of = outputs ? report_for(outputs, 0, &own).of : TP_NO_REPORT;
    own.xtc_probability = own.xtc_probability > 0; /* at a position where it acts */
    tp_step step = tp_bare_step(&own, 0);
    const tp_stage *stages[TP_STAGE_COUNT + 1];
    tp_plan_stages(&step, stages);
    return tp_reports_whole_row(of) || !tp_may_be_lazy(&step, stages, of == TP_NO_REPORT, true);
}

int tokpick_needs_all_logits(const tokpick_params *params, const tokpick_outputs *outputs) {
    tp_float_mode host_mode = tp_enter_default_mode();
    bool needs_all = needs_all_logits(params, outputs);
    tp_leave_default_mode(host_mode);
    return needs_all;
}
#endif

/* ---- One row ---- */

static tokpick_status serve_alone(tokpick_workspace *ws, const tokpick_row *row,
                                  tp_sequence *sequence, const tokpick_outputs *outputs) {
    TP_TRY(check_outputs(outputs, sequence->sampler != NULL));
    if (outputs->accept)
        TP_TRY(tp_sampler_check_room(sequence->sampler, 1));
    tp_result result;
    TP_TRY(serve_into(outputs, 0, ws, sequence, tp_request_for_token(row), &result));
    tp_remember(sequence, &result);
    return outputs->accept ? tokpick_sampler_accept(sequence->sampler, result.token) : TOKPICK_OK;
}

/* `opened` is the status of opening the sequence. */
static tokpick_status step_alone(tokpick_workspace *ws, const tokpick_row *row,
                                 tp_sequence *sequence, tokpick_status opened,
                                 const tokpick_outputs *outputs) {
    TP_REQUIRE_STRUCT(outputs, "TOKPICK_OUTPUTS_INIT");
    TP_REQUIRE(outputs->tokens, "tokens is NULL");
    clear_outputs(outputs, 0);
    return write_status(outputs, 0, opened ? opened : serve_alone(ws, row, sequence, outputs));
}

tokpick_status tokpick_step(tokpick_workspace *ws, const tokpick_row *row,
                            const tokpick_params *params, uint64_t position,
                            const tokpick_outputs *outputs) {
    tp_sequence own;
    TP_GUARDED(ws, step_alone(ws, row, &own, tp_open_params(&own, params, position), outputs));
}

tokpick_status tokpick_sampler_step(tokpick_sampler *sampler, tokpick_workspace *ws,
                                    const tokpick_row *row, const tokpick_outputs *outputs) {
    tp_sequence own;
    TP_GUARDED(sampler, step_alone(ws, row, &own, tp_open_sampler(&own, sampler), outputs));
}

/* ---- A batch's fields ---- */

static tokpick_status check_strided_rows(const tokpick_batch *batch, const tokpick_workspace *ws) {
    const tokpick_row *row = batch->first_row;
    TP_TRY(tp_check_row(row, ws));
    TP_REQUIRE(!tp_is_from_head(row) || batch->logits_stride == 0,
               "the rows of heads need row_stride");
    TP_REQUIRE(batch->mask_stride % sizeof(uint32_t) == 0, "mask_stride must be a multiple of 4");
    TP_REQUIRE(batch->logits_stride == 0 ||
                   batch->logits_stride >= row->length * tp_dtype_size(row->dtype),
               "logits_stride is in bytes, and must be 0 or at least a row");
    TP_REQUIRE(batch->mask_stride == 0 || batch->mask_stride / sizeof(uint32_t) >= row->mask_words,
               "mask_stride is in bytes, and must be 0 or at least a mask");
    return TOKPICK_OK;
}

static tokpick_status check_batch(const tokpick_batch *batch, const tokpick_workspace *ws,
                                  const tokpick_outputs *outputs) {
    TP_REQUIRE(!batch->samplers != !batch->params, "a batch needs either samplers or params");
    TP_TRY(check_outputs(outputs, batch->samplers != NULL));
    TP_TRY(batch->row_stride
               ? tp_check_row_array(batch->first_row, batch->row_stride, batch->row_count)
               : check_strided_rows(batch, ws));
    TP_REQUIRE(!batch->samplers || (!batch->positions && !batch->seeds),
               "a batch with samplers takes no positions or seeds");
    TP_REQUIRE(!batch->params || batch->params_stride == 0 ||
                   (batch->params_stride >= sizeof(tokpick_params) &&
                    batch->params_stride % sizeof(size_t) == 0),
               "params_stride must be 0 or the bytes from one tokpick_params to the next");
    TP_REQUIRE(!batch->follows == !batch->draft, "follows and draft come together");
    if (batch->draft) {
        TP_TRY(tp_check_draft(batch->draft, batch->first_row->length));
        TP_REQUIRE(batch->draft->count == batch->row_count, "the draft's count must be row_count");
    }
    return TOKPICK_OK;
}

static bool follows_previous(const tokpick_batch *batch, size_t r) {
    return batch->follows && r > 0 && r < batch->row_count && batch->follows[r];
}

static int32_t given_at(const tokpick_batch *batch, size_t r) {
    return batch->given ? batch->given[r] : TOKPICK_DRAW;
}

/* Row `r` in either layout. That of a matrix is made in `room`. */
static const tokpick_row *row_at(const tokpick_batch *batch, size_t r, tokpick_row *room) {
    if (batch->row_stride)
        return tp_row_at(batch->first_row, batch->row_stride, r);
    *room = *batch->first_row;
    room->logits = (const char *)room->logits + r * batch->logits_stride;
    if (room->mask)
        room->mask += r * (batch->mask_stride / sizeof(uint32_t));
    return room;
}

/* The sequence that starts at row `r`, with its own seed. */
static tokpick_status open_sequence(tp_sequence *sequence, const tokpick_batch *batch, size_t r) {
    if (batch->samplers)
        return tp_open_sampler(sequence, batch->samplers[r]);
    const void *params = (const char *)batch->params + r * batch->params_stride;
    TP_TRY(tp_open_params(sequence, (const tokpick_params *)params,
                          batch->positions ? batch->positions[r] : 0));
    if (batch->seeds)
        sequence->params.seed = batch->seeds[r];
    else if (batch->params_stride == 0)
        sequence->params.seed = tokpick_stream_seed(sequence->params.seed, r);
    return TOKPICK_OK;
}

tokpick_status tokpick_batch_init(tokpick_batch *batch, size_t size) {
    static const tokpick_batch defaults = TOKPICK_BATCH_INIT;
    return tp_init_struct(batch, size, &defaults);
}

/* ---- Running a batch ---- */

typedef struct batch_run {
    tokpick_workspace *ws;
    const tokpick_batch *batch;
    const tokpick_outputs *outputs;
    tokpick_status status; /* of the first row that failed */
    const char *cause;
} batch_run;

/* Returns whether the row is sound. */
static bool note_status(batch_run *run, size_t r, tokpick_status status) {
    if (write_status(run->outputs, r, status) && !run->status) {
        run->status = status;
        run->cause = tokpick_last_error();
    }
    return status == TOKPICK_OK;
}

static tokpick_status serve_row(const batch_run *run, const tp_sequence *sequence, size_t r,
                                tp_result *result) {
    tokpick_row room;
    tp_request request = tp_request_for_token(row_at(run->batch, r, &room));
    request.given = given_at(run->batch, r);
    TP_REQUIRE(request.given >= TOKPICK_DRAW,
               "a given token must be inside the row; -2 (TOKPICK_SKIP) skips a row");
    request.draft = follows_previous(run->batch, r + 1) ? run->batch->draft : NULL;
    request.draft_index = r;
    return serve_into(run->outputs, r, run->ws, sequence, request, result);
}

/* Serves the `count` rows from `first`, until one fails, is skipped, or departs from the draft.
 * Unless it accepts the tokens, a sampler ends as if only the first row had been sampled. */
static void run_sequence(batch_run *run, size_t first, size_t count) {
    bool accepts = run->outputs->accept;
    tp_sequence sequence;
    tokpick_status status = open_sequence(&sequence, run->batch, first);
    if (status == TOKPICK_OK && sequence.sampler && (accepts || count > 1))
        status = tp_sampler_check_room(sequence.sampler, count);
    tp_result first_result;
    if (!note_status(run, first, status ? status : serve_row(run, &sequence, first, &first_result)))
        return;

    tp_result result = first_result;
    for (size_t r = first + 1; accepts || result.goes_on; r++) {
        tp_advance(&sequence, &result);
        if (!result.goes_on || given_at(run->batch, r) == TOKPICK_SKIP ||
            !note_status(run, r, serve_row(run, &sequence, r, &result)))
            break;
    }
    tp_end_advances(&sequence, accepts);
    if (!accepts)
        tp_remember(&sequence, &first_result);
}

static tokpick_status run_batch(tokpick_workspace *ws, const tokpick_batch *batch, size_t begin,
                                size_t end, const tokpick_outputs *outputs) {
    TP_REQUIRE_STRUCT(batch, "TOKPICK_BATCH_INIT");
    TP_REQUIRE(begin <= end && end <= batch->row_count,
               "begin and end must be a range of the rows");
    TP_REQUIRE_STRUCT(outputs, "TOKPICK_OUTPUTS_INIT");
    TP_REQUIRE(outputs->tokens, "tokens is NULL");

    batch_run run = {ws, batch, outputs, TOKPICK_OK, NULL};
    tokpick_status of_all = check_batch(batch, ws, outputs);
    while (begin < end && follows_previous(batch, begin))
        begin++;
    for (size_t first = begin, r = begin; first < end; first = r) {
        do {
            clear_outputs(outputs, r);
            note_status(&run, r, of_all);
        } while (follows_previous(batch, ++r));
        if (of_all == TOKPICK_OK && given_at(batch, first) != TOKPICK_SKIP)
            run_sequence(&run, first, r - first);
    }
    return run.status ? tp_fail(run.status, run.cause) : of_all;
}

tokpick_status tokpick_step_batch(tokpick_workspace *ws, const tokpick_batch *batch, size_t begin,
                                  size_t end, const tokpick_outputs *outputs) {
    TP_GUARDED(ws, run_batch(ws, batch, begin, end, outputs));
}
