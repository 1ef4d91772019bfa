/* The edits act on logprobs, so they need the row's total before they can be made, and perhaps
 * another total after. One pass gives both: the few edited tokens are masked out, the kernels rank
 * and weigh the rest, and the few are then added in double. Subtracting banned tokens from the
 * whole total instead would leave only rounding, since a banned repeat often has most of it. */
#include "decode/beam_edits.h"

#include "decode/saving.h"
#include "sampler/edits/edits.h"
#include "sampler/outputs.h"
#include "sampler/params.h"
#include "sampler/scan.h"

/* One row's edited tokens, in edits->ids: the banned, then the penalised, then any end tokens that
 * are neither. Each has been cleared from `rest_mask`. */
typedef struct edited_tokens {
    tp_beam_edits *edits;
    size_t vocab, banned_end, penalised_end, count;
    uint32_t *rest_mask;
} edited_tokens;

/* A total of weights, as top + log_mass. The parts stay apart, since `top` may be huge or +inf. */
typedef struct log_total {
    double top, log_mass;
} log_total;

static bool is_masked(const tokpick_row *row) { return row->mask || row->grammar; }

static bool forbids_ending(const tokpick_beam_params *params, size_t length) {
    return (int64_t)length < params->min_tokens;
}

bool tp_beam_is_edited(const tp_beam_edits *edits, const tokpick_row *row, size_t length) {
    const tokpick_beam_params *params = &edits->params;
    return forbids_ending(params, length) || params->no_repeat_ngram > 0 ||
           params->repetition_penalty != 1 || params->bad_words_length > 0 ||
           (params->renormalize == TOKPICK_RENORMALIZE_NEVER && is_masked(row));
}

/* ---- Which tokens are edited -------------------------------------------------------------- */

/* Skips a token that is outside the row, masked, or already taken. */
static void take_from_rest(void *context, int32_t id) {
    edited_tokens *edited = (edited_tokens *)context;
    if ((size_t)id >= edited->vocab || !tp_bit(edited->rest_mask, (size_t)id))
        return;
    edited->rest_mask[id / 32] ^= 1u << id % 32;
    edited->edits->ids[edited->count++] = id;
}

static edited_tokens find_edited_tokens(tp_beam_edits *edits, tokpick_workspace *ws,
                                        const tokpick_row *row, size_t output_length) {
    const tokpick_beam_params *params = &edits->params;
    edited_tokens edited = {edits, row->length, 0, 0, 0, ws->allowed};
    size_t words = (row->length + 31) / 32, length = params->prompt_length + output_length;
    memset(edited.rest_mask, row->mask ? 0 : 0xff, words * sizeof(uint32_t));
    if (row->mask)
        memcpy(edited.rest_mask, row->mask, tp_min_size(words, row->mask_words) * sizeof(uint32_t));

    const int32_t *text = edits->output - params->prompt_length;
    tp_banner banner = {take_from_rest, &edited};
    tp_ban_repeated_ngrams(banner, text, length, params->no_repeat_ngram, edits->repeats);
    tp_ban_bad_words(banner, text, length, params->bad_words, params->bad_words_length);
    edited.banned_end = edited.count;
    for (size_t i = 0; params->repetition_penalty != 1 && i < length; i++)
        take_from_rest(&edited, text[i]);
    edited.penalised_end = edited.count;
    for (size_t i = 0; forbids_ending(params, output_length) && i < params->end_token_count; i++)
        take_from_rest(&edited, params->end_tokens[i]);
    return edited;
}

/* Writes their logits to edits->values: -inf for one that the grammar forbids, or a banned NaN. */
static tokpick_status read_edited_logits(const edited_tokens *edited, const tokpick_row *row) {
    tp_beam_edits *edits = edited->edits;
    memset(edits->legal, 1, edited->count);
    if (row->grammar && edited->count > 0)
        row->grammar(row->grammar_context, edits->ids, edited->count, edits->legal);
    for (size_t i = 0; i < edited->count; i++) {
        float logit = tp_flush(tp_raw_logit(row->logits, row->dtype, (size_t)edits->ids[i]));
        bool is_banned = i < edited->banned_end || i >= edited->penalised_end;
        bool counts = edits->legal[i] && !(is_banned && tp_is_nan(logit));
        TP_DEMAND(!counts || !tp_is_nan(logit), TOKPICK_NAN_LOGIT, "a logit is NaN");
        edits->values[i] = counts ? logit : -INFINITY;
    }
    return TOKPICK_OK;
}

/* ---- Totals ------------------------------------------------------------------------------- */

/* Logits of +inf share all the probability, and one of -inf has none even in an empty total. */
static double logprob_in(log_total total, double value) {
    return value == -INFINITY ? value
                              : (value == total.top ? 0 : value - total.top) - total.log_mass;
}

static log_total add_to_total(log_total total, const double *values, size_t count) {
    log_total sum = {total.top, 0};
    for (size_t i = 0; i < count; i++)
        sum.top = values[i] > sum.top ? values[i] : sum.top;
    double mass = tp_exp(logprob_in(sum, total.top)) / tp_exp(-total.log_mass);
    for (size_t i = 0; i < count; i++)
        mass += tp_exp(logprob_in(sum, values[i]));
    sum.log_mass = mass > 1 ? tp_log(mass) : 0;
    return sum;
}

/* Ranks a row with no edits, and gives its total. */
static tokpick_status rank_plain_row(tokpick_workspace *ws, const tokpick_row *row,
                                     tp_beam_row *best, log_total *total) {
    tp_candidates set;
    tokpick_status status = tp_open_row(&set, ws, row);
    total->top = -INFINITY;
    total->log_mass = 0;
    best->count = 0;
    if (status != TOKPICK_OK)
        return status == TOKPICK_NO_CANDIDATE ? TOKPICK_OK : status;
    total->top = set.cut.first.logit;
    tp_keep_forced(&set);
    best->count = tp_write_top_logprobs(&set, best->capacity, best->tokens, best->logprobs);
    total->log_mass = -best->logprobs[0];
    return TOKPICK_OK;
}

static tokpick_status total_unmasked(tokpick_workspace *ws, const tokpick_row *row,
                                     log_total *total) {
    tokpick_row unmasked = tokpick_row_of(row->dtype, row->logits, row->length);
    float logprob;
    tp_beam_row top = {1, 0, NULL, &logprob};
    return rank_plain_row(ws, &unmasked, &top, total);
}

/* ---- Ranking ------------------------------------------------------------------------------ */

static float finite_logprob(double logprob) { return tp_narrowed(tp_clamp(logprob, -FLT_MAX, 0)); }

static void insert_token(tp_beam_row *best, int32_t token, float logprob) {
    tp_rank_key key = {logprob, token};
    size_t at = best->count;
    for (; at > 0; at--) {
        tp_rank_key above = {best->logprobs[at - 1], best->tokens[at - 1]};
        if (!tp_ranks_above(key, above))
            break;
    }
    if (at == best->capacity)
        return;
    best->count = tp_min_size(best->count + 1, best->capacity);
    size_t below = best->count - 1 - at;
    memmove(best->tokens + at + 1, best->tokens + at, below * sizeof(int32_t));
    memmove(best->logprobs + at + 1, best->logprobs + at, below * sizeof(float));
    best->tokens[at] = token;
    best->logprobs[at] = logprob;
}

/* The minimum length yields if it would leave nothing of what a mask allows. */
static void ban_early_ends(const edited_tokens *edited, bool must_leave_one) {
    tp_beam_edits *edits = edited->edits;
    for (size_t i = 0; must_leave_one && i < edited->count; i++)
        must_leave_one =
            edits->values[i] == -INFINITY || tp_trie_find(&edits->end_tokens, edits->ids[i]) >= 0;
    for (size_t i = 0; !must_leave_one && i < edited->count; i++)
        if (tp_trie_find(&edits->end_tokens, edits->ids[i]) >= 0)
            edits->values[i] = -INFINITY;
}

/* Whether the logprobs are of the row without its mask. If they are normalised again after the
 * edits, only a penalty can tell. */
static bool counts_masked_tokens(const tokpick_beam_params *params, const tokpick_row *row) {
    return is_masked(row) &&
           (params->renormalize == TOKPICK_RENORMALIZE_NEVER ||
            (params->renormalize == TOKPICK_RENORMALIZE_ALWAYS && params->repetition_penalty != 1));
}

/* Ranks the tokens that no edit touches, and gives their total. */
static tokpick_status rank_rest(const edited_tokens *edited, tokpick_workspace *ws, tokpick_row row,
                                tp_beam_row *best, log_total *rest) {
    row.mask = edited->rest_mask;
    row.mask_words = (row.length + 31) / 32;
    return rank_plain_row(ws, &row, best, rest);
}

/* Turns the edited tokens' logits into logprobs of `whole`, banned or penalised. */
static void edit_logprobs(const edited_tokens *edited, log_total whole) {
    tp_beam_edits *edits = edited->edits;
    for (size_t i = 0; i < edited->count; i++) {
        double scale = i < edited->penalised_end ? edits->params.repetition_penalty : 1;
        double logprob = i < edited->banned_end ? -INFINITY : logprob_in(whole, edits->values[i]);
        edits->values[i] =
            logprob == -INFINITY ? logprob : tp_clamp(tp_product(logprob, scale), -FLT_MAX, 0);
    }
}

/* `best` holds logprobs among the rest alone. This makes them shares of `total`, and ranks the
 * edited tokens in among them. */
static void merge_edited(const edited_tokens *edited, log_total rest, log_total total,
                         tp_beam_row *best) {
    const tp_beam_edits *edits = edited->edits;
    best->count = rest.top == -INFINITY ? 0 : best->count;
    for (size_t i = 0; i < best->count; i++)
        best->logprobs[i] =
            finite_logprob(logprob_in(total, rest.top) + (best->logprobs[i] + rest.log_mass));
    for (size_t i = 0; i < edited->count; i++)
        if (edits->values[i] > -INFINITY)
            insert_token(best, edits->ids[i], finite_logprob(logprob_in(total, edits->values[i])));
}

tokpick_status tp_rank_edited_row(tp_beam_edits *edits, tokpick_workspace *ws,
                                  const tokpick_row *row, size_t length, tp_beam_row *best) {
    const tokpick_beam_params *params = &edits->params;

    /* Split the row into the few tokens that are edited and the rest. */
    edited_tokens edited = find_edited_tokens(edits, ws, row, length);
    log_total rest, whole;
    TP_TRY(rank_rest(&edited, ws, *row, best, &rest));
    TP_TRY(read_edited_logits(&edited, row));

    /* Make logprobs of both, and edit the few. */
    if (counts_masked_tokens(params, row))
        TP_TRY(total_unmasked(ws, row, &whole));
    else
        whole = add_to_total(rest, edits->values, edited.count);
    rest.top = logprob_in(whole, rest.top);
    edit_logprobs(&edited, whole);
    if (forbids_ending(params, length))
        ban_early_ends(&edited, is_masked(row) && rest.top == -INFINITY);

    /* Put them together again. */
    log_total total = {0, 0};
    if (params->renormalize == TOKPICK_RENORMALIZE_ALWAYS)
        total = add_to_total(rest, edits->values, edited.count);
    merge_edited(&edited, rest, total, best);
    return TOKPICK_OK;
}

/* ---- Lifetime ----------------------------------------------------------------------------- */

static tokpick_status check_beam_edits(tokpick_beam_params *params) {
    tokpick_params given = TOKPICK_PARAMS_INIT, checked;
    given.repetition_penalty = params->repetition_penalty;
    given.bad_words = params->bad_words;
    given.bad_words_length = params->bad_words_length;
    TP_TRY(tp_read_params(&checked, &given));
    params->repetition_penalty = checked.repetition_penalty;
    TP_REQUIRE((unsigned)params->renormalize <= TOKPICK_RENORMALIZE_ALWAYS,
               "renormalize is not a tokpick_renormalize");
    TP_REQUIRE(params->prompt || params->prompt_length == 0, "prompt is NULL");
    TP_LIMIT(params->prompt_length <= TOKPICK_MAX_HISTORY,
             "prompt_length is past TOKPICK_MAX_HISTORY");
    return TOKPICK_OK;
}

tokpick_status tp_beam_edits_build(tp_beam_edits *edits, const tokpick_beam_params *params) {
    tokpick_beam_params own = *params;
    TP_TRY(check_beam_edits(&own));
    TP_TRY(tp_trie_of_end_tokens(&edits->end_tokens, own.end_tokens, own.end_token_count,
                                 TOKPICK_MAX_BEAMS));
    int32_t *text = tp_copy_of_ids(own.prompt, own.prompt_length, own.max_tokens);
    own.prompt = text;
    own.end_tokens = tp_copy_of_ids(own.end_tokens, own.end_token_count, 0);
    own.bad_words = tp_copy_of_ids(own.bad_words, own.bad_words_length, 0);
    edits->params = own;

    bool reads_text = own.no_repeat_ngram > 0 || own.repetition_penalty != 1;
    size_t text_room = 1 + (reads_text ? own.prompt_length + own.max_tokens : 0);
    size_t most_edited = text_room + own.bad_words_length + own.end_token_count;
    edits->repeats = (tp_repeat *)malloc(text_room * sizeof(tp_repeat));
    edits->ids = (int32_t *)malloc(most_edited * sizeof(int32_t));
    edits->legal = (uint8_t *)malloc(most_edited);
    edits->values = (double *)malloc(most_edited * sizeof(double));
    TP_ALLOCATED(text && own.end_tokens && own.bad_words && edits->repeats && edits->ids &&
                     edits->legal && edits->values,
                 "the beams' edits");
    edits->output = text + own.prompt_length;
    return TOKPICK_OK;
}

void tp_beam_edits_free(tp_beam_edits *edits) {
    tp_trie_free(&edits->end_tokens);
    free((void *)edits->params.prompt);
    free((void *)edits->params.end_tokens);
    free((void *)edits->params.bad_words);
    free(edits->repeats);
    free(edits->ids);
    free(edits->legal);
    free(edits->values);
}
