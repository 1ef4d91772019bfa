/* A sampler as bytes. CONTRIBUTING.md gives the format; tests/sampler has a sample of each. */
#include <stdlib.h>

#include "dispatch/guard.h"
#include "sampler/codec.h"
#include "sampler/sequence/sampler.h"
#include "sampler/stages/stages.h"

#define TP_SAMPLER_FORMAT 2

/* Far more tokens than any sequence has, and far short of overflow. */
#define TP_MAX_FORGOTTEN ((uint64_t)1 << 62)

/* Otherwise the counts follow from the held tokens. */
static bool counts_forgotten(const tp_history *history) {
    return history->counting.window == TP_ALL_TOKENS && history->forgotten > 0;
}

/* Whether an empty list differs from none, and so a byte says which it is. */
static bool may_be_absent(const tokpick_param_info *info, uint32_t format) {
    return info->type == TOKPICK_PARAM_STAGES ||
           (info->offset == offsetof(tokpick_params, allowed_ids) && format >= 2);
}

/* ---- Writing ---- */

static void write_param(tp_writer *writer, tokpick_params *params, const tokpick_param_info *info) {
    if (tp_is_id_array(info)) {
        if (may_be_absent(info, TP_SAMPLER_FORMAT))
            tp_put(writer, *tp_param_ids(params, info) != NULL, 1);
        tp_put_ids(writer, *tp_param_ids(params, info), *tp_param_count(params, info));
    } else if (info->type == TOKPICK_PARAM_BIAS) {
        tp_put_ids(writer, params->bias_ids, params->bias_count);
        for (size_t i = 0; i < params->bias_count; i++)
            tp_put_double(writer, params->bias_values[i]);
    } else {
        uint64_t bits = (uint64_t)params->order;
        if (info->type != TOKPICK_PARAM_ORDER)
            memcpy(&bits, (char *)params + info->offset, sizeof bits);
        tp_put(writer, bits, 8);
    }
}

/* By id, so that equal samplers give equal bytes. */
static void write_counts(tp_writer *writer, const tp_history *history, size_t block) {
    if (history->first_seen[block] == 0)
        return;
    const tp_seen *by_id[TP_BLOCK] = {NULL};
    for (uint32_t n = history->first_seen[block]; n; n = history->seen[n - 1].next)
        by_id[history->seen[n - 1].id % TP_BLOCK] = &history->seen[n - 1];
    for (size_t i = 0; i < TP_BLOCK; i++) {
        if (!by_id[i])
            continue;
        tp_put(writer, (uint32_t)by_id[i]->id, 4);
        tp_put(writer, by_id[i]->in_prompt, 4);
        tp_put(writer, by_id[i]->in_output, 4);
    }
}

static void write_sampler(tp_writer *writer, const void *object) {
    const tokpick_sampler *sampler = (const tokpick_sampler *)object;
    const tp_history *history = &sampler->history;
    tokpick_params params = sampler->settings.params;
    size_t param_count = 0;
    while (tokpick_param_at(param_count))
        param_count++;
    tp_put(writer, param_count, 4);
    for (size_t i = 0; i < param_count; i++)
        write_param(writer, &params, tokpick_param_at(i));
    tp_put(writer, history->vocab, 4);
    tp_put(writer, sampler->capacity, 4);

    const tp_progress *progress = &sampler->progress;
    tp_put(writer, progress->position, 8);
    tp_put_double(writer, progress->drift);
    tp_put(writer, (uint32_t)progress->sampled.token, 4);
    tp_put_double(writer, progress->sampled.token >= 0 ? progress->sampled.drift : 0);

    tp_put(writer, sampler->steered, 1);
    tp_put(writer, history->forgotten, 8);
    tp_put(writer, history->prompt_length, 8);
    tp_put_ids(writer, history->tokens, history->held);
    for (size_t i = tp_first_held_output(history); sampler->steered && i < history->held; i++)
        tp_put_double(writer, sampler->drifts[i]);

    tp_put(writer, counts_forgotten(history) ? history->seen_count : 0, 4);
    for (size_t block = 0; counts_forgotten(history) && block < tp_block_count(history->vocab);
         block++)
        write_counts(writer, history, block);
}

static const tp_saved_kind saved_sampler = {'S', TP_SAMPLER_FORMAT, write_sampler};

tokpick_status tokpick_sampler_save(const tokpick_sampler *sampler, void *bytes, size_t capacity,
                                    size_t *length) {
    TP_GUARDED(sampler, tp_save(&saved_sampler, sampler, bytes, capacity, length));
}

/* ---- Reading ---- */

/* `pool` has room for all that is left to read, and stays aligned for doubles. */
static const int32_t *read_pooled_ids(tp_reader *reader, double **pool, size_t count) {
    int32_t *ids = (int32_t *)(void *)*pool;
    tp_get_ids(reader, ids, count);
    *pool += (count + 1) / 2;
    return ids;
}

static void read_param(tp_reader *reader, tokpick_params *params, const tokpick_param_info *info,
                       double **pool) {
    if (tp_is_id_array(info)) {
        bool is_given = may_be_absent(info, reader->format) && tp_get(reader, 1);
        size_t count = *tp_param_count(params, info) = tp_get_count(reader, 4);
        const int32_t *ids = read_pooled_ids(reader, pool, count);
        *tp_param_ids(params, info) = is_given || count > 0 ? ids : NULL;
    } else if (info->type == TOKPICK_PARAM_BIAS) {
        params->bias_count = tp_get_count(reader, 12);
        params->bias_ids = read_pooled_ids(reader, pool, params->bias_count);
        params->bias_values = *pool;
        for (size_t i = 0; i < params->bias_count; i++)
            *(*pool)++ = tp_get_double(reader);
    } else {
        uint64_t bits = tp_get(reader, 8);
        if (info->type != TOKPICK_PARAM_ORDER)
            memcpy((char *)params + info->offset, &bits, sizeof bits);
        else if (bits <= TOKPICK_ORDER_VLLM)
            params->order = (tokpick_order)bits;
        else
            reader->overrun = true;
    }
}

static tokpick_status read_empty_sampler(tp_reader *reader, double *pool, tokpick_sampler **out) {
    tokpick_params params = TOKPICK_PARAMS_INIT;
    size_t param_count = tp_get_count(reader, 4);
    TP_REQUIRE(param_count == 0 || tokpick_param_at(param_count - 1),
               "the bytes were saved by a newer release of tokpick");
    for (size_t i = 0; i < param_count; i++)
        read_param(reader, &params, tokpick_param_at(i), &pool);
    size_t vocab = (size_t)tp_get(reader, 4), capacity = (size_t)tp_get(reader, 4);
    TP_INTACT(!reader->overrun);
    tokpick_status status = tp_sampler_create(&params, vocab, capacity, out);
    TP_INTACT(status == TOKPICK_OK || status == TOKPICK_OUT_OF_MEMORY);
    return status;
}

static tokpick_status read_drift(tp_reader *reader, double *drift) {
    *drift = tp_get_double(reader);
    TP_INTACT(tp_is_number(drift) && fabs(*drift) <= TP_MAX_DRIFT);
    return TOKPICK_OK;
}

/* The saved counts replace those of the held tokens, which they must cover, or a rewind would take
 * one below 0. */
static tokpick_status read_counts(tp_reader *reader, tp_history *history) {
    size_t count = tp_get_count(reader, 12);
    if (!counts_forgotten(history)) {
        TP_INTACT(count == 0);
        return TOKPICK_OK;
    }
    for (size_t i = 0; i < count; i++) {
        size_t id = (size_t)tp_get(reader, 4);
        TP_INTACT(id < history->vocab);
        tp_seen *seen = tp_history_find(history, (int32_t)id, true);
        uint32_t in_prompt = (uint32_t)tp_get(reader, 4), in_output = (uint32_t)tp_get(reader, 4);
        TP_INTACT(in_prompt >= seen->in_prompt && in_output >= seen->in_output);
        TP_INTACT((in_prompt | in_output) != 0 && (history->counting.prompt || in_prompt == 0));
        seen->in_prompt = in_prompt;
        seen->in_output = in_output;
    }
    TP_INTACT(history->seen_count == count);
    return TOKPICK_OK;
}

/* Format 1 saved a count of tokens as the noise's position. Its sampler goes on as one that was
 * given the same text; where it had forgotten some, their number stands in for them. */
static uint64_t position_of_held_text(const tp_history *history) {
    uint64_t position = history->forgotten;
    for (size_t i = 0; i < history->held; i++)
        position = tp_position_after(position, history->tokens[i]);
    return position;
}

static tokpick_status read_state(tp_reader *reader, tokpick_sampler *sampler) {
    tp_progress *progress = &sampler->progress;
    progress->position = tp_get(reader, 8);
    TP_TRY(read_drift(reader, &progress->drift));
    progress->sampled.token = (int32_t)(uint32_t)tp_get(reader, 4);
    TP_TRY(read_drift(reader, &progress->sampled.drift));

    tp_history *history = &sampler->history;
    uint64_t steered = tp_get(reader, 1);
    TP_INTACT(steered <= 1 && steered >= sampler->steered && progress->sampled.token >= -1);
    sampler->steered = steered;
    history->forgotten = tp_get(reader, 8);
    history->prompt_length = tp_get(reader, 8);
    TP_TRY(tp_sampler_reserve(sampler, sampler));
    size_t held = tp_get_count(reader, 4);
    TP_INTACT(held <= sampler->capacity && history->forgotten <= TP_MAX_FORGOTTEN &&
              history->prompt_length <= history->forgotten + held);
    tp_get_ids(reader, history->tokens, history->held = held);
    for (size_t i = tp_first_held_output(history); steered && i < held; i++)
        TP_TRY(read_drift(reader, &sampler->drifts[i]));
    if (reader->format == 1)
        progress->position = position_of_held_text(history);
    tp_history_recount(history, history->counting);
    TP_TRY(read_counts(reader, history));
    return tp_close_saved(reader);
}

static tokpick_status restore_sampler(const void *bytes, size_t length, tokpick_sampler **out) {
    TP_CLEAR(out, NULL);
    tp_reader reader;
    TP_TRY(tp_open_saved(&reader, &saved_sampler, bytes, length));
    double *pool = (double *)malloc(length);
    TP_ALLOCATED(pool, "the sampler's parameters");
    tokpick_status status = read_empty_sampler(&reader, pool, out);
    free(pool);
    if (status == TOKPICK_OK && (status = read_state(&reader, *out)) != TOKPICK_OK) {
        tokpick_sampler_destroy(*out);
        *out = NULL;
    }
    return status;
}

tokpick_status tokpick_sampler_restore(const void *bytes, size_t length, tokpick_sampler **out) {
    TP_GUARDED(NULL, restore_sampler(bytes, length, out));
}
