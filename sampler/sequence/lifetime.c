/* Making a sampler, copying it, and changing its parameters: all that allocates. */
#include <stdlib.h>

#include "dispatch/guard.h"
#include "sampler/params.h"
#include "sampler/sequence/sampler.h"

/* Returns an array of at least `bytes`, with the first `kept` of the old one. If there is no memory
 * it returns the old one, and clears *allocated. */
static void *grow_array(void *array, size_t *room, size_t bytes, size_t kept, bool *allocated) {
    if (bytes <= *room)
        return array;
    void *larger = malloc(bytes);
    if (!larger) {
        *allocated = false;
        return array;
    }
    if (kept > 0)
        memcpy(larger, array, kept);
    free(array);
    *room = bytes;
    return larger;
}

static tp_rooms rooms_for(const tokpick_sampler *like) {
    const tokpick_params *params = &like->settings.params;
    size_t vocab = like->history.vocab, capacity = like->capacity;
    /* An endless sampler's longest draft may lie past its capacity. No allocation is empty. */
    size_t most_held = capacity + (params->endless ? capacity / 2 : 0) + 1;
    tp_rooms rooms = {like->settings.bytes, most_held * sizeof(int32_t), 0, 0, 0, 0};
    uint64_t window = tp_counting_for(params).window;
    if (window > 0) {
        bool outlives_tokens = params->endless || like->history.forgotten > 0;
        uint64_t most = window < capacity || outlives_tokens ? window : capacity;
        /* A token enters the window before another leaves it. */
        rooms.seen = ((most < vocab ? (size_t)most : vocab) + 1) * sizeof(tp_seen);
        rooms.first_seen = tp_block_count(vocab) * sizeof(uint32_t);
    }
    if (params->dry_multiplier > 0 || params->no_repeat_ngram > 1)
        rooms.repeats = (tp_min_size(capacity, like->settings.lookback) + 1) * sizeof(tp_repeat);
    if (like->steered)
        rooms.drifts = most_held * sizeof(double);
    return rooms;
}

tokpick_status tp_sampler_reserve(tokpick_sampler *sampler, const tokpick_sampler *like) {
    tp_rooms need = rooms_for(like), *has = &sampler->rooms;
    tp_history *h = &sampler->history;
    size_t old_heads = has->first_seen,
           drift_count = sampler->steered && sampler->drifts ? h->held : 0;
    bool ok = true;
    h->tokens =
        (int32_t *)grow_array(h->tokens, &has->tokens, need.tokens, h->held * sizeof(int32_t), &ok);
    h->seen =
        (tp_seen *)grow_array(h->seen, &has->seen, need.seen, h->seen_count * sizeof(tp_seen), &ok);
    h->first_seen =
        (uint32_t *)grow_array(h->first_seen, &has->first_seen, need.first_seen, old_heads, &ok);
    if (has->first_seen > old_heads)
        memset((char *)h->first_seen + old_heads, 0, has->first_seen - old_heads);
    h->repeats = (tp_repeat *)grow_array(h->repeats, &has->repeats, need.repeats, 0, &ok);
    sampler->drifts = (double *)grow_array(sampler->drifts, &has->drifts, need.drifts,
                                           drift_count * sizeof(double), &ok);
    TP_ALLOCATED(ok, "the sampler's history");
    return TOKPICK_OK;
}

/* ---- Parameters ---- */

static tokpick_status adopt_settings(tokpick_sampler *sampler, const tp_settings *settings) {
    const tokpick_params *params = &settings->params;
    TP_REQUIRE(!params->endless || settings->lookback < sampler->capacity,
               "endless needs max_history above every window in use, a dry_window for DRY, and no "
               "no_repeat_ngram");
    int32_t steering = tp_steering_stage(params);
    tokpick_sampler like = *sampler;
    like.settings = *settings;
    like.steered |= steering >= 0;
    TP_TRY(tp_sampler_reserve(sampler, &like));

    /* Adaptive-p's drift is not in Mirostat's units, so it neither inherits one nor leaves one. */
    tp_history *history = &sampler->history;
    bool starts_anew = (steering == TOKPICK_STAGE_ADAPTIVE_P) !=
                       (tp_steering_stage(&sampler->settings.params) == TOKPICK_STAGE_ADAPTIVE_P);
    if (starts_anew || like.steered != sampler->steered) {
        sampler->progress.drift = sampler->progress.sampled.drift = 0;
        for (size_t i = tp_first_held_output(history); i < history->held; i++)
            sampler->drifts[i] = 0;
    }
    sampler->steered = like.steered;

    tp_counting counting = tp_counting_for(params);
    if (counting.window != history->counting.window || counting.prompt != history->counting.prompt)
        tp_history_recount(history, counting);
    free(sampler->settings.memory);
    sampler->settings = *settings;
    sampler->rooms.settings = settings->bytes;
    return TOKPICK_OK;
}

static tokpick_status set_params(tokpick_sampler *sampler, const tokpick_params *params) {
    tp_settings settings;
    TP_TRY(tp_settings_create(&settings, params, sampler->history.vocab));
    tokpick_status status = adopt_settings(sampler, &settings);
    if (status != TOKPICK_OK)
        free(settings.memory);
    return status;
}

static tokpick_status change_params(tokpick_sampler *sampler, const tokpick_params *params) {
    TP_REQUIRE(sampler, "sampler is NULL");
    TP_TRY(tp_check_params(params, sampler->history.vocab));
    return set_params(sampler, params);
}

tokpick_status tokpick_sampler_set_params(tokpick_sampler *sampler, const tokpick_params *params) {
    TP_GUARDED(sampler, change_params(sampler, params));
}

const tokpick_params *tokpick_sampler_params(const tokpick_sampler *sampler) {
    return sampler ? &sampler->settings.params : NULL;
}

/* ---- Copies ---- */

static void copy_items(void *to, const void *from, size_t first, size_t end, size_t size) {
    if (first < end)
        memcpy((char *)to + first * size, (const char *)from + first * size, (end - first) * size);
}

static void copy_history(tp_history *to, const tp_history *from) {
    tp_history_clear(to);
    tp_history copy = *from;
    copy.tokens = to->tokens;
    copy.seen = to->seen;
    copy.first_seen = to->first_seen;
    copy.repeats = to->repeats;
    copy_items(copy.tokens, from->tokens, 0, from->held, sizeof(int32_t));
    copy_items(copy.seen, from->seen, 0, from->seen_count, sizeof(tp_seen));
    if (from->seen_count > 0)
        copy_items(copy.first_seen, from->first_seen, 0, tp_block_count(from->vocab),
                   sizeof(uint32_t));
    *to = copy;
}

static tokpick_status copy_sampler(tokpick_sampler *to, const tokpick_sampler *from) {
    TP_REQUIRE(to && from, "sampler is NULL");
    if (to == from)
        return TOKPICK_OK;
    TP_TRY(tp_sampler_reserve(to, from));
    bool allocated = true;
    void *memory =
        grow_array(to->settings.memory, &to->rooms.settings, from->settings.bytes, 0, &allocated);
    TP_ALLOCATED(allocated, "the sampler's parameters");
    to->settings = tp_settings_copy(&from->settings, memory);
    to->capacity = from->capacity;
    to->progress = from->progress;
    to->steered = from->steered;
    copy_history(&to->history, &from->history);
    if (from->steered)
        copy_items(to->drifts, from->drifts, tp_first_held_output(&from->history),
                   from->history.held, sizeof(double));
    return TOKPICK_OK;
}

tokpick_status tokpick_sampler_copy(tokpick_sampler *to, const tokpick_sampler *from) {
    TP_GUARDED(to, copy_sampler(to, from));
}

/* ---- New samplers ---- */

tokpick_status tp_sampler_create(const tokpick_params *params, size_t vocab, size_t capacity,
                                 tokpick_sampler **out) {
    TP_CLEAR(out, NULL);
    TP_TRY(tp_check_vocab(vocab));
    TP_LIMIT(capacity <= TOKPICK_MAX_HISTORY, "max_history is past TOKPICK_MAX_HISTORY");
    tokpick_sampler *sampler = (tokpick_sampler *)calloc(1, sizeof *sampler);
    TP_ALLOCATED(sampler, "the sampler");
    sampler->history.vocab = vocab;
    sampler->capacity = capacity;
    sampler->progress.sampled.token = -1;
    TP_HAND_OVER(set_params(sampler, params), sampler, tokpick_sampler_destroy, out);
}

static tokpick_status create_checked(const tokpick_params *params, size_t vocab, size_t capacity,
                                     tokpick_sampler **out) {
    TP_CLEAR(out, NULL);
    TP_TRY(tp_check_params(params, vocab));
    return tp_sampler_create(params, vocab, capacity, out);
}

tokpick_status tokpick_sampler_create(const tokpick_params *params, size_t vocab,
                                      size_t max_history, tokpick_sampler **out) {
    TP_GUARDED(NULL, create_checked(params, vocab, max_history, out));
}

static tokpick_status clone_sampler(const tokpick_sampler *sampler, tokpick_sampler **out) {
    TP_CLEAR(out, NULL);
    tokpick_sampler *clone = (tokpick_sampler *)calloc(1, sizeof *clone);
    TP_ALLOCATED(clone, "the sampler");
    TP_HAND_OVER(copy_sampler(clone, sampler), clone, tokpick_sampler_destroy, out);
}

tokpick_status tokpick_sampler_clone(const tokpick_sampler *sampler, tokpick_sampler **out) {
    TP_GUARDED(sampler, clone_sampler(sampler, out));
}

void tokpick_sampler_destroy(tokpick_sampler *sampler) {
    if (!sampler)
        return;
    free(sampler->settings.memory);
    free(sampler->history.tokens);
    free(sampler->history.seen);
    free(sampler->history.first_seen);
    free(sampler->history.repeats);
    free(sampler->drifts);
    free(sampler);
}
