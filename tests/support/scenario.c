/* Inventing scenarios. Every random call is a statement of its own, so that all compilers make them
 * in one order. */
#include "scenario.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#define PICK(random, ...)                                                                          \
    ((const double[]){                                                                             \
        __VA_ARGS__})[rng_below(random, sizeof((double[]){__VA_ARGS__}) / sizeof(double))]

scenario scenario_of(tokpick_row row, const float *logits) {
    return (scenario){.row = row, .logits = logits, .params = TOKPICK_PARAMS_INIT};
}

static void turn_off(tokpick_params *params, int32_t stage) {
    tokpick_params off = TOKPICK_PARAMS_INIT;
    off.temperature = params->temperature > 0;
    const tokpick_param_info *info;
    for (size_t i = 0; (info = tokpick_param_at(i)); i++)
        if (info->stage == stage)
            memcpy((char *)params + info->offset, (char *)&off + info->offset, sizeof(double));
}

/* Some of the filters, shuffled, and perhaps Mirostat after them. The others are turned off. */
static void add_own_order(scenario *self, rng *random) {
    size_t count = 0, entry = 0;
    while (tokpick_param_at(entry)->type != TOKPICK_PARAM_STAGES)
        entry++;
    for (int32_t stage = 0; tokpick_param_at(entry)->names[stage]; stage++) {
        if (stage == TOKPICK_STAGE_MIROSTAT || stage == TOKPICK_STAGE_ADAPTIVE_P ||
            rng_one_in(random, 5)) {
            if (stage != TOKPICK_STAGE_MIROSTAT)
                turn_off(&self->params, stage);
            continue;
        }
        size_t at = rng_below(random, count + 1);
        self->stages[count++] = self->stages[at];
        self->stages[at] = stage;
    }
    self->stages[count] = TOKPICK_STAGE_MIROSTAT;
    self->params.stages = self->stages;
    self->params.stage_count = count + rng_below(random, 2);
    if (self->params.stage_count == count)
        turn_off(&self->params, TOKPICK_STAGE_MIROSTAT);
}

/* Adaptive-p replaces the logits that the reference ranks, so it has a test of its own. A number
 * that would need a history, or end tokens, is left as it was. */
static void vary_any_number(tokpick_params *params, rng *random) {
    const tokpick_params before = *params;
    size_t count = 0;
    while (tokpick_param_at(count))
        count++;
    const tokpick_param_info *info = tokpick_param_at(rng_below(random, count));
    double value = rng_uniform(random, fmax(info->lowest, -3), fmin(info->highest, 3));
    int64_t whole = (int64_t)value;
    if (info->type == TOKPICK_PARAM_DOUBLE && strcmp(info->name, "adaptive_target") != 0)
        memcpy((char *)params + info->offset, &value, sizeof value);
    if (info->type == TOKPICK_PARAM_INT64)
        memcpy((char *)params + info->offset, &whole, sizeof whole);
    if (params->repetition_penalty != 1 || params->presence_penalty != 0 ||
        params->frequency_penalty != 0 || params->dry_multiplier != 0 ||
        params->no_repeat_ngram > 0 || params->min_tokens > 0)
        *params = before;
}

void scenario_add_filters(scenario *self, rng *random) {
    tokpick_params *p = &self->params;
    p->seed = rng_next(random);
    p->order = rng_one_in(random, 2) ? TOKPICK_ORDER_DEFAULT : (tokpick_order)rng_below(random, 3);
    p->temperature = rng_uniform(random, 0.2, 2);
    if (rng_one_in(random, 6))
        p->temperature = PICK(random, 0, 1, 1e-300, 1e-38, 1e-9, 0.01, 100, 1e13, 1e38, 1e300);
    if (rng_one_in(random, 3))
        p->top_k = (int64_t)PICK(random, 1, 2, 5, 40, 300, 1000, (double)self->row.length / 2);
    if (rng_one_in(random, 2))
        p->top_p = PICK(random, 0, 1e-6, 0.1, 0.3, 0.5, 0.8, 0.9, 0.95, 0.99, 0.9999);
    if (rng_one_in(random, 3))
        p->min_p = PICK(random, 1e-30, 1e-4, 0.02, 0.05, 0.5, 1);
    if (rng_one_in(random, 8))
        p->min_keep = (int64_t)PICK(random, 1, 2, 7, 100, 1e18);
    if (rng_one_in(random, 10))
        p->top_n_sigma = PICK(random, 0.1, 1, 2.5, 1e300);
    if (rng_one_in(random, 10))
        p->typical_p = PICK(random, 0, 0.2, 0.5, 0.9, 0.999);
    if (rng_one_in(random, 10))
        p->epsilon_cutoff = PICK(random, 1e-6, 3e-4, 0.02, 1);
    if (rng_one_in(random, 10))
        p->eta_cutoff = PICK(random, 1e-6, 3e-4, 0.02, 1);
    if (rng_one_in(random, 8)) {
        p->xtc_probability = PICK(random, 0.5, 1);
        p->xtc_threshold = PICK(random, 0, 1e-3, 0.02, 0.1, 0.5, 0.6);
    }
    if (rng_one_in(random, 10)) {
        p->dynatemp_range = PICK(random, 0.1, 0.5, 3);
        p->dynatemp_exponent = PICK(random, 0, 0.5, 1, 2);
    }
    if (rng_one_in(random, 10))
        p->mirostat_tau = PICK(random, 0.1, 2, 5);
    if (rng_one_in(random, 4))
        vary_any_number(p, random);
    if (rng_one_in(random, 4))
        add_own_order(self, random);
}

/* A handful of ids, the best among them, so that edits meet each other and the top. */
typedef struct id_pool {
    int32_t ids[6];
    rng *random;
} id_pool;

static int32_t pool_id(id_pool *pool) { return pool->ids[rng_below(pool->random, 6)]; }

static size_t fill_sequences(id_pool *pool, int32_t *ids) {
    size_t length = 0;
    for (size_t left = 1 + rng_below(pool->random, 3); left > 0; left--) {
        for (size_t run = 1 + rng_below(pool->random, 3); run > 0; run--)
            ids[length++] = pool_id(pool);
        ids[length++] = -1;
    }
    return length - rng_below(pool->random, 2);
}

static void add_history(scenario *self, id_pool *pool) {
    rng *random = pool->random;
    self->history_length = rng_below(random, SCENARIO_MAX_IDS);
    self->prompt_length = rng_below(random, self->history_length + 1);
    size_t period = 1 + rng_below(random, 9);
    for (size_t i = 0; i < self->history_length; i++) {
        if (i >= period && !rng_one_in(random, 8))
            self->history[i] = self->history[i - period];
        else if (rng_one_in(random, 10))
            self->history[i] = (int32_t)PICK(random, -1, INT32_MIN, (double)self->row.length);
        else
            self->history[i] = pool_id(pool);
    }
}

void scenario_add_edits(scenario *self, rng *random) {
    tokpick_params *p = &self->params;
    id_pool pool = {{0}, random};
    for (size_t id = 0; id < self->row.length; id++)
        if (self->logits[id] > self->logits[pool.ids[0]] || isnan(self->logits[id]))
            pool.ids[0] = (int32_t)id;
    for (size_t i = 1; i < 6; i++)
        pool.ids[i] = (int32_t)rng_below(random, self->row.length);
    add_history(self, &pool);

    p->bias_ids = self->bias_ids;
    p->bias_values = self->bias_values;
    p->bias_count = rng_one_in(random, 2) ? rng_below(random, 6) : 0;
    for (size_t i = 0; i < p->bias_count; i++) {
        self->bias_ids[i] = pool_id(&pool);
        self->bias_values[i] = rng_one_in(random, 3)
                                   ? PICK(random, -INFINITY, -INFINITY, INFINITY, 1e308, -1e308)
                                   : rng_uniform(random, -9, 9);
    }
    p->repetition_penalty = PICK(random, 1, 1, 1.3, 2, 0.5, 1e-300);
    p->presence_penalty = PICK(random, 0, 0, 0.7, -3);
    p->frequency_penalty = PICK(random, 0, 0, 0, 0.25, -0.5, 1e308);
    p->penalty_window = (int64_t)PICK(random, 0, -1, 1, 5, 30);
    if (rng_one_in(random, 3)) {
        p->dry_multiplier = PICK(random, 0.01, 0.8);
        p->dry_base = PICK(random, 1, 1.1, 1.75, 1e6);
        p->dry_allowed_length = (int64_t)PICK(random, 1, 2, 5);
        p->dry_window = (int64_t)PICK(random, 0, 0, 4, 20);
        p->dry_breakers = self->breakers;
        p->dry_breakers_length = rng_one_in(random, 2) ? fill_sequences(&pool, self->breakers) : 0;
    }
    if (rng_one_in(random, 4)) {
        p->min_tokens =
            (int64_t)(self->history_length - self->prompt_length + rng_below(random, 2));
        self->end_tokens[0] = pool_id(&pool);
        self->end_tokens[1] = (int32_t)self->row.length;
        p->end_tokens = self->end_tokens;
        p->end_token_count = 2;
    }
    if (rng_one_in(random, 4))
        p->no_repeat_ngram = 1 + (int64_t)rng_below(random, 4);
    p->bad_words = self->bad_words;
    p->bad_words_length = rng_one_in(random, 4) ? fill_sequences(&pool, self->bad_words) : 0;
    p->allowed_ids = rng_one_in(random, 8) ? self->allowed_ids : NULL;
    p->allowed_count = p->allowed_ids ? rng_below(random, SCENARIO_MAX_IDS) : 0;
    for (size_t i = 0; i < p->allowed_count; i++)
        self->allowed_ids[i] =
            i < 3 ? pool_id(&pool) : (int32_t)rng_below(random, self->row.length + 2);
}

void scenario_fill_row(rng *random, float *logits, size_t length) {
    shape_fill((row_shape)rng_below(random, SHAPE_COUNT), random, logits, length);
    if (rng_one_in(random, 6)) {
        double scale = PICK(random, 1e-39, 3e-38, 1e-9, 30, 1e13, 1e37);
        for (size_t id = 0; id < length; id++)
            logits[id] = (float)(logits[id] * scale);
    }
    for (size_t left = rng_one_in(random, 4) ? 1 + rng_below(random, 3) : 0; left > 0; left--) {
        size_t id = rng_one_in(random, 3) ? length - 1 : rng_below(random, length);
        logits[id] = (float)PICK(random, -INFINITY, INFINITY, NAN, -NAN, FLT_MAX, -FLT_MAX, 0, -0.0,
                                 -65504, 1e-40, -1e-40, FLT_MIN, -FLT_MIN);
    }
}

void scenario_fill_mask(rng *random, uint32_t *mask, size_t words) {
    size_t kind = rng_below(random, 4);
    for (size_t w = 0; w < words; w++) {
        uint32_t bits = (uint32_t)rng_next(random);
        mask[w] = kind == 0   ? bits
                  : kind == 1 ? ~(1u << bits % 32)
                  : bits % 8  ? 0
                              : 1u << (bits >> 27);
        if (kind == 3 && w / 4 % 2)
            mask[w] = ~0u;
    }
}

logits_table real_rows_of(const embedded_file *file) {
    logits_table table;
    logits_error error;
    if (!logits_parse(file->bytes, file->size, LOGITS_LABELS_UNSAID, &table, &error))
        abort();
    return table;
}

tokpick_sampler *scenario_sampler(const scenario *self) {
    tokpick_sampler *sampler;
    bool failed =
        tokpick_sampler_create(&self->params, self->row.length, SCENARIO_MAX_IDS, &sampler) ||
        tokpick_sampler_prompt(sampler, self->history, self->prompt_length);
    for (size_t i = self->prompt_length; i < self->history_length && !failed; i++)
        failed = tokpick_sampler_accept(sampler, self->history[i]);
    if (failed)
        abort();
    return sampler;
}
