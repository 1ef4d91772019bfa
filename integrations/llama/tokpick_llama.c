/* The llama_sampler, and the direct calls. */
#include "tokpick_llama.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tokpick_llama_candidates.h"
#include "tokpick_llama_source.h"

enum {
    MAX_RANKED = 64,      /* a larger kept set is written back unranked, as llama.cpp's draw does */
    MAX_QUESTIONS = 1024, /* tokens put to a grammar at once */
};

typedef struct adapter {
    tokpick_sampler *sequence;
    tokpick_workspace *ws;
    float *logits; /* where apply gathers the candidates */
    const struct llama_vocab *tokens;
    size_t vocab, max_history;
    uint64_t fresh_seed; /* what now stands for LLAMA_DEFAULT_SEED, or that itself */
    const char *error;
    tokpick_llama_head *head;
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

/* The seed is looked up, not remembered, since the host may change it through the sequence. */
static void replace_seed(adapter *self, uint64_t stale) {
    if (tokpick_sampler_params(self->sequence)->seed != stale)
        return;
    struct llama_sampler *entropy = llama_sampler_init_dist(LLAMA_DEFAULT_SEED);
    self->fresh_seed = tokpick_stream_seed(llama_sampler_get_seed(entropy), self->fresh_seed);
    llama_sampler_free(entropy);
    tokpick_sampler_reseed(self->sequence, self->fresh_seed, TOKPICK_FOLLOW_TEXT);
}

static tokpick_status step(adapter *self, const tokpick_row *row, const tokpick_outputs *outputs) {
    replace_seed(self, LLAMA_DEFAULT_SEED);
    return tokpick_sampler_step(self->sequence, self->ws, row, outputs);
}

/* ---- Arrays of candidates ----------------------------------------------------------------- */

/* Earlier samplers may have sorted or cut the array. Putting each logit back at its id keeps ties,
 * penalties and noise, and so the token, independent of that. */
static void gather(adapter *self, const llama_token_data_array *candidates) {
    const llama_token_data *data = candidates->data;
    const size_t vocab = self->vocab, count = candidates->size;
    float *logits = self->logits;
    if (count != vocab)
        for (size_t id = 0; id < vocab; id++)
            logits[id] = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        if ((size_t)data[i].id >= vocab) {
            fail(self, "a candidate is outside the vocabulary");
            return;
        }
        logits[data[i].id] = data[i].logit;
    }
}

static tokpick_status draw_and_write_back(adapter *self, llama_token_data_array *candidates) {
    int32_t token, ids[MAX_RANKED + 1];
    float logprobs[MAX_RANKED + 1];
    tokpick_outputs outputs = TOKPICK_OUTPUTS_INIT;
    outputs.scores = TOKPICK_PROCESSED_LOGPROBS;
    outputs.tokens = &token;
    outputs.top_n = MAX_RANKED + 1;
    outputs.top_ids = ids;
    outputs.top_logprobs = logprobs;
    tokpick_row row = tokpick_row_f32(self->logits, self->vocab);
    tokpick_status status = step(self, &row, &outputs);
    if (status)
        return status;
    if (ids[MAX_RANKED] < 0)
        write_ranked(self->logits, ids, logprobs, token, candidates);
    else if (!(status = tokpick_sampler_filter(self->sequence, self->ws, &row, self->logits)))
        write_unranked(self->logits, token, candidates);
    return status;
}

/* ---- The llama_sampler -------------------------------------------------------------------- */

static const char *adapter_name(const struct llama_sampler *sampler) {
    (void)sampler;
    return "tokpick";
}

/* Done only when the history is full, so it also covers parameters that the host set later. */
static tokpick_status start_forgetting(adapter *self) {
    tokpick_params params = *tokpick_sampler_params(self->sequence);
    int64_t longest = (int64_t)self->max_history;
    params.endless = 1;
    if (params.penalty_window > longest)
        params.penalty_window = longest;
    if (params.dry_window > longest || params.dry_window <= 0)
        params.dry_window = longest;
    return tokpick_sampler_set_params(self->sequence, &params);
}

static tokpick_status append(adapter *self, llama_token token) {
    bool is_answering = tokpick_sampler_pending(self->sequence) >= 0 ||
                        tokpick_sampler_position(self->sequence) > 0;
    return is_answering ? tokpick_sampler_accept(self->sequence, token)
                        : tokpick_sampler_prompt(self->sequence, &token, 1);
}

static void adapter_accept(struct llama_sampler *sampler, llama_token token) {
    adapter *self = (adapter *)sampler->ctx;
    if (append(self, token) && (start_forgetting(self) || append(self, token)))
        fail(self, tokpick_last_error());
}

static void adapter_apply(struct llama_sampler *sampler, llama_token_data_array *candidates) {
    adapter *self = (adapter *)sampler->ctx;
    gather(self, candidates);
    if (!self->error && draw_and_write_back(self, candidates))
        fail(self, tokpick_last_error());
    if (self->error)
        select_after_failure(self->tokens, candidates);
}

static void adapter_reset(struct llama_sampler *sampler) {
    adapter *self = (adapter *)sampler->ctx;
    tokpick_sampler_reset(self->sequence);
    replace_seed(self, self->fresh_seed);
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

/* The fields that follow these differ between releases, and are all optional. */
#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#endif
static struct llama_sampler_i *adapter_interface(void) {
    static struct llama_sampler_i functions = {adapter_name,  adapter_accept, adapter_apply,
                                               adapter_reset, adapter_clone,  adapter_free};
    return &functions;
}

tokpick_params tokpick_llama_default_params(void) {
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.order = TOKPICK_ORDER_LLAMA_CPP;
    params.seed = LLAMA_DEFAULT_SEED;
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
    /* Room beyond the longest window lets the history forget in large steps, and so seldom. */
    size_t capacity = max_history < TOKPICK_MAX_HISTORY / 2 ? 2 * max_history + 1 : max_history;
    size_t size = (size_t)llama_vocab_n_tokens(vocab);
    adapter model = {NULL, NULL, NULL, vocab, size, capacity / 2, LLAMA_DEFAULT_SEED, NULL, NULL};
    tokpick_status status = tokpick_sampler_create(params, size, capacity, &model.sequence);
    if (status)
        return status;
    replace_seed(&model, LLAMA_DEFAULT_SEED);
    return wrap(&model, out);
}

/* ---- The direct calls --------------------------------------------------------------------- */

/* A sampler on the backend leaves a token or a shortened array in place of the row. */
static bool has_row(struct llama_context *context, int32_t index) {
    return llama_get_sampled_token_ith(context, index) == LLAMA_TOKEN_NULL &&
           !llama_get_sampled_logits_ith(context, index);
}

void tokpick_llama_ask_grammar(void *grammar, const int32_t *ids, size_t count, uint8_t *legal) {
    llama_token_data data[MAX_QUESTIONS];
    for (size_t done = 0; done < count; done += MAX_QUESTIONS) {
        size_t size = count - done < MAX_QUESTIONS ? count - done : (size_t)MAX_QUESTIONS;
        for (size_t i = 0; i < size; i++) {
            llama_token_data question = {ids[done + i], 0, 0};
            data[i] = question;
        }
        llama_token_data_array questions = {data, size, -1, false};
        llama_sampler_apply((struct llama_sampler *)grammar, &questions);
        for (size_t i = 0; i < size; i++)
            legal[done + i] = data[i].logit != -INFINITY;
    }
}

static const char *obstacle(const adapter *self, struct llama_context *context, int32_t index) {
    if (!self || !context)
        return "a context and one of tokpick's samplers are needed";
    if (self->error)
        return self->error;
    if ((size_t)llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context))) !=
        self->vocab)
        return "the sampler was made for another vocabulary";
    return has_row(context, index) ? NULL : "the backend has sampled this output";
}

tokpick_status tokpick_llama_step(struct llama_sampler *sampler, struct llama_context *context,
                                  int32_t index, const uint32_t *mask, size_t mask_words,
                                  struct llama_sampler *grammar, const tokpick_outputs *outputs) {
    if (!outputs || !outputs->tokens)
        return TOKPICK_BAD_ARGUMENT;
    adapter *self = adapter_of(sampler);
    const char *cause = obstacle(self, context, index);
    if (cause) {
        *outputs->tokens = LLAMA_TOKEN_NULL;
        if (outputs->statuses)
            *outputs->statuses = TOKPICK_BAD_ARGUMENT;
        if (outputs->causes)
            *outputs->causes = cause;
        return TOKPICK_BAD_ARGUMENT;
    }

    tokpick_llama_head *head = self->head;
    tokpick_row row =
        head ? head->row(head, context, index, tokpick_sampler_params(self->sequence), outputs)
             : tokpick_row_f32(llama_get_logits_ith(context, index), self->vocab);
    row.mask = mask;
    row.mask_words = mask_words;
    row.grammar = grammar ? tokpick_llama_ask_grammar : NULL;
    row.grammar_context = grammar;
    tokpick_outputs unaccepted = *outputs;
    unaccepted.accept = 0;
    tokpick_status status = step(self, &row, &unaccepted);
    if (head)
        head->done(head);
    if (!status && outputs->accept) {
        llama_sampler_accept(grammar, *outputs->tokens);
        adapter_accept(sampler, *outputs->tokens);
    }
    return status;
}

llama_token tokpick_llama_sample(struct llama_sampler *sampler, struct llama_context *context,
                                 int32_t index) {
    adapter *self = adapter_of(sampler);
    if (!self || !has_row(context, index))
        return llama_sampler_sample(sampler, context, index);

    llama_token token;
    const char *cause;
    tokpick_outputs outputs = TOKPICK_OUTPUTS_INIT;
    outputs.tokens = &token;
    outputs.causes = &cause;
    if (tokpick_llama_step(sampler, context, index, NULL, 0, NULL, &outputs)) {
        fail(self, cause);
        token = llama_vocab_eos(self->tokens);
    }
    adapter_accept(sampler, token);
    return token;
}

bool tokpick_llama_use_head(struct llama_sampler *sampler, tokpick_llama_head *head) {
    adapter *self = adapter_of(sampler);
    if (self)
        self->head = head;
    return self != NULL;
}

const char *tokpick_llama_error(const struct llama_sampler *sampler) {
    const adapter *self = adapter_of(sampler);
    return self ? self->error : NULL;
}

tokpick_sampler *tokpick_llama_sequence(struct llama_sampler *sampler) {
    adapter *self = adapter_of(sampler);
    return self ? self->sequence : NULL;
}
