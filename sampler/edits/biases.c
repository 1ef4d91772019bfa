/* Logit biases. A token's finite ones are summed in the caller's order. */
#include <stdlib.h>

#include "sampler/edits/edits.h"

static void add_bias(double *sum, float *infinity, double value) {
    if (fabs(value) <= DBL_MAX)
        *sum += value;
    else if (*infinity >= 0)
        *infinity = (float)value;
}

/* ---- Prepared, for a sampler ---- */

static int compare_keys(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* `keys` is scratch. Each holds an id above its index, so ties keep the caller's order. */
static void sum_biases(tp_biases *biases, const tokpick_params *params, uint64_t *keys) {
    for (size_t i = 0; i < params->bias_count; i++)
        keys[i] = (uint64_t)params->bias_ids[i] << 32 | i;
    qsort(keys, params->bias_count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < params->bias_count; i++) {
        tp_bias fresh = {0, (int32_t)(keys[i] >> 32), 0};
        if (i == 0 || keys[i] >> 32 != keys[i - 1] >> 32)
            biases->tokens[biases->count++] = fresh;
        tp_bias *bias = &biases->tokens[biases->count - 1];
        add_bias(&bias->sum, &bias->infinity, params->bias_values[(uint32_t)keys[i]]);
    }
}

static void index_biases(tp_biases *biases, size_t block_count) {
    uint32_t next = 0;
    for (size_t block = 0; block < block_count; block++) {
        tp_raise raise = {0, block};
        biases->first_token[block] = next;
        for (; next < biases->count && (size_t)biases->tokens[next].id / TP_BLOCK == block;
             next++) {
            const tp_bias *bias = &biases->tokens[next];
            raise.amount = fmax(raise.amount, bias->infinity != 0 ? bias->infinity : bias->sum);
        }
        if (raise.amount > 0)
            biases->raises[biases->raise_count++] = raise;
    }
    biases->first_token[block_count] = next;
}

tokpick_status tp_prepare_biases(tp_biases *biases, const tokpick_params *params, size_t vocab) {
    memset(biases, 0, sizeof *biases);
    if (params->bias_count == 0)
        return TOKPICK_OK;
    size_t block_count = tp_block_count(vocab);
    biases->tokens = (tp_bias *)malloc(tp_min_size(params->bias_count, vocab) * sizeof(tp_bias));
    biases->raises = (tp_raise *)malloc(block_count * sizeof(tp_raise));
    biases->first_token = (uint32_t *)malloc((block_count + 1) * sizeof(uint32_t));
    TP_ALLOCATED(biases->tokens && biases->raises && biases->first_token, "the biases");
    uint64_t *keys = (uint64_t *)malloc(params->bias_count * sizeof *keys);
    TP_ALLOCATED(keys, "the biases");
    sum_biases(biases, params, keys);
    free(keys);
    index_biases(biases, block_count);
    return TOKPICK_OK;
}

void tp_free_biases(tp_biases *biases) {
    free(biases->tokens);
    free(biases->raises);
    free(biases->first_token);
}

const tp_bias *tp_find_bias(const tp_biases *biases, int32_t id) {
    if (biases->count == 0)
        return NULL;
    const uint32_t *first = &biases->first_token[id / TP_BLOCK];
    for (uint32_t i = first[0]; i < first[1]; i++)
        if (biases->tokens[i].id == id)
            return &biases->tokens[i];
    return NULL;
}

/* ---- For one step ---- */

/* The ids are in any order and may repeat, so the sums are made by id. Until a token is overlaid,
 * its place in the overlay holds its infinity. */
void tp_overlay_biases(tp_candidates *set, const tokpick_params *params) {
    const int32_t *ids = params->bias_ids;
    double *sums = set->ws->bias_sums;
    float *infinities = set->ws->overlay;
    for (size_t i = 0; i < params->bias_count; i++)
        sums[ids[i]] = infinities[ids[i]] = 0;
    for (size_t i = 0; i < params->bias_count; i++)
        add_bias(&sums[ids[i]], &infinities[ids[i]], params->bias_values[i]);
    for (size_t i = 0; i < params->bias_count; i++) {
        if (!tp_is_editable(set, ids[i]) || tp_is_overlaid(set, ids[i]))
            continue;
        tp_bias bias = {sums[ids[i]], ids[i], infinities[ids[i]]};
        tp_overlay(set, ids[i],
                   tp_edited_logit(NULL, tp_unedited_logit(set, ids[i]), &bias, NULL, 0));
    }
}
