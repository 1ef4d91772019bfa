/* The kernels, one at a time: no edits, and no other stage. */
#include "dispatch/guard.h"
#include "sampler/lazy/head.h"
#include "sampler/outputs.h"
#include "sampler/params.h"
#include "sampler/scan.h"
#include "sampler/step.h"

static tokpick_status filter_row(tp_candidates *set, tokpick_workspace *ws, const tokpick_row *row,
                                 double temperature, double top_p, double min_p) {
    tokpick_params given = TOKPICK_PARAMS_INIT, params;
    given.temperature = temperature;
    given.top_p = top_p;
    given.min_p = min_p;
    TP_TRY(tp_read_params(&params, &given));
    TP_TRY(tp_check_row(row, ws));
    tp_step step = tp_bare_step(&params, 0);
    return tp_run_step(set, ws, row, &step, NULL);
}

/* Opens a row for its best `k`. A head's goes through a step, which computes few of its logits. */
static tokpick_status open_best(tp_candidates *set, tokpick_workspace *ws, const tokpick_row *row,
                                size_t k) {
    TP_TRY(tp_check_row(row, ws));
    if (!tp_is_from_head(row))
        return tp_open_row(set, ws, row);
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = 1;
    params.top_k = (int64_t)tp_min_size(tp_max_size(k, 1), row->length);
    tp_step step = tp_bare_step(&params, 0);
    TP_TRY(tp_run_step(set, ws, row, &step, NULL));
    /* Beside a logit of +inf a step drops all others, but only once the whole row is exact. */
    return set->forced ? tp_find_top(set) : TOKPICK_OK;
}

static tokpick_status write_argmax(tokpick_workspace *ws, const tokpick_row *row, int32_t *token) {
    TP_CLEAR(token, -1);
    tp_candidates set;
    TP_TRY(open_best(&set, ws, row, 1));
    *token = set.cut.first.id;
    return TOKPICK_OK;
}

tokpick_status tokpick_argmax(tokpick_workspace *ws, const tokpick_row *row, int32_t *token) {
    TP_GUARDED(ws, write_argmax(ws, row, token));
}

static tokpick_status write_top_k(tokpick_workspace *ws, const tokpick_row *row, size_t k,
                                  int32_t *ids, float *logits, size_t *count) {
    TP_CLEAR(count, 0);
    tp_candidates set;
    TP_TRY(open_best(&set, ws, row, k));
    *count = tp_write_shortlist(&set, k, ids, logits, NULL);
    return TOKPICK_OK;
}

tokpick_status tokpick_top_k(tokpick_workspace *ws, const tokpick_row *row, size_t k, int32_t *ids,
                             float *logits, size_t *count) {
    TP_GUARDED(ws, write_top_k(ws, row, k, ids, logits, count));
}

static tokpick_status write_kept_ids(tokpick_workspace *ws, const tokpick_row *row,
                                     double temperature, double top_p, double min_p, int32_t *ids,
                                     size_t *count) {
    TP_CLEAR(count, 0);
    TP_REQUIRE(ids, "ids is NULL");
    tp_candidates set;
    TP_TRY(filter_row(&set, ws, row, temperature, top_p, min_p));
    *count = tp_list_all(&set);
    memcpy(ids, set.list.ids, *count * sizeof *ids);
    return TOKPICK_OK;
}

tokpick_status tokpick_top_p(tokpick_workspace *ws, const tokpick_row *row, double temperature,
                             double top_p, int32_t *ids, size_t *count) {
    TP_GUARDED(ws, write_kept_ids(ws, row, temperature, top_p, 0, ids, count));
}

tokpick_status tokpick_min_p(tokpick_workspace *ws, const tokpick_row *row, double temperature,
                             double min_p, int32_t *ids, size_t *count) {
    TP_GUARDED(ws, write_kept_ids(ws, row, temperature, 1, min_p, ids, count));
}

static tokpick_status write_logsumexp(tokpick_workspace *ws, const tokpick_row *row,
                                      double *result) {
    TP_REQUIRE(result, "result is NULL");
    tp_candidates set;
    TP_TRY(tp_open_row(&set, ws, row));
    float top = set.cut.first.logit;
    *result = top == INFINITY ? top : top + tp_log(tp_mass(&set));
    return TOKPICK_OK;
}

tokpick_status tokpick_logsumexp(tokpick_workspace *ws, const tokpick_row *row, double *result) {
    TP_GUARDED(ws, write_logsumexp(ws, row, result));
}

static tokpick_status any_softmax(tokpick_workspace *ws, const tokpick_row *row, double temperature,
                                  bool as_logs, bool precise, float *out) {
    TP_REQUIRE(out, as_logs ? "logprobs is NULL" : "probs is NULL");
    tp_candidates set;
    TP_TRY(filter_row(&set, ws, row, temperature, 1, 0));
    const tp_kernels *kernels = set.kernels;
    if (precise && !kernels->write_softmax_precise)
        return tp_fail(TOKPICK_NOT_BUILT, "the precise softmax needs a build with SLEEF");

    /* The dense kernels take neither a one-hot nor infinite logits. */
    if (set.forced || !tp_is_threshold_alone(&set) ||
        !(precise || tp_is_ordinary_temperature(set.cut.temperature))) {
        (as_logs ? tp_write_logprobs : tp_write_probabilities)(&set, out);
        return TOKPICK_OK;
    }
    if (precise)
        kernels->write_softmax_precise(&set.row, set.cut.first.logit, set.cut.temperature, as_logs,
                                       out);
    else
        (as_logs ? kernels->write_log_softmax : kernels->write_softmax)(&set.row,
                                                                        tp_weighting_of(&set), out);
    tp_fill(out, set.row.length, set.vocab, as_logs ? -INFINITY : 0);
    return TOKPICK_OK;
}

tokpick_status tokpick_softmax(tokpick_workspace *ws, const tokpick_row *row, double temperature,
                               float *probs) {
    TP_GUARDED(ws, any_softmax(ws, row, temperature, false, false, probs));
}

tokpick_status tokpick_log_softmax(tokpick_workspace *ws, const tokpick_row *row,
                                   double temperature, float *logprobs) {
    TP_GUARDED(ws, any_softmax(ws, row, temperature, true, false, logprobs));
}

tokpick_status tokpick_softmax_precise(tokpick_workspace *ws, const tokpick_row *row,
                                       double temperature, float *probs) {
    TP_GUARDED(ws, any_softmax(ws, row, temperature, false, true, probs));
}

tokpick_status tokpick_log_softmax_precise(tokpick_workspace *ws, const tokpick_row *row,
                                           double temperature, float *logprobs) {
    TP_GUARDED(ws, any_softmax(ws, row, temperature, true, true, logprobs));
}
