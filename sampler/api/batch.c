/* A batch is its sequences, each run as if alone. A sequence is a row, and those that follow it. */
#include "dispatch/guard.h"
#include "sampler/api/batch_row.h"
#include "sampler/params.h"
#include "sampler/scan.h"

#define TP_OLDEST_BATCH TP_SIZE_THROUGH(tokpick_batch, positions)
#define TP_OLDEST_OUTPUTS TP_SIZE_THROUGH(tokpick_outputs, wanted)

static const tokpick_batch default_batch = TOKPICK_BATCH_INIT;
static const tokpick_outputs default_outputs = TOKPICK_OUTPUTS_INIT;

typedef struct batch_run {
    tokpick_workspace *ws;
    tokpick_batch batch;
    tokpick_outputs outputs;
    tokpick_row first_row; /* unless the rows are an array */
    tokpick_draft draft;
    tokpick_status status; /* of the first row that failed */
    const char *cause;
} batch_run;

static tokpick_status check_strided_rows(batch_run *run) {
    const tokpick_batch *batch = &run->batch;
    TP_TRY(tp_read_row(&run->first_row, batch->first_row, run->ws));
    TP_REQUIRE(batch->mask_stride % sizeof(uint32_t) == 0, "mask_stride must be a multiple of 4");
    size_t row_bytes = run->first_row.length * tp_dtype_size(run->first_row.dtype);
    TP_REQUIRE(batch->logits_stride == 0 || batch->logits_stride >= row_bytes,
               "logits_stride is in bytes, and must be 0 or at least a row");
    TP_REQUIRE(batch->mask_stride == 0 ||
                   batch->mask_stride / sizeof(uint32_t) >= run->first_row.mask_words,
               "mask_stride is in bytes, and must be 0 or at least a mask");
    return TOKPICK_OK;
}

static tokpick_status check_batch(batch_run *run) {
    const tokpick_batch *batch = &run->batch;
    if (run->outputs.top_n > TOKPICK_MAX_VOCAB) {
        run->outputs.top_n = 0; /* no array can be that long, so those are not cleared */
        return tp_fail(TOKPICK_TOO_LARGE, "top_n is past TOKPICK_MAX_VOCAB");
    }
    TP_REQUIRE((unsigned)run->outputs.scores <= TOKPICK_PROCESSED_LOGITS,
               "scores is not a tokpick_scores");
    TP_TRY(batch->row_stride
               ? tp_check_row_array(batch->first_row, batch->row_stride, batch->row_count)
               : check_strided_rows(run));
    TP_REQUIRE(!batch->samplers != !batch->params, "a batch needs either samplers or params");
    TP_REQUIRE(!batch->samplers || (!batch->positions && !batch->seeds),
               "a batch with samplers takes no positions or seeds");
    TP_REQUIRE(batch->samplers || !run->outputs.accept, "accept needs samplers");
    TP_REQUIRE(!batch->params || batch->params_stride == 0 ||
                   (batch->params_stride >= batch->params->size &&
                    batch->params_stride % sizeof(size_t) == 0),
               "params_stride must be 0 or the bytes from one tokpick_params to the next");
    TP_REQUIRE(!batch->follows == !batch->draft, "follows and draft come together");
    if (batch->draft) {
        TP_TRY(tp_read_draft(&run->draft, batch->draft, batch->first_row->length));
        TP_REQUIRE(run->draft.count == batch->row_count, "the draft's count must be row_count");
    }
    return TOKPICK_OK;
}

static bool follows_previous(const tokpick_batch *batch, size_t r) {
    return batch->follows && r > 0 && r < batch->row_count && batch->follows[r];
}

static int32_t given_at(const tokpick_batch *batch, size_t r) {
    return batch->given ? batch->given[r] : TOKPICK_DRAW;
}

static void report_row(batch_run *run, size_t r, tokpick_status status) {
    const char *cause = status ? tokpick_last_error() : NULL;
    if (run->outputs.statuses)
        run->outputs.statuses[r] = status;
    if (run->outputs.causes)
        run->outputs.causes[r] = cause;
    if (status && !run->status) {
        run->status = status;
        run->cause = cause;
    }
}

static tokpick_status read_batch_row(const batch_run *run, size_t r, tokpick_row *row) {
    const tokpick_batch *batch = &run->batch;
    if (batch->row_stride)
        return tp_read_row(row, tp_row_at(batch->first_row, batch->row_stride, r), run->ws);
    *row = run->first_row;
    row->logits = (const char *)row->logits + r * batch->logits_stride;
    if (row->mask)
        row->mask += r * (batch->mask_stride / sizeof(uint32_t));
    return TOKPICK_OK;
}

/* Row `r` of the sequence that has rows `first` to `end` - 1, whose parameters are given unless it
 * has a sampler. */
static tokpick_status run_row(const batch_run *run, const tokpick_params *params, size_t first,
                              size_t r, size_t end, bool *goes_on) {
    const tokpick_batch *batch = &run->batch;
    tokpick_row row;
    TP_TRY(read_batch_row(run, r, &row));
    uint64_t position = (batch->positions ? batch->positions[first] : 0) + (r - first);
    tokpick_sampler *sampler = batch->samplers ? batch->samplers[first] : NULL;
    tp_batch_row job = {&row,
                        r,
                        sampler,
                        sampler ? tp_sampler_step(sampler) : tp_bare_step(params, position),
                        given_at(batch, r),
                        r + 1 < end ? &run->draft : NULL};
    TP_REQUIRE(job.given == TOKPICK_DRAW || (size_t)job.given < row.length,
               "a given token must be inside the row");
    return tp_run_batch_row(run->ws, &job, &run->outputs, goes_on);
}

static tokpick_status read_sequence_settings(const batch_run *run, size_t first, size_t end,
                                             tokpick_params *params) {
    const tokpick_batch *batch = &run->batch;
    if (batch->samplers)
        return tp_sampler_check_room(batch->samplers[first],
                                     run->outputs.accept || end > first + 1 ? end - first : 0);
    const void *given = (const char *)batch->params + first * batch->params_stride;
    TP_TRY(tp_read_bare_params(params, (const tokpick_params *)given));
    if (batch->seeds)
        params->seed = batch->seeds[first];
    else if (batch->params_stride == 0)
        params->seed = tokpick_stream_seed(params->seed, first);
    return TOKPICK_OK;
}

/* A later row sees the tokens before it, so a sampler always accepts them for the time being. */
static void run_sequence(batch_run *run, size_t first, size_t end) {
    tokpick_params params;
    tokpick_status status = read_sequence_settings(run, first, end, &params);
    tokpick_sampler *sampler = run->batch.samplers ? run->batch.samplers[first] : NULL;
    tp_progress after_first;
    size_t r = first, pushed = 0;
    for (bool goes_on = true;
         status == TOKPICK_OK && goes_on && r < end && given_at(&run->batch, r) != TOKPICK_SKIP;
         r += !status) {
        status = run_row(run, &params, first, r, end, &goes_on);
        if (status || !sampler || !(goes_on || run->outputs.accept))
            continue;
        if (pushed++ == 0)
            after_first = sampler->progress;
        tp_sampler_push(sampler, run->outputs.tokens[r]);
    }
    if (status != TOKPICK_OK)
        report_row(run, r, status);
    if (pushed > 0 && !run->outputs.accept) {
        tp_sampler_pop(sampler, pushed);
        sampler->progress = after_first;
    } else if (pushed > 0) {
        tp_sampler_forget(sampler);
    }
}

static tokpick_status run_batch(tokpick_workspace *ws, const tokpick_batch *batch, size_t begin,
                                size_t end, const tokpick_outputs *outputs) {
    batch_run run = {
        ws,         default_batch, default_outputs, tokpick_row_f32(NULL, 0), TOKPICK_DRAFT_INIT,
        TOKPICK_OK, NULL};
    TP_REQUIRE(tp_read_struct(&run.batch, batch, TP_OLDEST_BATCH),
               "batch is NULL or did not start from TOKPICK_BATCH_INIT");
    TP_REQUIRE(begin <= end && end <= run.batch.row_count,
               "begin and end must be a range of the rows");
    TP_REQUIRE(tp_read_struct(&run.outputs, outputs, TP_OLDEST_OUTPUTS),
               "outputs is NULL or did not start from TOKPICK_OUTPUTS_INIT");
    TP_REQUIRE(run.outputs.tokens, "tokens is NULL");

    tokpick_status of_all = check_batch(&run);
    while (begin < end && follows_previous(&run.batch, begin))
        begin++;
    for (size_t first = begin, r = begin; first < end; first = r) {
        do {
            tp_clear_outputs(&run.outputs, r);
            report_row(&run, r, of_all);
        } while (follows_previous(&run.batch, ++r));
        if (of_all == TOKPICK_OK && given_at(&run.batch, first) != TOKPICK_SKIP)
            run_sequence(&run, first, r);
    }
    return run.status ? tp_fail(run.status, run.cause) : of_all;
}

tokpick_status tokpick_step_batch(tokpick_workspace *ws, const tokpick_batch *batch, size_t begin,
                                  size_t end, const tokpick_outputs *outputs) {
    TP_GUARDED(ws, run_batch(ws, batch, begin, end, outputs));
}

tokpick_status tokpick_sample_batch(tokpick_workspace *ws, const tokpick_batch *batch, size_t begin,
                                    size_t end, int32_t *tokens, tokpick_status *statuses) {
    tokpick_outputs outputs = default_outputs;
    outputs.tokens = tokens;
    outputs.statuses = statuses;
    return tokpick_step_batch(ws, batch, begin, end, &outputs);
}

tokpick_status tokpick_batch_init(tokpick_batch *batch, size_t size) {
    return tp_init_struct(batch, size, &default_batch, TP_OLDEST_BATCH);
}

tokpick_status tokpick_outputs_init(tokpick_outputs *outputs, size_t size) {
    return tp_init_struct(outputs, size, &default_outputs, TP_OLDEST_OUTPUTS);
}
