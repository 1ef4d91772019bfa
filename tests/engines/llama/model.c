#include "model.h"

#include <stdio.h>
#include <string.h>

static void log_errors(enum ggml_log_level level, const char *text, void *unused) {
    (void)unused;
    if (level == GGML_LOG_LEVEL_ERROR)
        fputs(text, stderr);
}

struct llama_context_params model_context_params(const model *self) {
    struct llama_context_params params = llama_context_default_params();
    params.n_ctx = params.n_batch = (uint32_t)self->context_length;
    params.n_threads = params.n_threads_batch = 1;
    return params;
}

const char *model_open(model *self, const char *path, const char *prompt) {
    *self = (model){0};
    llama_log_set(log_errors, NULL);
    llama_backend_init();
    self->weights = llama_model_load_from_file(path, llama_model_default_params());
    if (!self->weights)
        return "cannot load the model";
    self->vocab = llama_model_get_vocab(self->weights);
    if (llama_vocab_type(self->vocab) == LLAMA_VOCAB_TYPE_NONE)
        return "the model has no tokenizer";

    int32_t trained = llama_model_n_ctx_train(self->weights);
    self->context_length = trained < MODEL_MAX_CONTEXT ? trained : MODEL_MAX_CONTEXT;
    int32_t count = llama_tokenize(self->vocab, prompt, (int32_t)strlen(prompt), self->prompt,
                                   (int32_t)self->context_length - 1, true, true);
    if (count <= 0)
        return count < 0 ? "the prompt is longer than the context" : "the prompt is empty";
    self->prompt_length = (size_t)count;

    self->context = llama_init_from_model(self->weights, model_context_params(self));
    return self->context ? NULL : "cannot create a context";
}

void model_close(model *self) {
    llama_free(self->context);
    llama_model_free(self->weights);
    llama_backend_free();
}

static bool read_tokens(model *self, llama_token *tokens, size_t count) {
    bool ok = llama_decode(self->context, llama_batch_get_one(tokens, (int32_t)count)) == 0;
    llama_synchronize(self->context);
    return ok;
}

bool model_restart(model *self) {
    llama_memory_clear(llama_get_memory(self->context), false);
    return read_tokens(self, self->prompt, self->prompt_length);
}

bool model_advance(model *self, llama_token token) { return read_tokens(self, &token, 1); }

void model_prime(const model *self, struct llama_sampler *sampler) {
    llama_sampler_reset(sampler);
    for (size_t i = 0; i < self->prompt_length; i++)
        llama_sampler_accept(sampler, self->prompt[i]);
}
