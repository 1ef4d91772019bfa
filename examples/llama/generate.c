/* Continues a prompt with libllama, the adapter and its head: generate MODEL.gguf PROMPT */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tokpick_llama.h"

enum { CONTEXT_LENGTH = 512 };

static void require(bool holds, const char *failure) {
    if (!holds) {
        fprintf(stderr, "%s\n", failure);
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv) {
    require(argc == 3, "usage: generate MODEL.gguf PROMPT");
    llama_backend_init();
    struct llama_model_params on_cpu = llama_model_default_params();
    on_cpu.n_gpu_layers = 0;
    struct llama_model *model = llama_model_load_from_file(argv[1], on_cpu);
    require(model, "cannot load the model");
    const struct llama_vocab *vocab = llama_model_get_vocab(model);

    struct llama_context_params options = llama_context_default_params();
    options.n_ctx = CONTEXT_LENGTH;
    options.n_threads = options.n_threads_batch = 1;
    tokpick_llama_head *head;
    require(!tokpick_llama_head_create(argv[1], &options, &head), "cannot make a head");
    struct llama_context *context = llama_init_from_model(model, options);
    require(context, "cannot make a context");

    tokpick_params params = tokpick_llama_default_params();
    params.seed = 42;
    struct llama_sampler *sampler;
    require(!tokpick_llama_create(&params, vocab, CONTEXT_LENGTH, &sampler),
            "cannot make a sampler");
    tokpick_llama_use_head(sampler, head);

    llama_token text[CONTEXT_LENGTH];
    int32_t length = llama_tokenize(vocab, argv[2], (int32_t)strlen(argv[2]), text,
                                    CONTEXT_LENGTH - 1, true, true);
    require(length > 0, "the prompt is empty, or longer than the context");
    for (int32_t i = 0; i < length; i++)
        llama_sampler_accept(sampler, text[i]);

    for (int32_t decoded = 0; length < CONTEXT_LENGTH; decoded = length++) {
        llama_batch news = llama_batch_get_one(text + decoded, length - decoded);
        require(llama_decode(context, news) == 0, "the model failed");
        text[length] = tokpick_llama_sample(sampler, context, -1);
        if (llama_vocab_is_eog(vocab, text[length]))
            break;
        char piece[256];
        int32_t bytes = llama_token_to_piece(vocab, text[length], piece, sizeof piece, 0, false);
        fwrite(piece, 1, bytes > 0 ? (size_t)bytes : 0, stdout);
        fflush(stdout);
    }
    require(!tokpick_llama_error(sampler), tokpick_llama_error(sampler));
    printf("\n\nThe head served %llu steps.\n",
           (unsigned long long)tokpick_llama_head_stats(head).steps[TOKPICK_HEAD_SERVES]);

    llama_sampler_free(sampler);
    llama_free(context);
    tokpick_llama_head_destroy(head);
    llama_model_free(model);
    llama_backend_free();
}
