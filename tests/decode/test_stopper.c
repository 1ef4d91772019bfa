/* Stop strings, end tokens and limits, and the text that is safe to show. */
#include "shorthand.h"
#include "stop_reference.h"

/* Pushes pieces that "|" separates as tokens 0, 1, 2..., and joins what each releases with "|". */
static void assert_stream(tokpick_stop_params stop, const char *pieces, const char *expected,
                          tokpick_stop_reason expected_reason, int32_t expected_match) {
    tokpick_stopper *stopper;
    stop.size = sizeof stop;
    assert_ok(tokpick_stopper_create(&stop, &stopper));
    for (int round = 0; round < 2; round++, tokpick_stopper_reset(stopper)) {
        char shown[64] = "";
        const char *piece = pieces, *text;
        size_t length;
        tokpick_stop_reason reason = TOKPICK_STOP_NONE;
        for (int32_t token = 0; *piece && !reason; token++) {
            size_t size = strcspn(piece, "|"), used = strlen(shown);
            assert_ok(tokpick_stopper_push(stopper, token, piece, size, &text, &length, &reason));
            memcpy(shown + used, text, length);
            shown[used + length] = '|';
            piece += size + (piece[size] == '|');
        }
        assert_string_equal(shown, expected);
        assert_int_equal(reason, expected_reason);
        assert_int_equal(tokpick_stopper_match(stopper), expected_match);
        if (reason)
            assert_bad(tokpick_stopper_push(stopper, 0, "", 0, &text, &length, &reason), "reset");
    }
    tokpick_stopper_destroy(stopper);
}

#define STRINGS(count, ...) .strings = (const char *const[]){__VA_ARGS__}, .string_count = count

TEST(worked_examples) {
    typedef tokpick_stop_params with;
    const int32_t ends[] = {9, 2};
    assert_stream((with){STRINGS(1, "aab")}, "a|a|a|b", "||a||", TOKPICK_STOP_STRING, 0);
    assert_stream((with){STRINGS(2, "abcd", "bc")}, "abcd", "a|", TOKPICK_STOP_STRING, 1);
    assert_stream((with){0}, "x\xe2|\x82|\xacy", "x||\xe2\x82\xacy|", TOKPICK_STOP_NONE, -1);
    assert_stream((with){STRINGS(1, "bcd"), .end_tokens = ends, .end_token_count = 2}, "ab|c|d",
                  "a||bc|", TOKPICK_STOP_END_TOKEN, 1);
    assert_stream((with){STRINGS(1, "bcd"), .max_tokens = 2}, "ab|c|d", "a|bc|",
                  TOKPICK_STOP_MAX_TOKENS, -1);
    assert_stream((with){STRINGS(1, "bc"), .max_tokens = 2}, "ab|c|d", "a||", TOKPICK_STOP_STRING,
                  0);
    assert_stream((with){.context_length = 7, .prompt_length = 5}, "a|\xc3|b", "a||",
                  TOKPICK_STOP_CONTEXT, -1);
    assert_stream((with){STRINGS(1, "\n"), .min_tokens = 4}, "a|\n|a|a|\n|a", "a|\n|a|a||",
                  TOKPICK_STOP_STRING, 0);
    assert_stream((with){.end_tokens = ends, .end_token_count = 2, .min_tokens = 4}, "a|b|c",
                  "a|b||", TOKPICK_STOP_END_TOKEN, 1);
    assert_stream((with){.max_tokens = 1}, "hi\xf0\x9f", "hi|", TOKPICK_STOP_MAX_TOKENS, -1);
    assert_stream((with){0}, "\xf0\x9f|b", "|\357\277\275b|", TOKPICK_STOP_NONE, -1);
    assert_stream((with){STRINGS(1, "bc"), .show_string = 1}, "ab|cd", "a|bc|", TOKPICK_STOP_STRING,
                  0);
}

TEST(chunking_never_changes_the_text) {
    static const char alphabet[] = "aab\0\xc3\xa9\xe2\xf0\x9f\xed\xff";
    rng random = {81};
    for (size_t round = 0; round < scaled(20000); round++) {
        char bytes[4 * 8 + 60];
        size_t letters = 2 + rng_below(&random, 10), lengths[4];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = alphabet[1 + rng_below(&random, letters - 1)];
        for (size_t i = 0; i < 4; i++)
            lengths[i] = 1 + rng_below(&random, 8);
        tokpick_stop_params stop = {
            sizeof stop, STRINGS(rng_below(&random, 5), bytes, bytes + 8, bytes + 16, bytes + 24),
            .string_lengths = lengths};
        assert_true(stopper_agrees(&stop, bytes + 32, 60, &random));
    }
}

TEST(limits_are_kept) {
    char *run = memset(scratch(TOKPICK_MAX_STOP_BYTES + 2, 1), 'a', TOKPICK_MAX_STOP_BYTES + 1);
    tokpick_stop_params stop = {sizeof stop, STRINGS(1, run)};
    tokpick_stopper *stopper;
    assert_too_large(tokpick_stopper_create(&stop, &stopper), "MAX_STOP_BYTES");
#define CREATE(...) tokpick_stopper_create(&SIZED(tokpick_stop_params, __VA_ARGS__), &stopper)
    assert_bad(CREATE(STRINGS(1, "")), "empty");
    assert_bad(CREATE(.context_length = 4, .prompt_length = 4), "prompt_length");
    assert_bad(CREATE(.show_string = 2), "show_string");
    assert_too_large(CREATE(STRINGS(SIZE_MAX, "a")), "string_count");
    assert_too_large(CREATE(.end_tokens = (int32_t[]){0}, .end_token_count = SIZE_MAX),
                     "end_token_count");

    run[TOKPICK_MAX_STOP_BYTES - 1] = 'b'; /* the longest string, for ever about to end */
    run[TOKPICK_MAX_STOP_BYTES] = '\0';
    assert_ok(tokpick_stopper_create(&stop, &stopper));
    const char *text;
    size_t length, pushed = 0, shown = 0;
    tokpick_stop_reason reason;
    assert_too_large(
        tokpick_stopper_push(stopper, 0, run, TOKPICK_MAX_STOP_BYTES + 1, &text, &length, &reason),
        "MAX_STOP_BYTES");
    for (size_t i = 0; i < 3000; i++, shown += length) {
        size_t size = i % 1000 ? 97 : TOKPICK_MAX_STOP_BYTES - 1;
        assert_ok(tokpick_stopper_push(stopper, 0, run, size, &text, &length, &reason));
        pushed += size;
    }
    assert_int_equal(pushed - shown, TOKPICK_MAX_STOP_BYTES - 1);
    tokpick_stopper_destroy(stopper);
}
