/* Creating, saving and restoring a beam search. */
#include "decode/beams.h"
#include "decode/saving.h"
#include "dispatch/guard.h"

/* Keeps every score finite: (2^24 tokens)^32 is 2^768, and a sum is below 2^154. */
#define TP_MAX_LENGTH_PENALTY 32.0

/* ---- Lifetime ----------------------------------------------------------------------------- */

tokpick_status tokpick_beam_params_init(tokpick_beam_params *params, size_t size) {
    static const tokpick_beam_params defaults = TOKPICK_BEAM_PARAMS_INIT;
    return tp_init_struct(params, size, &defaults);
}

static tokpick_status check_beam_params(const tokpick_beam_params *params) {
    TP_REQUIRE_STRUCT(params, "TOKPICK_BEAM_PARAMS_INIT");
    TP_REQUIRE((unsigned)params->early_stopping <= TOKPICK_EARLY_STOPPING_NEVER,
               "early_stopping is not a tokpick_early_stopping");
    TP_REQUIRE(params->width > 0, "width must be 1 or more");
    TP_REQUIRE(params->max_tokens > 0, "max_tokens must be 1 or more");
    TP_REQUIRE(fabs(params->length_penalty) <= TP_MAX_LENGTH_PENALTY,
               "length_penalty must be from -32 to 32");
    TP_LIMIT(params->width <= TOKPICK_MAX_BEAMS, "width is past TOKPICK_MAX_BEAMS");
    TP_LIMIT(params->max_tokens <= TOKPICK_MAX_HISTORY / params->width,
             "max_tokens times width is past TOKPICK_MAX_HISTORY");
    return TOKPICK_OK;
}

static tokpick_status build_beams(tokpick_beams *beams, const tokpick_beam_params *params) {
    TP_TRY(tp_beam_edits_build(&beams->edits, params));
    size_t width = params->width;
    beams->row.capacity = width + params->end_token_count;
    beams->sums = (double *)malloc(width * sizeof(double));
    beams->links = (beam_link *)malloc(width * params->max_tokens * sizeof(beam_link));
    beams->results = (beam_result *)malloc(width * sizeof(beam_result));
    beams->row.tokens = (int32_t *)malloc(beams->row.capacity * sizeof(int32_t));
    beams->row.logprobs = (float *)malloc(beams->row.capacity * sizeof(float));
    beams->ranked = (beam_continuation *)malloc(2 * width * sizeof(beam_continuation));
    beams->merged = (beam_continuation *)malloc(2 * width * sizeof(beam_continuation));
    TP_ALLOCATED(beams->sums && beams->links && beams->results && beams->row.tokens &&
                     beams->row.logprobs && beams->ranked && beams->merged,
                 "the beams");
    tokpick_beams_reset(beams);
    return TOKPICK_OK;
}

static tokpick_status create_beams(const tokpick_beam_params *params, tokpick_beams **out) {
    TP_CLEAR(out, NULL);
    TP_TRY(check_beam_params(params));
    tokpick_beams *beams = (tokpick_beams *)calloc(1, sizeof *beams);
    TP_ALLOCATED(beams, "the beams");
    TP_HAND_OVER(build_beams(beams, params), beams, tokpick_beams_destroy, out);
}

static tokpick_status create_new_beams(const tokpick_beam_params *params, tokpick_beams **out) {
    TP_CLEAR(out, NULL);
    TP_TRY(check_beam_params(params));
    /* Only here, since a saved search may have such a setting. */
    TP_REQUIRE(params->min_tokens <= 0 || params->end_token_count > 0,
               "min_tokens needs end_tokens to ban");
    return create_beams(params, out);
}

tokpick_status tokpick_beams_create(const tokpick_beam_params *params, tokpick_beams **out) {
    TP_GUARDED(NULL, create_new_beams(params, out));
}

void tokpick_beams_destroy(tokpick_beams *beams) {
    if (!beams)
        return;
    tp_beam_edits_free(&beams->edits);
    free(beams->sums);
    free(beams->links);
    free(beams->results);
    free(beams->row.tokens);
    free(beams->row.logprobs);
    free(beams->ranked);
    free(beams->merged);
    free(beams);
}

void tokpick_beams_reset(tokpick_beams *beams) {
    if (!beams)
        return;
    beams->length = beams->finished = 0;
    beams->live = 1;
    beams->sums[0] = 0;
}

/* ---- Saving ------------------------------------------------------------------------------- */

static void put_beam_link(tp_writer *writer, beam_link link) {
    tp_put(writer, (uint32_t)link.parent, 4);
    tp_put(writer, (uint32_t)link.token, 4);
}

static void write_beams(tp_writer *writer, const void *object) {
    const tokpick_beams *beams = (const tokpick_beams *)object;
    const tokpick_beam_params *params = &beams->edits.params;
    tp_put(writer, params->early_stopping, 1);
    tp_put(writer, params->renormalize, 1);
    tp_put(writer, params->width, 4);
    tp_put(writer, params->max_tokens, 4);
    tp_put(writer, (uint64_t)params->min_tokens, 8);
    tp_put(writer, (uint64_t)params->no_repeat_ngram, 8);
    tp_put_double(writer, params->length_penalty);
    tp_put_double(writer, params->repetition_penalty);
    tp_put_ids(writer, params->end_tokens, params->end_token_count);
    tp_put_ids(writer, params->prompt, params->prompt_length);
    tp_put_ids(writer, params->bad_words, params->bad_words_length);

    tp_put(writer, beams->length, 4);
    tp_put(writer, beams->live, 4);
    tp_put(writer, beams->finished, 4);
    for (size_t i = 0; i < beams->length * params->width; i++)
        put_beam_link(writer, beams->links[i]);
    for (size_t beam = 0; beam < beams->live; beam++)
        tp_put_double(writer, beams->sums[beam]);
    for (size_t rank = 0; rank < beams->finished; rank++) {
        tp_put_double(writer, beams->results[rank].score);
        tp_put(writer, beams->results[rank].length, 4);
        put_beam_link(writer, beams->results[rank].link);
    }
}

static const tp_saved_kind saved_beams = {'B', 1, write_beams};

tokpick_status tokpick_beams_save(const tokpick_beams *beams, void *bytes, size_t capacity,
                                  size_t *length) {
    return tp_note_failure(beams, tp_save(&saved_beams, beams, bytes, capacity, length));
}

static tokpick_beam_params get_beam_params(tp_restorer *saved) {
    tp_reader *fields = &saved->fields;
    tokpick_beam_params params = TOKPICK_BEAM_PARAMS_INIT;
    params.early_stopping = (tokpick_early_stopping)tp_get(fields, 1);
    params.renormalize = (tokpick_renormalize)tp_get(fields, 1);
    params.width = (size_t)tp_get(fields, 4);
    params.max_tokens = (size_t)tp_get(fields, 4);
    params.min_tokens = (int64_t)tp_get(fields, 8);
    params.no_repeat_ngram = (int64_t)tp_get(fields, 8);
    params.length_penalty = tp_get_double(fields);
    params.repetition_penalty = tp_get_double(fields);
    params.end_tokens = tp_next_ids(saved, &params.end_token_count);
    params.prompt = tp_next_ids(saved, &params.prompt_length);
    params.bad_words = tp_next_ids(saved, &params.bad_words_length);
    return params;
}

static tokpick_status get_beam_link(tp_reader *fields, size_t width, beam_link *link) {
    uint64_t parent = tp_get(fields, 4), token = tp_get(fields, 4);
    TP_INTACT(!fields->overrun && parent < width && token < TOKPICK_MAX_VOCAB);
    link->parent = (int32_t)parent;
    link->token = (int32_t)token;
    return TOKPICK_OK;
}

static tokpick_status get_search(tp_reader *fields, tokpick_beams *beams) {
    size_t width = beams->edits.params.width, max_tokens = beams->edits.params.max_tokens;
    beams->length = (size_t)tp_get(fields, 4);
    beams->live = (size_t)tp_get(fields, 4);
    beams->finished = (size_t)tp_get(fields, 4);
    TP_INTACT(beams->live <= width && beams->finished <= width);
    TP_INTACT(beams->length <= max_tokens - (beams->live > 0));
    for (size_t i = 0; i < beams->length * width; i++)
        TP_TRY(get_beam_link(fields, width, &beams->links[i]));
    for (size_t beam = 0; beam < beams->live; beam++) {
        beams->sums[beam] = tp_get_double(fields);
        TP_INTACT(beams->sums[beam] < INFINITY);
    }
    for (size_t rank = 0; rank < beams->finished; rank++) {
        beam_result *result = &beams->results[rank];
        result->score = tp_get_double(fields);
        result->length = (size_t)tp_get(fields, 4);
        TP_INTACT(result->score < INFINITY && result->length > 0 &&
                  result->length <= beams->length);
        TP_TRY(get_beam_link(fields, width, &result->link));
    }
    return tp_close_saved(fields);
}

static tokpick_status restore_beams(const void *bytes, size_t length, tokpick_beams **out) {
    TP_CLEAR(out, NULL);
    tp_restorer saved;
    TP_TRY(tp_begin_restoring(&saved, &saved_beams, bytes, length));
    tokpick_beam_params params = get_beam_params(&saved);
    tokpick_beams *beams;
    tokpick_status status = tp_end_restoring(&saved, create_beams(&params, &beams));
    TP_HAND_OVER(status ? status : get_search(&saved.fields, beams), beams, tokpick_beams_destroy,
                 out);
}

tokpick_status tokpick_beams_restore(const void *bytes, size_t length, tokpick_beams **out) {
    TP_GUARDED(NULL, restore_beams(bytes, length, out));
}
