/* The llama_sampler, and the direct call. */
#include "tokpick_llama.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct adapter {
    tokpick_sampler *sequence;
    tokpick_workspace *ws;
    float *logits; /* where apply gathers the candidates */
    size_t vocab;
    llama_token end_token;
    bool has_sampled;
    const char *error;
} adapter;

static struct llama_sampler_i *adapter_interface(void);

static adapter *adapter_of(const struct llama_sampler *sampler) {
    return sampler && sampler->iface == adapter_interface() ? (adapter *)sampler->ctx : NULL;
}

static void destroy(adapter *self) {
    tokpick_sampler_destroy(self->sequence);
    tokpick_workspace_destroy(self->ws);
    free(self->logits);
    free(self);
}

/* Copies `model`, with scratch memory of its own. Takes over its sequence, also on failure. */
static tokpick_status wrap(const adapter *model, struct llama_sampler **out) {
    adapter *self = (adapter *)malloc(sizeof *self);
    if (!self) {
        tokpick_sampler_destroy(model->sequence);
        return TOKPICK_OUT_OF_MEMORY;
    }
    *self = *model;
    self->logits = (float *)malloc(self->vocab * sizeof(float));
    if (tokpick_workspace_create(self->vocab, TOKPICK_ISA_AUTO, &self->ws) || !self->logits) {
        destroy(self);
        return TOKPICK_OUT_OF_MEMORY;
    }
    *out = llama_sampler_init(adapter_interface(), self);
    return TOKPICK_OK;
}

static void fail(adapter *self, const char *cause) {
    if (self->error)
        return;
    self->error = cause;

    ggml_log_callback write_log;
    void *log_data;
    char line[256];
    llama_log_get(&write_log, &log_data);
    snprintf(line, sizeof line, "tokpick: %s; ending the sequence\n", cause);
    write_log(GGML_LOG_LEVEL_ERROR, line, log_data);
}

static llama_token pick(adapter *self, const float *logits) {
    tokpick_row row = tokpick_row_f32(logits, self->vocab);
    llama_token token = LLAMA_TOKEN_NULL;
    self->has_sampled = true;
    if (!self->error && tokpick_sampler_sample(self->sequence, self->ws, &row, &token))
        fail(self, tokpick_last_error());
    return self->error ? self->end_token : token;
}

/* Earlier samplers may have sorted or cut the array. Putting each logit back at its id keeps ties,
 * penalties and noise, and so the token, independent of that. */
static void gather(adapter *self, const llama_token_data_array *candidates) {
    float *logits = self->logits;
    if (candidates->size != self->vocab)
        for (size_t id = 0; id < self->vocab; id++)
            logits[id] = -INFINITY;
    for (size_t i = 0; i < candidates->size; i++) {
        const llama_token_data *candidate = &candidates->data[i];
        if ((size_t)candidate->id >= self->vocab) {
            fail(self, "a candidate is outside the vocabulary");
            return;
        }
        logits[candidate->id] = candidate->logit;
    }
}

/* Only the end token of a failure can be missing. It then takes the first candidate's place. */
static int64_t locate(llama_token_data_array *candidates, llama_token token) {
    if ((size_t)token < candidates->size && candidates->data[token].id == token)
        return token;
    for (size_t i = 0; i < candidates->size; i++)
        if (candidates->data[i].id == token)
            return (int64_t)i;
    if (candidates->size == 0)
        return -1;
    candidates->data[0].id = token;
    return 0;
}

static const char *adapter_name(const struct llama_sampler *sampler) {
    (void)sampler;
    return "tokpick";
}

static void adapter_accept(struct llama_sampler *sampler, llama_token token) {
    adapter *self = (adapter *)sampler->ctx;
    bool answering = self->has_sampled || tokpick_sampler_position(self->sequence) > 0;
    if (answering ? tokpick_sampler_accept(self->sequence, token)
                  : tokpick_sampler_prompt(self->sequence, &token, 1))
        fail(self, tokpick_last_error());
}

static void adapter_apply(struct llama_sampler *sampler, llama_token_data_array *candidates) {
    adapter *self = (adapter *)sampler->ctx;
    gather(self, candidates);
    candidates->selected = locate(candidates, pick(self, self->logits));
}

static void adapter_reset(struct llama_sampler *sampler) {
    adapter *self = (adapter *)sampler->ctx;
    tokpick_sampler_reset(self->sequence);
    self->has_sampled = false;
    self->error = NULL;
}

static struct llama_sampler *adapter_clone(const struct llama_sampler *sampler) {
    const adapter *self = (const adapter *)sampler->ctx;
    adapter model = *self;
    struct llama_sampler *clone = NULL;
    if (tokpick_sampler_clone(self->sequence, &model.sequence) || wrap(&model, &clone))
        return NULL;
    return clone;
}

static void adapter_free(struct llama_sampler *sampler) { destroy((adapter *)sampler->ctx); }

static struct llama_sampler_i *adapter_interface(void) {
    /* clang-format off */
    static struct llama_sampler_i functions = {
        adapter_name, adapter_accept, adapter_apply, adapter_reset, adapter_clone, adapter_free,
        /* no sampling on the backend */ NULL, NULL, NULL, NULL};
    /* clang-format on */
    return &functions;
}

tokpick_params tokpick_llama_default_params(void) {
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.order = TOKPICK_ORDER_LLAMA_CPP;
    params.temperature = 0.8;
    params.top_k = 40;
    params.top_p = 0.95;
    params.min_p = 0.05;
    params.penalty_window = 64;
    return params;
}

tokpick_status tokpick_llama_create(const tokpick_params *params, const struct llama_vocab *vocab,
                                    size_t max_history, struct llama_sampler **out) {
    if (!out)
        return TOKPICK_BAD_ARGUMENT;
    *out = NULL;
    if (!vocab)
        return TOKPICK_BAD_ARGUMENT;
    size_t size = (size_t)llama_vocab_n_tokens(vocab);
    adapter model = {NULL, NULL, NULL, size, llama_vocab_eos(vocab), false, NULL};
    tokpick_status status = tokpick_sampler_create(params, size, max_history, &model.sequence);
    return status ? status : wrap(&model, out);
}

llama_token tokpick_llama_sample(struct llama_sampler *sampler, struct llama_context *context,
                                 int32_t index) {
    adapter *self = adapter_of(sampler);
    /* A sampler on the backend leaves a token or a shortened array in place of the row. */
    if (!self || llama_get_sampled_token_ith(context, index) != LLAMA_TOKEN_NULL ||
        llama_get_sampled_logits_ith(context, index))
        return llama_sampler_sample(sampler, context, index);

    const struct llama_vocab *vocab = llama_model_get_vocab(llama_get_model(context));
    if ((size_t)llama_vocab_n_tokens(vocab) != self->vocab)
        fail(self, "the sampler was made for another vocabulary");
    llama_token token = pick(self, llama_get_logits_ith(context, index));
    adapter_accept(sampler, token);
    return token;
}

const char *tokpick_llama_error(const struct llama_sampler *sampler) {
    const adapter *self = adapter_of(sampler);
    return self ? self->error : NULL;
}

tokpick_sampler *tokpick_llama_sequence(struct llama_sampler *sampler) {
    adapter *self = adapter_of(sampler);
    return self ? self->sequence : NULL;
}
