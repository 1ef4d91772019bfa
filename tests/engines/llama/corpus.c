#include "corpus.h"

#include <err.h>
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

void corpus_compute_rows(void) {
    if (text.row_count > 0)
        return;
    int8_t wanted[MODEL_MAX_CONTEXT];
    memset(wanted, 1, sizeof wanted);
    text.row_count = text.llm.prompt_length;
    llama_batch batch = llama_batch_get_one(text.llm.prompt, (int32_t)text.row_count);
    batch.logits = wanted;
    assert_int_equal(llama_decode(text.llm.context, batch), 0);
}

tokpick_row corpus_row(size_t row) {
    return tokpick_row_f32(llama_get_logits_ith(text.llm.context, (int32_t)row), text.vocab);
}

llama_token_data_array candidates_of(const tokpick_row *row) {
    static llama_token_data storage[TEST_MAX_VOCAB];
    const float *logits = row->logits;
    for (size_t id = 0; id < row->length; id++)
        storage[id] = (llama_token_data){(llama_token)id, logits[id], 0};
    return (llama_token_data_array){storage, row->length, -1, false};
}

int main(int argc, char **argv) {
    const char *path = getenv("TOKPICK_GGUF");
    if (!path)
        errx(EXIT_FAILURE, "set TOKPICK_GGUF to a model's absolute path; see docs/llama-cpp.md");
    const char *error = model_open(&text.llm, path, passage);
    if (error)
        errx(EXIT_FAILURE, "%s", error);
    text.vocab = (size_t)llama_vocab_n_tokens(text.llm.vocab);
    int status = run_program(argc, argv);
    model_close(&text.llm);
    return status;
}
