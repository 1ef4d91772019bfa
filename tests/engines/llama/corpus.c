#include "corpus.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"

/* Prose, talk, a list and code give flat rows and peaked ones. Phrases return, within and across
 * DRY's breakers, and the refrain is long enough to reach the cap on DRY's exponent. */
static const char passage[] =
    "The keeper of the lighthouse climbed the stairs at dusk. Nobody had written to her since "
    "autumn, and the supply boat was nine days late. The keeper of the lighthouse climbed the "
    "stairs at dawn, counted the gulls, and wrote the weather in a green book.\n"
    "Anna: \"Is the lamp lit tonight?\"\n"
    "Omar: \"The lamp is lit tonight, and the sea is calm.\"\n"
    "Anna: \"Is the lamp lit tonight, or is the oil gone?\"\n"
    "Omar: \"The lamp is lit tonight, and the wind is rising.\"\n\n"
    "Stores:\n* 12 tins of lamp oil\n* 12 tins of peaches\n* 3 coils of rope\n* 12 tins of tea\n\n"
    "def tide(hour):\n    if hour < 6:\n        return \"low\"\n    if hour < 12:\n"
    "        return \"high\"\n    return tide(hour - 12)\n\n"
    "Le phare était éteint; 灯台の光が見えた。 Photosynthesis converts light into chemical energy, "
    "while inflation erodes the value of savings. In 1969, two astronauts walked on the Moon.\n"
    "So they sang, row the boat and mind the rocks, row the boat and mind the rocks, row the boat "
    "and mind the rocks, row the boat and mind the reef, row the boat and mind the rocks, la la la "
    "la la la la la la la la la la la la la la la la la, until the keeper of the lighthouse "
    "climbed the stairs and the lamp was lit.";

corpus text;
static size_t token_count;

struct llama_context_params corpus_context_params(void) {
    struct llama_context_params params = llama_context_default_params();
    params.n_ctx = params.n_batch = MOST_TOKENS;
    params.n_threads = params.n_threads_batch = 1;
    return params;
}

void restart(struct llama_context *context) {
    llama_memory_clear(llama_get_memory(context), false);
    assert_int_equal(llama_decode(context, llama_batch_get_one(text.tokens, PROMPT_LENGTH)), 0);
}

void advance(struct llama_context *context, llama_token token) {
    assert_int_equal(llama_decode(context, llama_batch_get_one(&token, 1)), 0);
}

void prime(struct llama_sampler *sampler) {
    llama_sampler_reset(sampler);
    for (size_t i = 0; i < PROMPT_LENGTH; i++)
        llama_sampler_accept(sampler, text.tokens[i]);
}

void corpus_compute_rows(void) {
    if (text.row_count > 0)
        return;
    int8_t wanted[MOST_TOKENS];
    memset(wanted, 1, sizeof wanted);
    text.row_count = token_count;
    llama_batch batch = llama_batch_get_one(text.tokens, (int32_t)text.row_count);
    batch.logits = wanted;
    assert_int_equal(llama_decode(text.context, batch), 0);
}

tokpick_row corpus_row(size_t row) {
    return tokpick_row_f32(llama_get_logits_ith(text.context, (int32_t)row), text.vocab);
}

llama_token_data_array candidates_of(const tokpick_row *row) {
    static llama_token_data storage[TEST_MAX_VOCAB];
    const float *logits = row->logits;
    for (size_t id = 0; id < row->length; id++)
        storage[id] = (llama_token_data){(llama_token)id, logits[id], 0};
    return (llama_token_data_array){storage, row->length, -1, false};
}

static void log_errors(enum ggml_log_level level, const char *line, void *unused) {
    (void)unused;
    if (level == GGML_LOG_LEVEL_ERROR)
        fputs(line, stderr);
}

int main(int argc, char **argv) {
    const char *path = getenv("TOKPICK_GGUF");
    llama_log_set(log_errors, NULL);
    llama_backend_init();
    text.model = path ? llama_model_load_from_file(path, llama_model_default_params()) : NULL;
    text.context = text.model ? llama_init_from_model(text.model, corpus_context_params()) : NULL;
    if (!text.context)
        errx(EXIT_FAILURE, "set TOKPICK_GGUF to a model's absolute path; see docs/llama-cpp.md");
    text.words = llama_model_get_vocab(text.model);
    text.vocab = (size_t)llama_vocab_n_tokens(text.words);
    token_count = (size_t)llama_tokenize(text.words, passage, sizeof passage - 1, text.tokens,
                                         MOST_TOKENS, true, true);
    if (token_count > MOST_TOKENS)
        errx(EXIT_FAILURE, "the text has too many of this model's tokens");
    int status = run_program(argc, argv);
    llama_free(text.context);
    llama_model_free(text.model);
    llama_backend_free();
    return status;
}
