/* Stop conditions, constrained choice and beam search. */
#include "scenarios.h"

static void say_text(const char *text, size_t length) {
    printf(" text=");
    for (size_t i = 0; i < length; i++)
        printf("%02x", (unsigned char)text[i]);
}

/* Few letters, so that stop strings overlap, and the bytes of split UTF-8. */
static size_t invent_bytes(rng *random, size_t least, char *bytes) {
    static const char letters[] = "aaabb\n\xf0\x9f\x98\x80\xc3\xa9";
    size_t length = least + rng_below(random, 4);
    for (size_t i = 0; i < length; i++)
        bytes[i] = letters[rng_below(random, sizeof letters - 1)];
    bytes[length] = 0;
    return length;
}

void play_stopper(rng *random, tokpick_workspace *ws) {
    (void)ws;
    char bytes[4][8];
    const char *strings[] = {bytes[0], bytes[1], bytes[2]}, *text = NULL;
    size_t lengths[3], length = 0;
    for (size_t i = 0; i < COUNT(strings); i++)
        lengths[i] = invent_bytes(random, rng_one_in(random, 20) ? 0 : 2, bytes[i]);
    const int32_t end_tokens[] = {7, 3};
    tokpick_stop_params params = TOKPICK_STOP_PARAMS_INIT;
    params.end_tokens = end_tokens;
    params.end_token_count = rng_below(random, 3);
    params.strings = strings;
    params.string_lengths = rng_one_in(random, 2) ? lengths : NULL;
    params.string_count = rng_below(random, 4);
    params.max_tokens = (size_t)ONE_OF(random, 0, 0, 1, 10, 30);
    params.context_length = (size_t)ONE_OF(random, 0, 0, 12, 40);
    params.prompt_length = rng_below(random, 14);

    tokpick_stopper *stopper;
    say_call("stopper_create", tokpick_stopper_create(&params, &stopper));
    for (int i = 0; stopper && i < 50; i++) {
        tokpick_stop_reason reason = TOKPICK_STOP_NONE;
        int32_t token = (int32_t)rng_below(random, 60);
        size_t size = invent_bytes(random, 0, bytes[3]);
        tokpick_status status =
            rng_one_in(random, 30)
                ? tokpick_stopper_flush(stopper, &text, &length)
                : tokpick_stopper_push(stopper, token, bytes[3], size, &text, &length, &reason);
        say_call("push", status);
        say_text(text, length);
        say_integer(reason);
        say_integer(tokpick_stopper_match(stopper));
        if (status != TOKPICK_OK)
            tokpick_stopper_reset(stopper);
    }
    tokpick_stopper_destroy(stopper);
}

void play_choice(rng *random, tokpick_workspace *ws) {
    int32_t likely[MAX_LIST], labels[MAX_LIST];
    size_t vocab = invent_vocab(random, 4096), words = (vocab + 31) / 32;
    invent_likely_ids(random, vocab, likely);
    size_t length = invent_sequences(random, likely, 6, labels);
    int32_t end_token = rng_one_in(random, 3) ? -1 : (int32_t)rng_below(random, vocab);
    tokpick_choice *choice;
    say_call("choice_create", tokpick_choice_create(labels, length, end_token, vocab, &choice));
    for (int i = 0; choice && i < 12; i++) {
        tokpick_row row = invent_rows(random, vocab, 1, likely)->rows[0];
        row.mask = tokpick_choice_mask(choice);
        row.mask_words = words;
        int32_t token, label = -2;
        say_call("argmax", tokpick_argmax(ws, &row, &token));
        say_bytes(row.mask, words * sizeof *row.mask);
        token = rng_one_in(random, 6) ? likely[i] : token;
        say_call("choice_accept", tokpick_choice_accept(choice, token, &label));
        say_integer(label);
        if (label >= 0 && !rng_one_in(random, 4))
            tokpick_choice_reset(choice);
    }
    tokpick_choice_destroy(choice);
}

static void search(rng *random, tokpick_workspace *ws, tokpick_beams *beams, size_t vocab,
                   const int32_t *likely) {
    int32_t parents[MAX_ROWS], tokens[MAX_LIST];
    for (size_t live = 1, next, step = 0; live > 0 && step < 40; step++) {
        const tokpick_row *rows = invent_rows(random, vocab, live, likely)->rows;
        tokpick_status status =
            tokpick_beams_step(beams, ws, rows, sizeof *rows, live, parents, tokens, &next);
        say_call("beams_step", status);
        say_ids(parents, next);
        say_ids(tokens, next);
        live = status == TOKPICK_OK ? next : live;
    }
    for (size_t rank = 0; rank <= tokpick_beams_finished(beams); rank++) {
        size_t length = 1;
        double score = 0;
        say_call("beams_result", tokpick_beams_result(beams, rank, tokens, &length, &score));
        say_ids(tokens, length);
        say_logprob(score / (double)(length + 1)); /* each token's logprob may be 2e-5 off */
    }
}

void play_beams(rng *random, tokpick_workspace *ws) {
    int32_t likely[MAX_LIST];
    size_t vocab = invent_vocab(random, 16385);
    invent_likely_ids(random, vocab, likely);
    tokpick_beam_params params = TOKPICK_BEAM_PARAMS_INIT;
    params.early_stopping = (tokpick_early_stopping)rng_below(random, 3);
    params.width = rng_below(random, MAX_ROWS + 1);
    params.max_tokens = (size_t)ONE_OF(random, 1, 3, 8, 20);
    params.length_penalty = ONE_OF(random, -0.5, 0, 0.6, 1, 1, 1.5, 2, 33);
    params.end_tokens = likely;
    params.end_token_count = rng_below(random, 3);
    tokpick_beams *beams;
    say_call("beams_create", tokpick_beams_create(&params, &beams));
    for (size_t runs = 1 + rng_one_in(random, 4); beams && runs > 0; runs--) {
        search(random, ws, beams, vocab, likely);
        tokpick_beams_reset(beams);
    }
    tokpick_beams_destroy(beams);
}
