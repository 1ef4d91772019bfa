/* Beam search. A step ranks the continuations of all live beams. One that ends is finished if it is
 * among the first `width`, and the first `width` that do not end live on. */
#include "decode/beams.h"

#include "dispatch/guard.h"
#include "sampler/lazy/head.h"
#include "sampler/outputs.h"
#include "sampler/scan.h"

/* Far more than the rounding of a logprob that is above -ln 2^24, as a row's best is. */
#define TP_LOGPROB_SLACK 1e-4

/* The `length` tokens of the sequence that `last` ends. */
static void trace_sequence(const tokpick_beams *beams, beam_link last, size_t length,
                           int32_t *tokens) {
    for (size_t at = length; at-- > 0;) {
        tokens[at] = last.token;
        if (at > 0)
            last = beams->links[(at - 1) * beams->edits.params.width + (size_t)last.parent];
    }
}

/* ---- Ranking, which changes only scratch -------------------------------------------------- */

static beam_continuation continuation_of(const tokpick_beams *beams, size_t parent, size_t rank) {
    int32_t token = beams->row.tokens[rank];
    beam_continuation next = {
        beams->sums[parent] + beams->row.logprobs[rank], {(int32_t)parent, token}, true};
    if (beams->length + 1 < beams->edits.params.max_tokens)
        next.ends = tp_trie_find(&beams->edits.end_tokens, token) >= 0;
    return next;
}

/* Merges one beam's ranked tokens into the step's ranking, and drops what can no longer finish or
 * live on. Ties go to the earlier beam. Returns the sum that a later one must beat to join. */
static double merge_continuations(tokpick_beams *beams, size_t parent) {
    size_t token_count = beams->row.count;
    size_t width = beams->edits.params.width, old = 0, rank = 0, count = 0, open = 0;
    while (open < width && (old < beams->ranked_count || rank < token_count)) {
        bool from_row = old == beams->ranked_count ||
                        (rank < token_count &&
                         beams->sums[parent] + beams->row.logprobs[rank] > beams->ranked[old].sum);
        beam_continuation next =
            from_row ? continuation_of(beams, parent, rank++) : beams->ranked[old++];
        if (next.ends && count >= width)
            continue;
        open += !next.ends;
        beams->merged[count++] = next;
    }
    memcpy(beams->ranked, beams->merged, count * sizeof *beams->ranked);
    beams->ranked_count = count;
    return open == width ? beams->ranked[count - 1].sum : -INFINITY;
}

/* Fills beams->row, but may leave it empty if no token can beat `sum_to_beat`. */
static tokpick_status rank_next_tokens(tokpick_beams *beams, tokpick_workspace *ws,
                                       const tokpick_row *row, size_t beam, double sum_to_beat) {
    tp_beam_edits *edits = &beams->edits;
    tp_beam_row *best = &beams->row;
    TP_TRY(tp_check_row(row, ws));
    if (tp_beam_is_edited(edits, row, beams->length)) {
        if (beams->length > 0)
            trace_sequence(beams, beams->links[(beams->length - 1) * edits->params.width + beam],
                           beams->length, edits->output);
        tokpick_row plain = *row;
        if (tp_is_from_head(row)) { /* the total may count masked tokens too */
            tokpick_row unmasked = tokpick_row_of(row->dtype, row->logits, row->length);
            plain.logits = tp_exact_row(&unmasked).logits;
            plain.dtype = TOKPICK_F32;
        }
        return tp_rank_edited_row(edits, ws, &plain, beams->length, best);
    }

    tp_candidates set;
    best->count = 0;
    tokpick_status status = tp_open_row(&set, ws, row);
    if (status != TOKPICK_OK)
        return status == TOKPICK_NO_CANDIDATE ? TOKPICK_OK : status;
    tp_keep_forced(&set);
    /* The exact mass is most of the cost; a beam whose best token cannot be kept needs none. */
    double highest_logprob = TP_LOGPROB_SLACK - tp_log(tp_least_mass(&set));
    if (beams->sums[beam] + highest_logprob >= sum_to_beat)
        best->count = tp_write_top_logprobs(&set, best->capacity, best->tokens, best->logprobs);
    return TOKPICK_OK;
}

static tokpick_status rank_continuations(tokpick_beams *beams, tokpick_workspace *ws,
                                         const tokpick_row *rows, size_t row_stride) {
    beams->ranked_count = 0;
    double sum_to_beat = -INFINITY;
    for (size_t beam = 0; beam < beams->live; beam++) {
        TP_TRY(rank_next_tokens(beams, ws, tp_row_at(rows, row_stride, beam), beam, sum_to_beat));
        if (beams->row.count > 0)
            sum_to_beat = merge_continuations(beams, beam);
    }
    if (beams->ranked_count == 0)
        return tp_fail(TOKPICK_NO_CANDIDATE, "every token of every beam is masked or banned");
    return TOKPICK_OK;
}

/* ---- Advancing, which cannot fail --------------------------------------------------------- */

/* libm's pow differs between hosts. Multiplying for the exponent's whole part keeps the usual
 * penalties, 1 and 2, exact. */
static double beam_score(const tokpick_beams *beams, double sum, size_t length) {
    double penalty = beams->edits.params.length_penalty;
    int whole = (int)fabs(penalty);
    double power = 1 / tp_exp(tp_product(whole - fabs(penalty), tp_log((double)length)));
    for (int i = 0; i < whole; i++)
        power *= (double)length;
    return penalty < 0 ? tp_product(sum, power) : sum / power;
}

/* Keeps the best `width` results. Ties go to the one that finished first. */
static void finish_sequence(tokpick_beams *beams, const beam_continuation *last) {
    beam_result result = {beam_score(beams, last->sum, beams->length), last->link, beams->length};
    size_t width = beams->edits.params.width, rank = beams->finished;
    for (; rank > 0 && beams->results[rank - 1].score < result.score; rank--)
        if (rank < width)
            beams->results[rank] = beams->results[rank - 1];
    if (rank < width)
        beams->results[rank] = result;
    beams->finished = tp_min_size(beams->finished + 1, width);
}

static bool search_is_settled(const tokpick_beams *beams) {
    const tokpick_beam_params *params = &beams->edits.params;
    if (beams->finished < params->width)
        return false;
    if (params->early_stopping == TOKPICK_EARLY_STOPPING_ALWAYS)
        return true;
    /* Sums only fall, so a true bound takes the length that flatters the best of them most. */
    bool longest =
        params->early_stopping == TOKPICK_EARLY_STOPPING_NEVER && params->length_penalty > 0;
    double bound = beam_score(beams, beams->sums[0], longest ? params->max_tokens : beams->length);
    return bound <= beams->results[params->width - 1].score;
}

static const beam_link *advance_beams(tokpick_beams *beams) {
    beam_link *links = beams->links + beams->length++ * beams->edits.params.width;
    memset(links, 0, beams->edits.params.width * sizeof *links);
    beams->live = 0;
    for (size_t i = 0; i < beams->ranked_count; i++) {
        const beam_continuation *next = &beams->ranked[i];
        if (next->ends) {
            finish_sequence(beams, next);
        } else {
            beams->sums[beams->live] = next->sum;
            links[beams->live++] = next->link;
        }
    }
    if (beams->live > 0 && search_is_settled(beams))
        beams->live = 0;
    return links;
}

static tokpick_status step_beams(tokpick_beams *beams, tokpick_workspace *ws,
                                 const tokpick_row *rows, size_t row_stride, size_t row_count,
                                 int32_t *parents, int32_t *tokens, size_t *live) {
    TP_CLEAR(live, 0);
    TP_REQUIRE(beams, "beams is NULL");
    TP_REQUIRE(parents && tokens, "parents or tokens is NULL");
    TP_REQUIRE(beams->live > 0, "the search is over; reset it first");
    TP_REQUIRE(row_count == beams->live, "row_count must be the number of live beams, 1 at first");
    TP_TRY(tp_check_row_array(rows, row_stride, row_count));
    TP_TRY(rank_continuations(beams, ws, rows, row_stride));
    const beam_link *links = advance_beams(beams);
    for (size_t beam = 0; beam < beams->live; beam++) {
        parents[beam] = links[beam].parent;
        tokens[beam] = links[beam].token;
    }
    *live = beams->live;
    return TOKPICK_OK;
}

tokpick_status tokpick_beams_step(tokpick_beams *beams, tokpick_workspace *ws,
                                  const tokpick_row *rows, size_t row_stride, size_t row_count,
                                  int32_t *parents, int32_t *tokens, size_t *live) {
    TP_GUARDED(beams, step_beams(beams, ws, rows, row_stride, row_count, parents, tokens, live));
}

/* ---- Results ------------------------------------------------------------------------------ */

size_t tokpick_beams_finished(const tokpick_beams *beams) { return beams ? beams->finished : 0; }

static tokpick_status write_beam_result(const tokpick_beams *beams, size_t rank, int32_t *tokens,
                                        size_t *length, double *score) {
    TP_CLEAR(length, 0);
    TP_REQUIRE(beams, "beams is NULL");
    TP_REQUIRE(rank < beams->finished, "rank must be below tokpick_beams_finished");
    const beam_result *result = &beams->results[rank];
    if (tokens)
        trace_sequence(beams, result->link, result->length, tokens);
    *length = result->length;
    if (score)
        *score = result->score;
    return TOKPICK_OK;
}

tokpick_status tokpick_beams_result(const tokpick_beams *beams, size_t rank, int32_t *tokens,
                                    size_t *length, double *score) {
    return tp_note_failure(beams, write_beam_result(beams, rank, tokens, length, score));
}
