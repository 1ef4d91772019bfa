/* Real rows and histories: what the model in $TOKPICK_GGUF predicts after each token of a text. */
#ifndef TOKPICK_TESTS_CORPUS_H
#define TOKPICK_TESTS_CORPUS_H

#include "tokpick_llama.h"

enum { MOST_TOKENS = 1024 };

/* Row r follows the first r + 1 tokens. */
typedef struct corpus {
    struct llama_model *model;
    struct llama_context *context;
    const struct llama_vocab *words;
    size_t vocab, row_count;
    llama_token tokens[MOST_TOKENS];
} corpus;

/* corpus.c's main opens the model, and does not run it. */
extern corpus text;

struct llama_context_params corpus_context_params(void);

/* A context forgets all that it has read, and reads the text's first few tokens; or reads one more.
 * A sampler is reset, and told those few. */
enum { PROMPT_LENGTH = 10 };
void restart(struct llama_context *context);
void advance(struct llama_context *context, llama_token token);
void prime(struct llama_sampler *sampler);

/* A test calls this before it reads rows. They lie in the context, until that decodes again. */
void corpus_compute_rows(void);
tokpick_row corpus_row(size_t row);

/* The whole row, as llama.cpp lists it before it applies a chain. Valid until the next call. */
llama_token_data_array candidates_of(const tokpick_row *row);

/* `scoped_llama *sampler` is freed at the end of its block. */
#define scoped_llama __attribute__((cleanup(free_llama), unused)) struct llama_sampler
static inline void free_llama(struct llama_sampler **sampler) { llama_sampler_free(*sampler); }

#endif
