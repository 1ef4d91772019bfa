/* DRY's breakers cost a call of the tokenizer for each of their bytes at most, as in llama.cpp. */
#include "corpus.h"
#include "harness.h"

static size_t calls;

#define llama_tokenize(...) (calls++, llama_tokenize(__VA_ARGS__))
#define tokpick_llama_dry_breakers counted_dry_breakers
#include "tokpick_llama_breakers.c" /* NOLINT(bugprone-suspicious-include) */

TEST(each_tail_is_tokenized_once) {
    const char *const words[] = {"\n", "assistant", "system", "the end of the story"};
    int32_t *sequences;
    size_t length, bytes = 0;
    assert_ok(counted_dry_breakers(text.words, words, COUNT(words), &sequences, &length));
    free(sequences);
    for (size_t i = 0; i < COUNT(words); i++)
        bytes += strlen(words[i]);
    assert_true(length > 10000);
    assert_in_range(calls, COUNT(words), bytes);
}
