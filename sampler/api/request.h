/* One row's request and its result. Every call that gives a token or its logprobs makes the one,
 * and reads the other. */
#ifndef TOKPICK_SAMPLER_API_REQUEST_H
#define TOKPICK_SAMPLER_API_REQUEST_H

#include "sampler/draw/draft.h"
#include "sampler/params.h"
#include "sampler/sequence/sampler.h"

/* ---- Where a row's parameters and noise come from ---- */

/* A sampler, or else bare parameters at a position. A draft's rows move it along. */
typedef struct tp_sequence {
    tokpick_sampler *sampler;
    tokpick_params params;
    uint64_t position;
    size_t advanced;   /* tokens since it was opened */
    tp_progress start; /* the sampler's, before them */
} tp_sequence;

/* Every step begins with one of these two, so they also prefetch the code that follows. */
TP_INLINE tokpick_status tp_open_sampler(tp_sequence *sequence, tokpick_sampler *sampler) {
    tp_prefetch_span(tp_sampler_code().top);
    TP_REQUIRE(sampler, "sampler is NULL");
    sequence->sampler = sampler;
    sequence->advanced = 0;
    sequence->start = sampler->progress;
    return TOKPICK_OK;
}

TP_INLINE tokpick_status tp_open_params(tp_sequence *sequence, const tokpick_params *params,
                                        uint64_t position) {
    tp_prefetch_span(tp_sampler_code().top);
    sequence->sampler = NULL;
    sequence->advanced = 0;
    sequence->position = position;
    return tp_read_bare_params(&sequence->params, params);
}

TP_INLINE tp_step tp_next_step(const tp_sequence *sequence) {
    return sequence->sampler
               ? tp_sampler_step(sequence->sampler)
               : tp_bare_step(&sequence->params, sequence->position + sequence->advanced);
}

/* ---- The request ---- */

/* The distribution that a report is of. */
typedef enum tp_reported {
    TP_NO_REPORT,
    TP_RAW_ROW,        /* behind its mask alone */
    TP_EDITED_ROW,     /* with no filter or grammar */
    TP_UNFILTERED_ROW, /* that, behind its grammar and at its temperature */
    TP_KEPT_SET        /* what the token is drawn from */
} tp_reported;

TP_INLINE bool tp_reports_whole_row(tp_reported of) {
    return of != TP_NO_REPORT && of != TP_KEPT_SET;
}

typedef struct tp_report {
    tp_reported of;
    bool as_logits, wants_score, wants_rank, wants_entropy;
    size_t top_n;
    int32_t *top_ids; /* either may be NULL */
    float *top_scores;
} tp_report;

typedef struct tp_request {
    const tokpick_row *row;
    int32_t given;              /* a token to take, or TOKPICK_DRAW */
    const tokpick_draft *draft; /* NULL if no token was drafted for this row */
    size_t draft_index;
    tp_report report;
} tp_request;

TP_INLINE tp_request tp_request_for_token(const tokpick_row *row) {
    tp_request request = {
        row, TOKPICK_DRAW, NULL, 0, {TP_NO_REPORT, false, false, false, false, 0, NULL, NULL}};
    return request;
}

typedef struct tp_result {
    int32_t token;
    bool goes_on;       /* it is the drafted token, and no end token */
    tp_sampled sampled; /* what a sampler would learn; its token is -1 if there is nothing */
    float score, entropy;
    int32_t rank;
    size_t top_count;
} tp_result;

/* Changes nothing but the result and the report's two arrays. */
TP_INTERNAL tokpick_status tp_serve(tokpick_workspace *ws, const tp_sequence *sequence,
                                    const tp_request *request, tp_result *result);

/* ---- Taking the result ---- */

/* Lets a sampler learn from the result's token, should that be accepted next. */
TP_INLINE void tp_remember(const tp_sequence *sequence, const tp_result *result) {
    if (sequence->sampler && result->sampled.token >= 0)
        sequence->sampler->progress.sampled = result->sampled;
}

/* Appends the result's token, for which the sampler has room. tp_end_advances must follow. */
TP_INTERNAL void tp_advance(tp_sequence *sequence, const tp_result *result);

/* Keeps those tokens, or leaves the sampler as it was opened. A draft's rows must see the tokens
 * before them in the sampler's own tables, and a step may not allocate a copy of those. */
TP_INTERNAL void tp_end_advances(const tp_sequence *sequence, bool keeps);

#endif
