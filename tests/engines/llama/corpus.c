#include "corpus.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Prose, talk, a list and code give flat rows and peaked ones. Phrases return, within and across
 * DRY's breakers, and the refrain is long enough to reach the cap on DRY's exponent. */
static const char text[] =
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

static void require(bool condition, const char *message) {
    if (!condition) {
        fprintf(stderr, "%s\n", message);
        exit(EXIT_FAILURE);
    }
}

void corpus_open(corpus *self) {
    const char *path = getenv("TOKPICK_GGUF");
    require(path, "set TOKPICK_GGUF to a model's absolute path; see docs/llama-cpp.md");
    *self = (corpus){0};
    const char *error = model_open(&self->llm, path, text, 1);
    require(!error, error);
    self->vocab = (size_t)llama_vocab_n_tokens(self->llm.vocab);
}

void corpus_compute_rows(corpus *self, size_t max_rows) {
    size_t count = max_rows < self->llm.prompt_length ? max_rows : self->llm.prompt_length;
    int8_t wanted[MODEL_MAX_CONTEXT];
    memset(wanted, 1, sizeof wanted);
    llama_batch batch = llama_batch_get_one(self->llm.prompt, (int32_t)count);
    batch.logits = wanted;
    require(llama_decode(self->llm.context, batch) == 0, "the model failed");

    size_t bytes = count * self->vocab * sizeof(float);
    self->row_count = count;
    self->logits = malloc(bytes);
    require(self->logits, "out of memory");
    memcpy(self->logits, llama_get_logits(self->llm.context), bytes);
}

void corpus_close(corpus *self) {
    free(self->logits);
    model_close(&self->llm);
}

const float *corpus_row(const corpus *self, size_t row) { return self->logits + row * self->vocab; }

llama_token_data_array corpus_candidates(const corpus *self, size_t row,
                                         llama_token_data *storage) {
    const float *logits = corpus_row(self, row);
    for (size_t id = 0; id < self->vocab; id++)
        storage[id] = (llama_token_data){(llama_token)id, logits[id], 0};
    return (llama_token_data_array){storage, self->vocab, -1, false};
}
