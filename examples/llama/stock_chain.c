#include "stock_chain.h"

/* A window of 0 or less is everything in tokpick, and nothing in llama.cpp. */
static int32_t window(int64_t length, size_t max_history) {
    return length > 0 && (size_t)length < max_history ? (int32_t)length : (int32_t)max_history;
}

struct llama_sampler *stock_chain(const tokpick_params *params, const struct llama_vocab *vocab,
                                  size_t max_history, const char *const *breakers,
                                  size_t breaker_count) {
    const tokpick_params *p = params;
    int32_t size = llama_vocab_n_tokens(vocab);
    size_t keep = p->min_keep > 0 ? (size_t)p->min_keep : 0;
    uint32_t seed = (uint32_t)p->seed;

    struct llama_sampler *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
    for (size_t i = 0; i < p->bias_count; i++) {
        llama_logit_bias bias = {p->bias_ids[i], (float)p->bias_values[i]};
        llama_sampler_chain_add(chain, llama_sampler_init_logit_bias(size, 1, &bias));
    }
    struct llama_sampler *stages[] = {
        llama_sampler_init_penalties(window(p->penalty_window, max_history), p->repetition_penalty,
                                     p->frequency_penalty, p->presence_penalty),
        llama_sampler_init_dry(vocab, (int32_t)max_history, p->dry_multiplier, p->dry_base,
                               (int32_t)p->dry_allowed_length, window(p->dry_window, max_history),
                               (const char **)breakers, breaker_count),
        llama_sampler_init_top_n_sigma(p->top_n_sigma),
        llama_sampler_init_top_k(p->top_k > 0 && p->top_k < size ? (int32_t)p->top_k : 0),
        llama_sampler_init_typical(p->typical_p, keep),
        llama_sampler_init_top_p(p->top_p, keep),
        llama_sampler_init_min_p(p->min_p, keep),
        llama_sampler_init_xtc(p->xtc_probability, p->xtc_threshold, keep, seed),
        llama_sampler_init_temp_ext(p->temperature, p->dynatemp_range, p->dynatemp_exponent),
        p->mirostat_tau > 0 ? llama_sampler_init_mirostat_v2(seed, p->mirostat_tau, p->mirostat_eta)
                            : llama_sampler_init_dist(seed),
        NULL,
    };
    for (struct llama_sampler **stage = stages; *stage; stage++)
        llama_sampler_chain_add(chain, *stage);
    return chain;
}
