/* Real rows and histories: what the model in $TOKPICK_GGUF predicts after each token of a text. */
#ifndef TOKPICK_TESTS_CORPUS_H
#define TOKPICK_TESTS_CORPUS_H

#include "model.h"
#include "tokpick_llama.h"

/* The text is llm.prompt, and row r follows its first r + 1 tokens. */
typedef struct corpus {
    model llm;
    size_t vocab;
    size_t row_count;
    float *logits;
} corpus;

/* Opens the model without running it, or exits with a message. */
void corpus_open(corpus *self);
void corpus_compute_rows(corpus *self, size_t max_rows);
void corpus_close(corpus *self);

const float *corpus_row(const corpus *self, size_t row);

/* Fills `storage` with the whole row, as llama.cpp does before it applies a chain. */
llama_token_data_array corpus_candidates(const corpus *self, size_t row, llama_token_data *storage);

#endif
