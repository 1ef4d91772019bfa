#include "sampler/scan.h"

#include "sampler/lazy/grammar.h"
#include "sampler/lazy/head.h"

/* After this many of the best bounds prove loose, one pass over the rest is the safer cost. */
#define TP_MAX_LOOSE_TOPS 4

tokpick_status tokpick_row_init(tokpick_row *row, size_t size, tokpick_dtype dtype,
                                const void *logits, size_t length) {
    tokpick_row whole = tokpick_row_of(dtype, logits, length);
    return tp_init_struct(row, size, &whole);
}

TP_HOT tokpick_status tp_check_row(const tokpick_row *row, const tokpick_workspace *ws) {
    TP_REQUIRE(ws, "ws is NULL");
    TP_REQUIRE_STRUCT(row, "tokpick_row_f32 or its like");
    TP_REQUIRE((unsigned)row->dtype <= TOKPICK_BF16 || tp_is_from_head(row),
               "the row's dtype is not a tokpick_dtype");
    TP_DEMAND(TP_BUILDS_16_BIT || row->dtype == TOKPICK_F32 || tp_is_from_head(row),
              TOKPICK_NOT_BUILT, "TOKPICK_NO_16_BIT left 16-bit rows out of this build");
    TP_REQUIRE(row->length > 0, "the row is empty");
    TP_REQUIRE(row->logits, "the row's logits are NULL");
    TP_REQUIRE(row->mask || row->mask_words == 0,
               "the row's mask is NULL, but mask_words is not 0");
    TP_REQUIRE((uintptr_t)row->mask % sizeof(uint32_t) == 0, "the row's mask is not aligned");
    TP_REQUIRE(tp_is_finite_double(&row->shift), "the row's shift must be finite");
    TP_LIMIT(row->length <= ws->max_vocab, "the row is longer than the workspace's max_vocab");
    return tp_is_from_head(row) ? tp_check_head_row(row) : TOKPICK_OK;
}

void tp_allow_only(tokpick_row *row, tokpick_workspace *ws, const int32_t *ids, size_t count) {
    size_t length = tp_unmasked_length(row), words = (length + 31) / 32;
    memset(ws->allowed, 0, words * sizeof(uint32_t));
    for (size_t i = 0; i < count; i++)
        if ((size_t)ids[i] < length && (!row->mask || tp_bit(row->mask, (size_t)ids[i])))
            tp_set_bit(ws->allowed, (size_t)ids[i]);
    row->mask = ws->allowed;
    row->mask_words = words;
}

TP_HOT void tp_scan_row(tp_candidates *set, tokpick_workspace *ws, const tokpick_row *row) {
    size_t length = tp_unmasked_length(row);
    const tokpick_row plain = tp_is_from_head(row) ? tp_exact_row(row) : *row;
    tp_source source = {plain.logits, length, plain.dtype, false, row->mask, NULL, NULL, NULL};
    set->bounds = NULL;
    set->ws = ws;
    set->kernels = ws->kernels;
    set->vocab = row->length;
    set->row = source;
    set->shift = row->shift;
    set->block_count = tp_block_count(length);
    bool may_hold_nan = set->kernels->scan_row(&set->row, ws->block_maxima);
    set->maxima = may_hold_nan ? TP_MAXIMA_UNCHECKED : TP_MAXIMA_EXACT;
}

/* A NaN spoils the maxima around it, but is no error if an edit has banned its token. */
static TP_NOINLINE tokpick_status rescan_for_nan(tp_candidates *set) {
    for (size_t block = 0; block < set->block_count; block++) {
        float logits[TP_BLOCK + TP_PADDING];
        set->ws->block_maxima[block] = set->kernels->read_block(&set->row, block, logits);
        TP_DEMAND(!tp_is_nan(set->ws->block_maxima[block]), TOKPICK_NAN_LOGIT, "a logit is NaN");
    }
    set->maxima = TP_MAXIMA_EXACT;
    return TOKPICK_OK;
}

/* Reads every block whose bound reaches the best logit found so far. */
static TP_NOINLINE void tighten_best_maxima(tp_candidates *set, float best) {
    float *maxima = set->ws->block_maxima, logits[TP_BLOCK + TP_PADDING];
    size_t count = set->block_count;
    for (size_t b = 0; (b = set->kernels->find_at_least(maxima, count, b, best)) < count; b++) {
        maxima[b] = set->kernels->read_block(&set->row, b, logits);
        best = tp_max_float(best, maxima[b]);
    }
}

/* The first block that holds the top logit, which is read into `logits`. */
static size_t find_top_block(tp_candidates *set, float *logits) {
    float *maxima = set->ws->block_maxima, best = -FLT_MAX;
    for (int loose = 1;; loose++) {
        size_t block = set->kernels->find_argmax(maxima, set->block_count);
        float bound = maxima[block];
        if (bound == -INFINITY ||
            (maxima[block] = set->kernels->read_block(&set->row, block, logits)) == bound)
            return block;
        TP_ASSERT(maxima[block] < bound && loose <= TP_MAX_LOOSE_TOPS);
        best = tp_max_float(best, maxima[block]);
        if (loose == TP_MAX_LOOSE_TOPS)
            tighten_best_maxima(set, best);
    }
}

TP_HOT tokpick_status tp_find_top(tp_candidates *set) {
    if (set->maxima == TP_MAXIMA_UNCHECKED)
        TP_TRY(rescan_for_nan(set));
    tokpick_workspace *ws = set->ws;
    float logits[TP_BLOCK + TP_PADDING];
    size_t block = find_top_block(set, logits);
    float top = ws->block_maxima[block];
    TP_DEMAND(top > -INFINITY, TOKPICK_NO_CANDIDATE, "every token is masked or banned");
    size_t id = block * TP_BLOCK + set->kernels->find_at_least(logits, TP_BLOCK, 0, top);

    tp_rank_key first = {top, (int32_t)id};
    tp_list list = {ws->logits, ws->ids, 0};
    tp_restore_cut(set, tp_cut_from(first));
    set->list = list;
    set->forced = false;
    set->unadapted_mass = 0;
    return TOKPICK_OK;
}

tokpick_status tp_open_row(tp_candidates *set, tokpick_workspace *ws, const tokpick_row *row) {
    TP_TRY(tp_check_row(row, ws));
    const tokpick_row own = tp_behind_full_mask(ws, *row);
    tp_scan_row(set, ws, &own);
    return tp_find_top(set);
}

TP_HOT_DRAW void tp_keep_forced(tp_candidates *set) {
    if (set->cut.first.logit != INFINITY)
        return;
    memset(set->list.logits, 0, tp_list_down_to(set, INFINITY) * sizeof(float));
    tp_rank_key top = {0, set->cut.first.id};
    tp_replace_logits(set, top);
    set->forced = true;
}
