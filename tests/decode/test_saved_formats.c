/* Stoppers, choices and beams that a release has saved go on from where they were. */
#include "saved_samples.h"
#include "shorthand.h"

TEST(a_saved_stopper_goes_on) {
    tokpick_stopper *stopper;
    const char *text;
    size_t length;
    tokpick_stop_reason reason;
    assert_ok(tokpick_stopper_restore(saved_stopper_1, sizeof saved_stopper_1, &stopper));
    assert_ok(tokpick_stopper_push(stopper, 4, "Ds", 2, &text, &length, &reason));
    assert_true(reason == TOKPICK_STOP_STRING && length == 3 && memcmp(text, "END", 3) == 0);
    tokpick_stopper_destroy(stopper);
}

TEST(a_saved_choice_goes_on) {
    tokpick_choice *choice;
    int32_t label;
    assert_ok(tokpick_choice_restore(saved_choice_1, sizeof saved_choice_1, &choice));
    assert_int_equal(*tokpick_choice_mask(choice), 1 << 3 | 1 << 19);
    assert_ok(tokpick_choice_accept(choice, 19, &label));
    assert_int_equal(label, 1);
    tokpick_choice_destroy(choice);
}

ISA_TEST(a_saved_search_goes_on) {
    tokpick_row row = ROW(-INFINITY, -INFINITY, 0, 0), rows[] = {row, row};
    scoped_beams *beams = NULL;
    int32_t parents[2], tokens[3];
    size_t count;
    double score;
    assert_ok(tokpick_beams_restore(saved_beams_1, sizeof saved_beams_1, &beams));
    assert_ok(tokpick_beams_step(beams, ws, rows, sizeof *rows, 2, parents, tokens, &count));
    assert_ok(tokpick_beams_result(beams, 0, tokens, &count, &score));
    assert_true(count == 2 && tokens[0] == 1 && tokens[1] == 0 && score == -0.75);
    assert_ok(tokpick_beams_result(beams, 1, tokens, &count, &score));
    assert_true(count == 3 && tokens[0] == 2 && tokens[1] == 1 && tokens[2] == 2);
    assert_near(score, (-1 + 2 * log(0.5)) / 3, 1e-6);
}

TEST(other_bytes_are_refused_with_the_cause) {
    tokpick_stopper *stopper;
    tokpick_choice *choice;
    tokpick_beams *beams;
    assert_bad(tokpick_stopper_restore(saved_stopper_1, sizeof saved_stopper_1 - 1, &stopper),
               "cut short");
    assert_bad(tokpick_choice_restore(saved_beams_1, sizeof saved_beams_1, &choice),
               "another kind");
    unsigned char damaged[sizeof saved_beams_1];
    memcpy(damaged, saved_beams_1, sizeof damaged);
    damaged[20] ^= 1;
    assert_bad(tokpick_beams_restore(damaged, sizeof damaged, &beams), "damaged");
    assert_true(!stopper && !choice && !beams);
}
