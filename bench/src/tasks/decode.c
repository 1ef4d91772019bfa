/* Calls across steps. Where one takes several rows they are all the row in hand, so that
 * they are in cache like every other task's, and the time is that of one row. */
#include <string.h>

#include "tasks.h"

enum { WIDTH = 4, LABELS = 100 };

typedef struct decoder {
    tokpick_stopper *stopper;
    tokpick_choice *choice;
    tokpick_beams *beams;
    size_t live;
    int32_t drafted;
} decoder;

/* A task with a history has it as the prompt, and all four logits processors. */
static tokpick_beams *create_beams(const job *work) {
    static const int32_t end_token = 0, bad_words[] = {1, -1, 2, 3};
    tokpick_beam_params search = TOKPICK_BEAM_PARAMS_INIT;
    search.width = WIDTH;
    int32_t *prompt = job_tokens(work, &search.prompt_length);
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
    return beams;
}

static void open_decoder(job *work) {
    static const char *const stops[] = {"</answer>", "\n\nUser:", "```", "The end."};
    decoder *self = work->state = job_allocate(sizeof *self);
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
    bench_require(tokpick_sampler_create(&work->params, vocab, WIDTH, &work->sampler));
}

/* The draft comes from the same row at a higher temperature. */
static void prepare_draft(job *work) {
    decoder *self = work->state;
    tokpick_params params = work->params;
    params.seed = work->position;
    tokpick_sampler_reset(work->sampler);
    bench_require(tokpick_sampler_set_params(work->sampler, &params));
    params.temperature *= 1.3;
    bench_require(tokpick_filter(work->ws, &work->row, &params, work->values));
    bench_require(tokpick_sample(work->ws, &work->row, &params, 0, &self->drafted));
}

static void verify_draft(job *work, tokpick_acceptance acceptance, const float *probs) {
    decoder *self = work->state;
    const tokpick_row rows[] = {work->row, work->row};
    tokpick_draft draft = TOKPICK_DRAFT_INIT;
    draft.acceptance = acceptance;
    draft.tokens = &self->drafted;
    draft.count = 1;
    draft.probs = probs;
    bench_require(tokpick_sampler_verify(work->sampler, work->ws, rows, sizeof *rows, &draft,
                                         work->ids, &work->rows_per_call));
}

static void verify_by_match(job *work) { verify_draft(work, TOKPICK_ACCEPT_MATCH, NULL); }

static void verify_by_ratio(job *work) { verify_draft(work, TOKPICK_ACCEPT_RATIO, work->values); }

static void push_text(job *work) {
    decoder *self = work->state;
    static const char *const pieces[] = {"The",  " end", " of",      " the", " road",
                                         "\n\n", "Use",  " caf\xc3", "\xa9"};
    const char *piece = pieces[work->position % COUNT(pieces)], *text;
    size_t length;
    tokpick_stop_reason reason;
    bench_require(
        tokpick_stopper_push(self->stopper, 1, piece, strlen(piece), &text, &length, &reason));
}

static void reset_choice(job *work) { tokpick_choice_reset(((decoder *)work->state)->choice); }

static void choose_label(job *work) {
    decoder *self = work->state;
    tokpick_row row = work->row;
    row.mask = tokpick_choice_mask(self->choice);
    row.mask_words = (row.length + 31) / 32;
    int32_t label;
    if (tokpick_sample(work->ws, &row, &work->params, work->position, &work->token) == TOKPICK_OK)
        bench_require(tokpick_choice_accept(self->choice, work->token, &label));
}

static void restart_ended_search(job *work) {
    decoder *self = work->state;
    if (self->live == 0) {
        tokpick_beams_reset(self->beams);
        self->live = 1;
    }
}

static void step_beams(job *work) {
    decoder *self = work->state;
    const tokpick_row rows[WIDTH] = {work->row, work->row, work->row, work->row};
    int32_t parents[WIDTH];
    work->rows_per_call = self->live;
    bench_require(tokpick_beams_step(self->beams, work->ws, rows, sizeof *rows, self->live, parents,
                                     work->ids, &self->live));
}

static void close_decoder(job *work) {
    decoder *self = work->state;
    tokpick_stopper_destroy(self->stopper);
    tokpick_choice_destroy(self->choice);
    tokpick_beams_destroy(self->beams);
}

static task *add(const char *name, job_step *prepare, job_step *run) {
    return task_add(name, ON_FEATURES, (procedure){open_decoder, prepare, run, close_decoder});
}

void add_decoding_tasks(void) {
    add("stop-strings", NULL, push_text)->fixed_calls = 900;
    with_chain(add("choice", reset_choice, choose_label));
    const task *beams = add("beam-step", restart_ended_search, step_beams);
    task_add_variant(beams, "edits", ON_FEATURES)->history = REPEATING_TEXT;
    with_chain(add("speculate-match", prepare_draft, verify_by_match));
    with_chain(add("speculate-ratio", prepare_draft, verify_by_ratio));
}
