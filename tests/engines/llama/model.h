/* A GGUF model with one context: the little of llama.cpp that the tests need. */
#ifndef TOKPICK_TESTS_MODEL_H
#define TOKPICK_TESTS_MODEL_H

#include "llama.h"

enum { MODEL_MAX_CONTEXT = 2048 };

typedef struct model {
    struct llama_model *weights;
    struct llama_context *context;
    const struct llama_vocab *vocab;
    size_t context_length;
    llama_token prompt[MODEL_MAX_CONTEXT];
    size_t prompt_length;
} model;

/* Loads the file and tokenizes the prompt. Returns NULL or what went wrong; close it either way. */
const char *model_open(model *self, const char *path, const char *prompt);
void model_close(model *self);

struct llama_context_params model_context_params(const model *self);

/* Forgets all that was read, and reads the prompt. */
bool model_restart(model *self);

/* Reads one more token. */
bool model_advance(model *self, llama_token token);

/* Resets `sampler`, and tells it the prompt. */
void model_prime(const model *self, struct llama_sampler *sampler);

#endif
