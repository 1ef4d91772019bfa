/* A batch is its rows, each sampled as if alone. */
#include "sampler/params.h"
#include "sampler/scan.h"

static tokpick_status check_batch(const tokpick_batch *own, tokpick_row *first_row,
                                  const tokpick_workspace *ws) {
    TP_TRY(tp_read_row(first_row, own->first_row, ws));
    TP_REQUIRE(!own->samplers != !own->params, "a batch needs either samplers or params");
    TP_REQUIRE(!own->samplers || !own->positions, "a batch with samplers takes no positions");
    TP_REQUIRE(own->mask_stride % sizeof(uint32_t) == 0, "mask_stride must be a multiple of 4");
    size_t row_bytes = first_row->length * tp_dtype_size(first_row->dtype);
    TP_REQUIRE(own->logits_stride == 0 || own->logits_stride >= row_bytes,
               "logits_stride is in bytes, and must be 0 or at least a row");
    TP_REQUIRE(own->mask_stride == 0 ||
                   own->mask_stride / sizeof(uint32_t) >= first_row->mask_words,
               "mask_stride is in bytes, and must be 0 or at least a mask");
    TP_REQUIRE(
        !own->params || own->params_stride == 0 ||
            (own->params_stride >= own->params->size && own->params_stride % sizeof(size_t) == 0),
        "params_stride must be 0 or the bytes from one tokpick_params to the next");
    return TOKPICK_OK;
}

static tokpick_status sample_batch_row(tokpick_workspace *ws, const tokpick_batch *batch,
                                       tokpick_row row, size_t r, int32_t *token) {
    row.logits = (const char *)row.logits + r * batch->logits_stride;
    if (row.mask)
        row.mask += r * (batch->mask_stride / sizeof(uint32_t));
    if (batch->samplers)
        return tokpick_sampler_sample(batch->samplers[r], ws, &row, token);

    const void *given = (const char *)batch->params + r * batch->params_stride;
    tokpick_params params;
    TP_TRY(tp_read_params(&params, (const tokpick_params *)given));
    params.seed += batch->params_stride == 0 ? r : 0;
    return tokpick_sample(ws, &row, &params, batch->positions ? batch->positions[r] : 0, token);
}

tokpick_status tokpick_sample_batch(tokpick_workspace *ws, const tokpick_batch *batch, size_t begin,
                                    size_t end, int32_t *tokens, tokpick_status *statuses) {
    tokpick_batch own = TOKPICK_BATCH_INIT;
    TP_REQUIRE(tp_read_struct(&own, batch, TP_SIZE_THROUGH(tokpick_batch, positions)),
               "batch is NULL or did not start from TOKPICK_BATCH_INIT");
    TP_REQUIRE(begin <= end && end <= own.row_count, "begin and end must be a range of the rows");
    TP_REQUIRE(tokens, "tokens is NULL");

    tokpick_row first_row;
    tokpick_status of_all = check_batch(&own, &first_row, ws), first_failure = of_all;
    const char *first_cause = tokpick_last_error();
    for (size_t r = begin; r < end; r++) {
        tokens[r] = -1;
        tokpick_status status =
            of_all ? of_all : sample_batch_row(ws, &own, first_row, r, &tokens[r]);
        if (statuses)
            statuses[r] = status;
        if (status && !first_failure) {
            first_failure = status;
            first_cause = tokpick_last_error();
        }
    }
    return first_failure ? tp_fail(first_failure, first_cause) : TOKPICK_OK;
}
