/* llama.cpp's own samplers, chained so as to give tokpick's distribution. Two builds are loaded
 * side by side, and each is timed with the fill of its candidate array and without. */
#include <dlfcn.h>

#include "llama_signatures.h"
#include "peers.h"

typedef struct chain {
    void *library;
    struct llama_sampler *sampler;
    __typeof__(llama_sampler_apply) *apply;
    llama_token_data *data;
    llama_token_data_array candidates;
} chain;

#define FROM(self, function) ((__typeof__(function) *)dlsym((self)->library, #function))
#define ADD(self, kind, ...) append(self, FROM(self, llama_sampler_init_##kind)(__VA_ARGS__))

static void append(chain *self, struct llama_sampler *sampler) {
    FROM(self, llama_sampler_chain_add)(self->sampler, sampler);
}

static bool supports(const task *what) {
    const tokpick_params *p = &what->params;
    return is_plain(what, A_TOKEN) && p->epsilon_cutoff == 0 && p->eta_cutoff == 0 &&
           p->no_repeat_ngram == 0;
}

static void add_samplers(chain *self, const tokpick_params *p, int32_t history, int32_t vocab) {
    if (p->repetition_penalty != 1)
        append(self, INIT_PENALTIES(FROM(self, llama_sampler_init_penalties), p, history, vocab));
    if (p->dry_multiplier > 0) /* with no breakers it needs no vocabulary */
        append(self, INIT_DRY(FROM(self, llama_sampler_init_dry), p, history, NULL, NULL, 0));
    if (p->top_n_sigma > 0)
        ADD(self, top_n_sigma, p->top_n_sigma);
    if (p->top_k > 0)
        ADD(self, top_k, p->top_k);
    if (p->dynatemp_range > 0 || (p->temperature != 0 && p->temperature != 1))
        ADD(self, temp_ext, p->temperature, p->dynatemp_range, p->dynatemp_exponent);
    if (p->top_p < 1)
        ADD(self, top_p, p->top_p, 0);
    if (p->min_p > 0)
        ADD(self, min_p, p->min_p, 0);
    if (p->typical_p < 1)
        ADD(self, typical, p->typical_p, 0);
    if (p->xtc_probability > 0)
        ADD(self, xtc, p->xtc_probability, p->xtc_threshold, 0, 1);

    if (p->temperature == 0)
        ADD(self, greedy, );
    else if (p->mirostat_tau > 0)
        ADD(self, mirostat_v2, 1, p->mirostat_tau, p->mirostat_eta);
    else
        ADD(self, dist, 1);
}

static void open_chain(job *work, const char *path) {
    chain *self = work->state = job_allocate(sizeof *self);
    self->library = peer_library(path);
    self->apply = FROM(self, llama_sampler_apply);
    self->data = job_allocate(work->rows->length * sizeof *self->data);
    self->sampler = FROM(self, llama_sampler_chain_init)((llama_sampler_chain_params){true});

    size_t count;
    int32_t *tokens = job_tokens(work, &count);
    add_samplers(self, &work->params, (int32_t)count, (int32_t)work->rows->length);
    __typeof__(llama_sampler_accept) *accept = FROM(self, llama_sampler_accept);
    for (size_t i = 0; i < count; i++)
        accept(self->sampler, tokens[i]);
}

static void open_stock(job *work) { open_chain(work, BENCH_PEERS "/lib/libllama.so"); }

static void open_native(job *work) { open_chain(work, NATIVE_BUILD("llama", work->isa)); }

/* As llama_sampler_sample does it. */
static void fill(job *work) {
    chain *self = work->state;
    const float *logits = work->row.logits;
    llama_token_data *data = self->data;
    for (llama_token id = 0, count = (llama_token)work->row.length; id < count; id++)
        data[id] = (llama_token_data){id, logits[id], 0};
    self->candidates = (llama_token_data_array){data, work->row.length, -1, false};
}

static void apply(job *work) {
    chain *self = work->state;
    self->apply(self->sampler, &self->candidates);
    work->token = self->candidates.data[self->candidates.selected].id;
}

static void fill_and_apply(job *work) {
    fill(work);
    apply(work);
}

static void close_chain(job *work) {
    chain *self = work->state;
    FROM(self, llama_sampler_free)(self->sampler);
}

static peer *add_build(const char *name, const char *name_without_fill, job_step *open) {
    peer *whole = peer_add(name, supports, (procedure){open, NULL, fill_and_apply, close_chain});
    peer *part = peer_add(name_without_fill, supports, (procedure){open, fill, apply, close_chain});
    part->from = ALL_PEERS;
    whole->needs_vectors = part->needs_vectors = open == open_native;
    return whole;
}

AT_START static void add(void) {
    peer *stock = add_build("llama.cpp", "llama.cpp-nofill", open_stock);
    stock->version = "b9222; native: as in llama-cpp-python 0.3.23";
    add_build("llama.cpp-native", "llama.cpp-native-nofill", open_native);
}
