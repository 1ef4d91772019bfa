/* tokpick's calls across steps. Where one takes several rows they are all the row in hand, so that
 * they are in cache like every other task's, and the time is that of one row. */
#include <stdlib.h>
#include <string.h>

#include "bench.h"

enum { WIDTH = 4, LABELS = 100 };

typedef struct decoder {
    tokpick_stopper *stopper;
    tokpick_choice *choice;
    tokpick_beams *beams;
    tokpick_sampler *sampler;
    size_t live;
    int32_t drafted[WIDTH];
} decoder;

static bool supports(const task *what) { return what->call >= CALL_STOP && what->call < CALL_STEP; }

/* A task with a history has it as the prompt, and all four edits. */
static tokpick_beams *create_beams(const job *work) {
    static const int32_t end_token = 0, bad_words[] = {1, -1, 2, 3};
    tokpick_beam_params search = TOKPICK_BEAM_PARAMS_INIT;
    search.width = WIDTH;
    int32_t *prompt = task_tokens(work->what, work->rows->length, &search.prompt_length);
    if (search.prompt_length > 0) {
        search.prompt = prompt;
        search.end_tokens = &end_token;
        search.end_token_count = 1;
        search.min_tokens = 10;
        search.no_repeat_ngram = 3;
        search.repetition_penalty = 1.2;
        search.bad_words = bad_words;
        search.bad_words_length = COUNT(bad_words);
    }
    tokpick_beams *beams;
    bench_require(tokpick_beams_create(&search, &beams));
    free(prompt);
    return beams;
}

static void open_decoder(job *work) {
    static const char *const stops[] = {"</answer>", "\n\nUser:", "```", "The end."};
    decoder *self = work->state = bench_allocate(sizeof *self);
    size_t vocab = work->rows->length, count = vocab < LABELS ? vocab : LABELS;

    tokpick_stop_params stop = TOKPICK_STOP_PARAMS_INIT;
    stop.strings = stops;
    stop.string_count = COUNT(stops);
    bench_require(tokpick_stopper_create(&stop, &self->stopper));

    int32_t labels[2 * LABELS];
    for (size_t i = 0; i < count; i++) {
        labels[2 * i] = (int32_t)(i * (vocab / count));
        labels[2 * i + 1] = -1;
    }
    bench_require(tokpick_choice_create(labels, 2 * count, -1, vocab, &self->choice));

    self->beams = create_beams(work);
    bench_require(tokpick_sampler_create(&work->params, vocab, WIDTH, &self->sampler));
}

/* The draft comes from the same row at a higher temperature. */
static void prepare_draft(job *work, decoder *self) {
    tokpick_params params = work->params;
    params.seed = work->position;
    tokpick_sampler_reset(self->sampler);
    bench_require(tokpick_sampler_set_params(self->sampler, &params));
    params.temperature *= 1.3;
    bench_require(tokpick_filter(work->ws, &work->row, &params, work->values));
    bench_require(tokpick_sample(work->ws, &work->row, &params, 0, self->drafted));
}

static void prepare_decoder(job *work) {
    decoder *self = work->state;
    if (work->what->call == CALL_BEAMS && self->live == 0) {
        tokpick_beams_reset(self->beams);
        self->live = 1;
    }
    if (work->what->call == CALL_MATCH || work->what->call == CALL_RATIO)
        prepare_draft(work, self);
    tokpick_choice_reset(self->choice);
}

static void push_text(job *work, decoder *self) {
    static const char *const pieces[] = {"The",  " end", " of",      " the", " road",
                                         "\n\n", "Use",  " caf\xc3", "\xa9"};
    const char *piece = pieces[work->position % COUNT(pieces)], *text;
    size_t length;
    tokpick_stop_reason reason;
    bench_require(
        tokpick_stopper_push(self->stopper, 1, piece, strlen(piece), &text, &length, &reason));
}

static void choose_label(job *work, decoder *self) {
    tokpick_row row = work->row;
    row.mask = tokpick_choice_mask(self->choice);
    row.mask_words = (row.length + 31) / 32;
    int32_t label;
    if (tokpick_sample(work->ws, &row, &work->params, work->position, &work->token) == TOKPICK_OK)
        bench_require(tokpick_choice_accept(self->choice, work->token, &label));
}

static void run_decoder(job *work) {
    decoder *self = work->state;
    const tokpick_row rows[WIDTH] = {work->row, work->row, work->row, work->row};
    int32_t parents[WIDTH], tokens[WIDTH];
    if (work->what->call == CALL_STOP) {
        push_text(work, self);
    } else if (work->what->call == CALL_CHOICE) {
        choose_label(work, self);
    } else if (work->what->call == CALL_BEAMS) {
        work->rows_per_call = self->live;
        bench_require(tokpick_beams_step(self->beams, work->ws, rows, sizeof *rows, self->live,
                                         parents, tokens, &self->live));
    } else {
        tokpick_draft draft = TOKPICK_DRAFT_INIT;
        draft.acceptance =
            work->what->call == CALL_RATIO ? TOKPICK_ACCEPT_RATIO : TOKPICK_ACCEPT_MATCH;
        draft.tokens = self->drafted;
        draft.count = 1;
        draft.probs = work->what->call == CALL_RATIO ? work->values : NULL;
        bench_require(tokpick_sampler_verify(self->sampler, work->ws, rows, sizeof *rows, &draft,
                                             tokens, &work->rows_per_call));
    }
}

static void close_decoder(job *work) {
    decoder *self = work->state;
    tokpick_stopper_destroy(self->stopper);
    tokpick_choice_destroy(self->choice);
    tokpick_beams_destroy(self->beams);
    tokpick_sampler_destroy(self->sampler);
    free(self);
}

const engine tokpick_decode_engine = {NULL,        supports,     open_decoder, prepare_decoder,
                                      run_decoder, close_decoder};
