#include "sampler/scan.h"

tokpick_status tp_read_row(tokpick_row *own, const tokpick_row *given,
                           const tokpick_workspace *ws) {
    TP_REQUIRE(ws, "ws is NULL");
    *own = tokpick_row_f32(NULL, 0);
    TP_REQUIRE(tp_read_struct(own, given, TP_SIZE_THROUGH(tokpick_row, mask_words)),
               "row is NULL or did not come from tokpick_row_f32 or its like");
    TP_REQUIRE((unsigned)own->dtype <= TOKPICK_BF16, "the row's dtype is not a tokpick_dtype");
    TP_REQUIRE(own->length > 0, "the row is empty");
    TP_REQUIRE(own->logits, "the row's logits are NULL");
    TP_REQUIRE(own->mask || own->mask_words == 0,
               "the row's mask is NULL, but mask_words is not 0");
    TP_REQUIRE((uintptr_t)own->mask % sizeof(uint32_t) == 0, "the row's mask is not aligned");
    TP_LIMIT(own->length <= ws->max_vocab, "the row is longer than the workspace's max_vocab");
    return TOKPICK_OK;
}

tokpick_status tp_scan_row(tp_candidates *set, tokpick_workspace *ws, const tokpick_row *row) {
    tokpick_row own;
    TP_TRY(tp_read_row(&own, row, ws));
    size_t length =
        own.mask && own.mask_words <= own.length / 32 ? 32 * own.mask_words : own.length;
    tp_source source = {own.logits, length, own.dtype, false, own.mask, NULL, NULL, NULL};
    set->ws = ws;
    set->kernels = ws->kernels;
    set->vocab = own.length;
    set->row = source;
    set->block_count = tp_block_count(length);
    set->may_hold_nan = set->kernels->scan_row(&set->row, ws->block_maxima);
    return TOKPICK_OK;
}

/* A NaN spoils the maxima around it, but is no error if an edit has banned its token. */
static tokpick_status rescan_for_nan(tp_candidates *set) {
    for (size_t block = 0; block < set->block_count; block++) {
        float logits[TP_BLOCK + TP_PADDING];
        set->ws->block_maxima[block] = set->kernels->read_block(&set->row, block, logits);
        TP_DEMAND(!tp_is_nan(set->ws->block_maxima[block]), TOKPICK_NAN_LOGIT, "a logit is NaN");
    }
    return TOKPICK_OK;
}

tokpick_status tp_find_top(tp_candidates *set) {
    if (set->may_hold_nan)
        TP_TRY(rescan_for_nan(set));
    tokpick_workspace *ws = set->ws;
    size_t block = set->kernels->find_argmax(ws->block_maxima, set->block_count);
    float top = ws->block_maxima[block], logits[TP_BLOCK + TP_PADDING];
    TP_DEMAND(top > -INFINITY, TOKPICK_NO_CANDIDATE, "every token is masked or banned");
    set->kernels->read_block(&set->row, block, logits);
    size_t id = block * TP_BLOCK + set->kernels->find_at_least(logits, TP_BLOCK, 0, top);

    tp_rank_range range = {{top, (int32_t)id}, tp_cutoff_at_logit(-FLT_MAX)};
    tp_list list = {ws->logits, ws->ids, 0};
    set->range = range;
    set->list = list;
    set->temperature = 1;
    set->lost_top = set->has_list = set->forced = false;
    return TOKPICK_OK;
}

tokpick_status tp_open_row(tp_candidates *set, tokpick_workspace *ws, const tokpick_row *row) {
    TP_TRY(tp_scan_row(set, ws, row));
    return tp_find_top(set);
}

void tp_keep_forced(tp_candidates *set) {
    if (set->range.first.logit != INFINITY)
        return;
    memset(set->list.logits, 0, tp_list_down_to(set, INFINITY) * sizeof(float));
    set->range.first.logit = 0;
    set->list_threshold = -FLT_MAX;
    set->forced = true;
}
