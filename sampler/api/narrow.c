/* float64 logits as a float32 row. float32 is finest near 0, so a row that it cannot hold is
 * shifted until its best tokens lie there, and their gaps survive. */
#include "dispatch/guard.h"
#include "sampler/params.h"
#include "sampler/scan.h"
#include "sampler/sequence/sampler.h"
#include "sampler/step.h"

/* float32 still tells logits this far from 0 apart by 2e-6. */
#define TP_NEAR_ZERO 16
/* A round gains 24 bits, and float32's whole range is 128. */
#define TP_MOST_SHIFTS 8

typedef struct wide_row {
    const double *logits;
    float *narrowed;
    tokpick_row *row;
    int32_t top; /* before any edit */
} wide_row;

/* Finite logits stay finite. */
static void shift_row(const wide_row *wide, double shift) {
    wide->row->shift = tp_clamp(shift, -DBL_MAX, DBL_MAX);
    for (size_t id = 0; id < wide->row->length; id++) {
        const double *logit = &wide->logits[id];
        double shifted = *logit - wide->row->shift;
        wide->narrowed[id] =
            (float)(tp_is_finite_double(logit) ? tp_clamp(shifted, -FLT_MAX, FLT_MAX) : shifted);
    }
}

/* False if float32 holds the row as it is. Otherwise this shifts it by its top logit, unless that
 * stands so far off that only the others' gaps would be lost. */
static bool shift_by_top(wide_row *wide) {
    double top = -DBL_MAX, second = -DBL_MAX;
    bool is_exact = true;
    for (size_t id = 0; id < wide->row->length; id++) {
        double logit = wide->logits[id];
        if (!tp_is_finite_double(&logit))
            continue;
        is_exact &= tp_narrowed(tp_clamp(logit, -FLT_MAX, FLT_MAX)) == logit;
        second = fmax(second, fmin(logit, top));
        wide->top = logit > top ? (int32_t)id : wide->top;
        top = fmax(top, logit);
    }
    shift_row(wide, !is_exact && top - second <= fabs(second) ? top : 0);
    return !is_exact;
}

/* A mask or an edit may remove the top token, and leave the best one far from 0. The step itself
 * will report whatever fails here. */
static void follow_best_token(const wide_row *wide, tokpick_workspace *ws, tp_step step) {
    const int32_t only_temperature = TOKPICK_STAGE_TEMPERATURE;
    tokpick_params greedy = *step.params;
    greedy.temperature = greedy.dynatemp_range = 0;
    greedy.stages = &only_temperature;
    greedy.stage_count = 1;
    step.params = &greedy;
    tp_candidates set;
    for (int round = 0; round < TP_MOST_SHIFTS; round++) {
        if (tp_run_step(&set, ws, wide->row, &step, NULL) != TOKPICK_OK || set.forced)
            return;
        tp_rank_key best = set.cut.first;
        bool is_unedited_top = best.id == wide->top && best.logit == wide->narrowed[best.id];
        if (fabsf(best.logit) <= TP_NEAR_ZERO || is_unedited_top)
            return;
        shift_row(wide, wide->logits[best.id] + ((double)best.logit - wide->narrowed[best.id]));
    }
}

static tokpick_status narrow_row(tokpick_workspace *ws, tokpick_row *row, const double *logits,
                                 const tokpick_params *given, tokpick_sampler *sampler,
                                 float *narrowed) {
    tokpick_params params = TOKPICK_PARAMS_INIT;
    if (given && !sampler)
        TP_TRY(tp_read_bare_params(&params, given));
    TP_REQUIRE_STRUCT(row, "tokpick_row_f32 or its like");
    TP_REQUIRE(logits && narrowed, "logits or narrowed is NULL");
    tokpick_row own = *row;
    own.dtype = TOKPICK_F32;
    own.logits = narrowed;
    TP_TRY(tp_check_row(&own, ws));
    *row = own;
    wide_row wide = {logits, narrowed, row, -1};
    if (shift_by_top(&wide))
        follow_best_token(&wide, ws, sampler ? tp_sampler_step(sampler) : tp_bare_step(&params, 0));
    return TOKPICK_OK;
}

tokpick_status tokpick_row_narrow(tokpick_workspace *ws, tokpick_row *row, const double *logits,
                                  const tokpick_params *params, tokpick_sampler *sampler,
                                  float *narrowed) {
    TP_GUARDED(ws, narrow_row(ws, row, logits, params, sampler, narrowed));
}
