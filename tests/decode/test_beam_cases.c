/* Beam search on rows whose results are worked out by hand. */
#include "shorthand.h"

enum { LONGEST = 2 };

typedef struct sequence {
    int32_t tokens[LONGEST];
    size_t length;
    double value;
} sequence;

/* Runs a search whose rows move on by `advance` after each step. */
static sequence best_of(tokpick_workspace *ws, const tokpick_beam_params *params,
                        const tokpick_row *rows, size_t advance) {
    scoped_beams *beams = create_beams(params);
    int32_t parents[2], tokens[2];
    for (size_t live = 1; live > 0; rows += advance)
        assert_ok(tokpick_beams_step(beams, ws, rows, sizeof *rows, live, parents, tokens, &live));
    sequence best;
    assert_ok(tokpick_beams_result(beams, 0, params->max_tokens <= LONGEST ? best.tokens : NULL,
                                   &best.length, &best.value));
    return best;
}

ISA_TEST(a_mask_renormalizes_only_if_told_to) {
    const uint32_t only_0 = 1;
    tokpick_row rows[] = {ROW(logf(.6f), logf(.4f)),
                          with_mask(ROW(logf(.1f), logf(.9f)), &only_0, 1),
                          ROW(logf(.9f), logf(.1f))};
    tokpick_beam_params params = BEAM_PARAMS(.width = 2, .max_tokens = 2);
    assert_memory_equal(best_of(ws, &params, rows, 1).tokens, ((int32_t[]){1, 0}), 8);
    params.renormalize = TOKPICK_RENORMALIZE_MASK;
    assert_memory_equal(best_of(ws, &params, rows, 1).tokens, ((int32_t[]){0, 0}), 8);
}

ISA_TEST(a_ban_on_all_but_a_trace_loses_no_precision) {
    tokpick_row row = ROW(90, 1, 0, NAN);
    tokpick_beam_params params =
        BEAM_PARAMS(.width = 1, .max_tokens = 1, .bad_words = (const int32_t[]){0, -1, 3},
                    .bad_words_length = 3);
    assert_near(best_of(ws, &params, &row, 0).value, -89, 1e-5);
    params.renormalize = TOKPICK_RENORMALIZE_ALWAYS;
    assert_near(best_of(ws, &params, &row, 0).value, -log(1 + exp(-1)), 1e-6);
}

ISA_TEST(infinite_logits_share_all_the_probability) {
    tokpick_row row = ROW(INFINITY, 1, INFINITY);
    tokpick_beam_params params =
        BEAM_PARAMS(.width = 1, .max_tokens = 1, .prompt_length = 1, .prompt = (const int32_t[]){2},
                    .repetition_penalty = 0.5);
    sequence best = best_of(ws, &params, &row, 0);
    assert_int_equal(best.tokens[0], 2);
    assert_near(best.value, log(0.5) / 2, 1e-6);
}

ISA_TEST(scores_have_the_same_bits_on_every_host) {
    tokpick_row row = ROW(0, 0);
    tokpick_beam_params params = BEAM_PARAMS(.width = 1, .max_tokens = 112);
    assert_near(best_of(ws, &params, &row, 0).value, -0x1.62e43p-1, 0);
    params.length_penalty = 1.5;
    double score = best_of(ws, &params, &row, 0).value;
    assert_near(score, -0x1.62e43p-1 / sqrt(112), 1e-16);
    assert_near(score, -0x1.0c45cc60086d4p-4, 0);
}

TEST(bad_parameters_are_refused) {
    const int32_t none[] = {-1};
    tokpick_beams *beams;
#define CREATE(...) tokpick_beams_create(&BEAM_PARAMS(__VA_ARGS__), &beams)
    assert_bad(CREATE(.repetition_penalty = -1), "repetition_penalty");
    assert_bad(CREATE(.repetition_penalty = 0), "repetition_penalty");
    assert_bad(CREATE(.prompt_length = 1), "prompt");
    assert_bad(CREATE(.bad_words = none, .bad_words_length = 1), "bad_words");
    assert_bad(CREATE(.renormalize = (tokpick_renormalize)3), "renormalize");
    assert_too_large(CREATE(.prompt = none, .prompt_length = SIZE_MAX), "prompt_length");
    assert_too_large(CREATE(.width = TOKPICK_MAX_BEAMS + 1), "width");
    assert_too_large(CREATE(.max_tokens = SIZE_MAX), "max_tokens");
}

ISA_TEST(end_tokens_crowd_out_no_live_beam) {
    const int32_t ends[] = {0, 1, 2, 3};
    tokpick_beam_params params = BEAM_PARAMS(.early_stopping = TOKPICK_EARLY_STOPPING_NEVER,
                                             .width = 2, .end_tokens = ends, .end_token_count = 4);
    tokpick_row rows[] = {ROW(5, 5, 5, 5, 1, 0), ROW(NAN), ROW(-INFINITY)};
    scoped_beams *beams = create_beams(&params);
    int32_t parents[2], tokens[2];
    size_t live;
    assert_bad(tokpick_beams_step(beams, ws, rows, sizeof *rows, 2, parents, tokens, &live),
               "row_count");
    assert_status(tokpick_beams_step(beams, ws, rows + 1, 0, 1, parents, tokens, &live),
                  TOKPICK_NAN_LOGIT);
    assert_status(tokpick_beams_step(beams, ws, rows + 2, 0, 1, parents, tokens, &live),
                  TOKPICK_NO_CANDIDATE);
    assert_ok(tokpick_beams_step(beams, ws, rows, 0, 1, parents, tokens, &live));
    assert_true(live == 2 && tokens[0] == 4 && tokens[1] == 5 && parents[0] == 0 &&
                parents[1] == 0);
}
