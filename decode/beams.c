/* Beam search. A step ranks the continuations of all live beams. One that ends is finished if it is
 * among the first `width`, and the first `width` that do not end live on. */
#include <stdlib.h>

#include "sampler/outputs.h"
#include "sampler/scan.h"
#include "sampler/trie.h"

/* Keeps every score finite: (2^24 tokens)^32 is 2^768, and a sum is below 2^154. */
#define TP_MAX_LENGTH_PENALTY 32.0

/* Far more than the rounding of a logprob that is above -ln 2^24, as a row's best is. */
#define TP_LOGPROB_SLACK 1e-4

/* A sequence's last token, and the beam that it continues. */
typedef struct beam_link {
    int32_t parent, token;
} beam_link;

typedef struct beam_continuation {
    double sum; /* of logprobs */
    beam_link link;
    bool ends;
} beam_continuation;

typedef struct beam_result {
    double score;
    beam_link link;
    size_t length;
} beam_result;

struct tokpick_beams {
    tokpick_beam_params params; /* but for its end tokens */
    tp_trie end_tokens;

    size_t length, live, finished;
    double *sums;         /* of the live beams, best first */
    beam_link *links;     /* `width` for each step so far */
    beam_result *results; /* best first */

    /* A step's scratch. Of one row's tokens, `row_capacity` always include `width` that go on. */
    size_t row_capacity, ranked_count;
    int32_t *row_tokens;
    float *row_logprobs;
    beam_continuation *ranked, *merged; /* room for `width` that end and `width` that do not */
};

/* ---- Ranking, which changes only scratch -------------------------------------------------- */

static beam_continuation continuation_of(const tokpick_beams *beams, size_t parent, size_t rank) {
    int32_t token = beams->row_tokens[rank];
    beam_continuation next = {
        beams->sums[parent] + beams->row_logprobs[rank], {(int32_t)parent, token}, true};
    if (beams->length + 1 < beams->params.max_tokens)
        next.ends = tp_trie_find(&beams->end_tokens, token) >= 0;
    return next;
}

/* Merges one beam's ranked tokens into the step's ranking, and drops what can no longer finish or
 * live on. Ties go to the earlier beam. Returns the sum that a later one must beat to join. */
static double merge_continuations(tokpick_beams *beams, size_t parent, size_t token_count) {
    size_t width = beams->params.width, old = 0, rank = 0, count = 0, open = 0;
    while (open < width && (old < beams->ranked_count || rank < token_count)) {
        bool from_row = old == beams->ranked_count ||
                        (rank < token_count &&
                         beams->sums[parent] + beams->row_logprobs[rank] > beams->ranked[old].sum);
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

static tokpick_status rank_continuations(tokpick_beams *beams, tokpick_workspace *ws,
                                         const tokpick_row *rows, size_t row_stride) {
    beams->ranked_count = 0;
    double sum_to_beat = -INFINITY;
    for (size_t beam = 0; beam < beams->live; beam++) {
        tp_candidates set;
        tokpick_status status = tp_open_row(&set, ws, tp_row_at(rows, row_stride, beam));
        if (status == TOKPICK_NO_CANDIDATE)
            continue;
        TP_TRY(status);
        tp_keep_forced(&set);
        /* The exact mass is most of the cost; a beam whose best token cannot place needs none. */
        double highest_logprob = TP_LOGPROB_SLACK - tp_log(tp_least_mass(&set));
        if (beams->sums[beam] + highest_logprob < sum_to_beat)
            continue;
        size_t count = tp_write_top_logprobs(&set, 0, NULL, beams->row_capacity, beams->row_tokens,
                                             beams->row_logprobs);
        sum_to_beat = merge_continuations(beams, beam, count);
    }
    if (beams->ranked_count == 0)
        return tp_fail(TOKPICK_NO_CANDIDATE, "every token of every beam is masked or banned");
    return TOKPICK_OK;
}

/* ---- Advancing, which cannot fail --------------------------------------------------------- */

static double beam_score(const tokpick_beams *beams, double sum, size_t length) {
    return sum / pow((double)length, beams->params.length_penalty);
}

/* Keeps the best `width` results. Ties go to the one that finished first. */
static void finish_sequence(tokpick_beams *beams, const beam_continuation *last) {
    beam_result result = {beam_score(beams, last->sum, beams->length), last->link, beams->length};
    size_t width = beams->params.width, rank = beams->finished;
    for (; rank > 0 && beams->results[rank - 1].score < result.score; rank--)
        if (rank < width)
            beams->results[rank] = beams->results[rank - 1];
    if (rank < width)
        beams->results[rank] = result;
    beams->finished = tp_min_size(beams->finished + 1, width);
}

static bool search_is_settled(const tokpick_beams *beams) {
    const tokpick_beam_params *params = &beams->params;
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
    beam_link *links = beams->links + beams->length++ * beams->params.width;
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

tokpick_status tokpick_beams_step(tokpick_beams *beams, tokpick_workspace *ws,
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

/* ---- Results ------------------------------------------------------------------------------ */

size_t tokpick_beams_finished(const tokpick_beams *beams) { return beams ? beams->finished : 0; }

tokpick_status tokpick_beams_result(const tokpick_beams *beams, size_t rank, int32_t *tokens,
                                    size_t *length, double *score) {
    TP_CLEAR(length, 0);
    TP_REQUIRE(beams, "beams is NULL");
    TP_REQUIRE(rank < beams->finished, "rank must be below tokpick_beams_finished");
    const beam_result *result = &beams->results[rank];
    beam_link link = result->link;
    for (size_t at = result->length; tokens && at-- > 0;) {
        tokens[at] = link.token;
        if (at > 0)
            link = beams->links[(at - 1) * beams->params.width + (size_t)link.parent];
    }
    *length = result->length;
    if (score)
        *score = result->score;
    return TOKPICK_OK;
}

/* ---- Lifetime ----------------------------------------------------------------------------- */

static tokpick_status read_beam_params(tokpick_beam_params *own, const tokpick_beam_params *given) {
    TP_REQUIRE(tp_read_struct(own, given, TP_SIZE_THROUGH(tokpick_beam_params, end_token_count)),
               "params is NULL or did not start from TOKPICK_BEAM_PARAMS_INIT");
    TP_REQUIRE((unsigned)own->early_stopping <= TOKPICK_EARLY_STOPPING_NEVER,
               "early_stopping is not a tokpick_early_stopping");
    TP_REQUIRE(own->width > 0, "width must be 1 or more");
    TP_REQUIRE(own->max_tokens > 0, "max_tokens must be 1 or more");
    TP_REQUIRE(fabs(own->length_penalty) <= TP_MAX_LENGTH_PENALTY,
               "length_penalty must be from -32 to 32");
    TP_LIMIT(own->width <= TOKPICK_MAX_BEAMS, "width is past TOKPICK_MAX_BEAMS");
    TP_LIMIT(own->max_tokens <= TOKPICK_MAX_HISTORY / own->width,
             "max_tokens times width is past TOKPICK_MAX_HISTORY");
    return TOKPICK_OK;
}

static tokpick_status build_beams(tokpick_beams *beams, const tokpick_beam_params *params) {
    TP_TRY(tp_trie_of_end_tokens(&beams->end_tokens, params->end_tokens, params->end_token_count,
                                 TOKPICK_MAX_BEAMS));
    size_t width = params->width;
    beams->params = *params;
    beams->params.end_tokens = NULL;
    beams->row_capacity = width + params->end_token_count;
    beams->sums = (double *)malloc(width * sizeof(double));
    beams->links = (beam_link *)malloc(width * params->max_tokens * sizeof(beam_link));
    beams->results = (beam_result *)malloc(width * sizeof(beam_result));
    beams->row_tokens = (int32_t *)malloc(beams->row_capacity * sizeof(int32_t));
    beams->row_logprobs = (float *)malloc(beams->row_capacity * sizeof(float));
    beams->ranked = (beam_continuation *)malloc(2 * width * sizeof(beam_continuation));
    beams->merged = (beam_continuation *)malloc(2 * width * sizeof(beam_continuation));
    TP_ALLOCATED(beams->sums && beams->links && beams->results && beams->row_tokens &&
                     beams->row_logprobs && beams->ranked && beams->merged,
                 "the beams");
    tokpick_beams_reset(beams);
    return TOKPICK_OK;
}

tokpick_status tokpick_beams_create(const tokpick_beam_params *params, tokpick_beams **out) {
    TP_CLEAR(out, NULL);
    tokpick_beam_params own = TOKPICK_BEAM_PARAMS_INIT;
    TP_TRY(read_beam_params(&own, params));
    tokpick_beams *beams = (tokpick_beams *)calloc(1, sizeof *beams);
    TP_ALLOCATED(beams, "the beams");
    tokpick_status status = build_beams(beams, &own);
    if (status == TOKPICK_OK)
        *out = beams;
    else
        tokpick_beams_destroy(beams);
    return status;
}

void tokpick_beams_destroy(tokpick_beams *beams) {
    if (!beams)
        return;
    tp_trie_free(&beams->end_tokens);
    free(beams->sums);
    free(beams->links);
    free(beams->results);
    free(beams->row_tokens);
    free(beams->row_logprobs);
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
