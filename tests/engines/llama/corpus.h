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
} corpus;

/* corpus.c's main opens the model, and does not run it. */
extern corpus text;

/* A test calls this before it reads rows. They lie in the context, until that decodes again. */
void corpus_compute_rows(void);
tokpick_row corpus_row(size_t row);

/* The whole row, as llama.cpp lists it before it applies a chain. Valid until the next call. */
llama_token_data_array candidates_of(const tokpick_row *row);

/* `scoped_llama *sampler` is freed at the end of its block. */
#define scoped_llama __attribute__((cleanup(free_llama), unused)) struct llama_sampler
static inline void free_llama(struct llama_sampler **sampler) { llama_sampler_free(*sampler); }

#endif
