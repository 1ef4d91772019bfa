/* From some hidden states to a bound on each of their logits, by one pass over the sketch.
 * basis.h splits a logit into its parts, and kernels/head.h says how the coded part is stored. */
#include "dispatch/guard.h"
#include "sampler/head/head.h"

#if defined(TOKPICK_HEAD)

/* Far more than all that underflow can take from a logit or its bound. */
#define TP_UNDERFLOW_MARGIN 0x1p-70

/* A batch is scanned before its steps say how many tokens decide them, and a row whose margins
 * prove too narrow is scanned again. So the margins suit the widest of this many recent steps, and
 * at first a usual top-k. */
#define TP_RECENT_STEPS 64
#define TP_USUAL_DECIDING 64

/* ---- The soft cap ---- */

static float cap_slack(const tokpick_head_params *params) {
    return (float)(params->soft_cap * (0x1p-12 + params->tolerance));
}

/* The cap rises with a slope of at most 1, so a token's range gets no wider but for the slack. The
 * ratio is Pade's approximant of tanh, which is off by under 2^-13 when cut off at 4.97. */
static void cap_bounds(float *bounds, const tokpick_head_params *params) {
    const float cap = (float)params->soft_cap, inverse = 1 / cap;
    const float slack = cap_slack(params);
    for (size_t i = 0; i < TP_BLOCK; i++) {
        float x = bounds[i] * inverse;
        uint32_t size = tp_bits_of(x) & ~TP_SIGN, most = tp_bits_of(4.97f);
        bounds[i] = tp_float_of(tp_bits_of(x) - (size > most && !tp_is_nan(x) ? size - most : 0));
    }
    for (size_t i = 0; i < TP_BLOCK; i++) {
        float x = bounds[i], y = x * x;
        float above = 135135 + y * (17325 + y * (378 + y));
        float below = 135135 + y * (62370 + y * (3150 + y * 28));
        bounds[i] = cap * x * above / below + slack;
    }
}

/* ---- The scan ---- */

double tp_margin_of(const tokpick_head *head, int32_t id, double widening) {
    const tp_sketch *sketch = head->sketch;
    const tp_margin margin = head->margins[id / TP_BLOCK];
    const float error = tp_float_of(*tp_scale_and_error(sketch, id) << 16); /* its low half */
    return widening * margin.per_error * error + margin.fixed + cap_slack(&sketch->params) +
           (sketch->raised_bias ? tp_bias_margin(sketch, sketch->raised_bias[id]) : 0);
}

/* The kernel adds a token's coded product, directions, cached columns, bias and margin to this
 * offset, which makes its bound. */
static void prepare_row(tp_scanned_row *row, const tokpick_head *head, size_t block) {
    const tp_column_cache *cache = &head->sketch->cache;
    const tp_coded_state *coded = &head->coded;
    const tp_block_limits limits = head->sketch->limits[block];
    double offset = coded->mean_logit, fixed = coded->rounding * limits.length;
    for (size_t c = 0; c < coded->taken.count; c++) {
        const size_t at = coded->taken.slots[c] * cache->block_count + block;
        const double factor = coded->taken.parts[c] * cache->units[at];
        row->columns[c] = cache->bytes + at * TP_BLOCK;
        row->factors[c] = (float)factor;
        offset -= 128 * factor;
        fixed += TP_COLUMN_ERROR * fabs(factor);
    }
    const tp_margin margin = {
        (float)(coded->coded_length + limits.coded_per_error * coded->clipped_length),
        (float)(fixed + TP_UNDERFLOW_MARGIN)};
    row->margin = head->margins[block] = margin;
    row->margin.per_error *= (float)head->widening;
    row->query = &coded->query;
    row->offset = (float)offset;
    row->column_count = coded->taken.count;
    row->bounds = head->logits + block * TP_BLOCK;
}

typedef struct scan_job {
    tokpick_head *const *heads;
    size_t count;
} scan_job;

/* The first few rows bring the block from memory, and the others find it in the cache. */
static void bound_in_block(const scan_job *job, size_t index) {
    const tp_sketch *sketch = job->heads[0]->sketch;
    const size_t columns = sketch->basis.columns;
    const tp_sketch_block block = {
        &sketch->headers[index], sketch->codes + index * tp_code_bytes(columns), columns,
        sketch->raised_bias ? sketch->raised_bias + index * TP_BLOCK : NULL};
    for (size_t next = 0; next < job->count;) {
        tp_scanned_row rows[TP_SCANNED_ROWS];
        size_t count = 0;
        for (; next < job->count && count < TP_SCANNED_ROWS; next++)
            if (job->heads[next]->covered > 0)
                prepare_row(&rows[count++], job->heads[next], index);
        if (count > 0)
            sketch->kernels->bound_block(&block, rows, count);
        for (size_t r = 0; sketch->params.soft_cap > 0 && r < count; r++)
            cap_bounds(rows[r].bounds, &sketch->params);
    }
}

static void bound_part(void *scan, size_t thread, size_t thread_count) {
    const scan_job *job = (const scan_job *)scan;
    const size_t blocks = job->heads[0]->sketch->block_count;
    tp_float_mode host_mode = tp_enter_default_mode();
    const size_t end = tp_part_start(blocks, thread + 1, thread_count);
    for (size_t block = tp_part_start(blocks, thread, thread_count); block < end; block++)
        bound_in_block(job, block);
    tp_leave_default_mode(host_mode);
}

/* Returns whether the thread is now a reader of the cache. */
static bool code_states(tokpick_head *const *heads, size_t count) {
    tp_sketch *sketch = heads[0]->sketch;
    const bool has_cache = tp_enter_cache(&sketch->cache);
    for (size_t r = 0; r < count; r++)
        tp_code_state(heads[r], has_cache);
    return has_cache;
}

static void scan_sketch(tokpick_head *const *heads, size_t count, size_t deciding) {
    tp_sketch *sketch = heads[0]->sketch;
    bool has_cache = code_states(heads, count);
    if (has_cache && tp_misses_enough(&sketch->cache)) {
        tp_leave_cache(&sketch->cache);
        tp_read_missed_columns(&sketch->cache, &sketch->basis, sketch->kernels, &sketch->params,
                               heads[0]->context, heads[0]->scratch);
        has_cache = code_states(heads, count);
    }
    for (size_t r = 0; r < count; r++) {
        tokpick_head *head = heads[r];
        head->covered = head->coded.is_usable ? deciding : 0;
        head->widening = tp_widening_for(deciding);
        if (head->covered > 0)
            tp_forget_logits(head);
    }
    scan_job job = {heads, count};
    tp_run_task(&sketch->params, heads[0]->context, bound_part, &job);
    if (has_cache)
        tp_leave_cache(&sketch->cache);
}

void tp_bound_rows(tokpick_head *const *heads, size_t count) {
    const size_t recent = tp_load(&heads[0]->sketch->deciding);
    if (tp_verdict_of(heads[0]->sketch) == TOKPICK_HEAD_SERVES)
        scan_sketch(heads, count, recent > 0 ? recent : TP_USUAL_DECIDING);
}

bool tp_bound_row(tokpick_head *head, size_t deciding) {
    tp_sketch *sketch = head->sketch;
    if (tp_verdict_of(sketch) != TOKPICK_HEAD_SERVES)
        return false;
    deciding = tp_min_size(deciding, sketch->params.vocab);
    if (deciding >= tp_load(&sketch->deciding) ||
        tp_add(&sketch->deciding_age, 1) >= TP_RECENT_STEPS) {
        tp_store(&sketch->deciding, deciding);
        tp_store(&sketch->deciding_age, 0);
    }
    if (head->covered < deciding)
        scan_sketch(&head, 1, deciding);
    return head->covered > 0;
}

#endif
