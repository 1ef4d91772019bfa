#include "stock_chain.h"

#include "llama_signatures.h"

/* A window of 0 or less is everything in tokpick, and nothing in llama.cpp. */
static int32_t window(int64_t length, size_t max_history) {
    return length > 0 && (size_t)length < max_history ? (int32_t)length : (int32_t)max_history;
}

/* NULL for a filter that llama.cpp lacks, and for the two that replace its draw. */
static struct llama_sampler *stock_filter(const tokpick_params *p, int32_t stage, int32_t size) {
    size_t keep = p->min_keep > 0 ? (size_t)p->min_keep : 0;
    switch (stage) {
    case TOKPICK_STAGE_TOP_N_SIGMA:
        return llama_sampler_init_top_n_sigma(p->top_n_sigma);
    case TOKPICK_STAGE_TOP_K:
        return llama_sampler_init_top_k(p->top_k > 0 && p->top_k < size ? (int32_t)p->top_k : 0);
    case TOKPICK_STAGE_TYPICAL:
        return llama_sampler_init_typical(p->typical_p, keep);
    case TOKPICK_STAGE_TOP_P:
        return llama_sampler_init_top_p(p->top_p, keep);
    case TOKPICK_STAGE_MIN_P:
        return llama_sampler_init_min_p(p->min_p, keep);
    case TOKPICK_STAGE_XTC:
        return llama_sampler_init_xtc(p->xtc_probability, p->xtc_threshold, keep,
                                      (uint32_t)p->seed);
    case TOKPICK_STAGE_TEMPERATURE:
        return llama_sampler_init_temp_ext(p->temperature, p->dynatemp_range, p->dynatemp_exponent);
    default:
        return NULL;
    }
}

static struct llama_sampler *stock_draw(const tokpick_params *p) {
    uint32_t seed = (uint32_t)p->seed;
    if (p->mirostat_tau > 0)
        return llama_sampler_init_mirostat_v2(seed, p->mirostat_tau, p->mirostat_eta);
    if (p->adaptive_target > 0)
        return llama_sampler_init_adaptive_p(p->adaptive_target, p->adaptive_decay, seed);
    return llama_sampler_init_dist(seed);
}

struct llama_sampler *stock_chain(const tokpick_params *params, const struct llama_vocab *vocab,
                                  size_t max_history, const char *const *breakers,
                                  size_t breaker_count) {
    static const int32_t usual[] = {TOKPICK_STAGE_TOP_N_SIGMA, TOKPICK_STAGE_TOP_K,
                                    TOKPICK_STAGE_TYPICAL,     TOKPICK_STAGE_TOP_P,
                                    TOKPICK_STAGE_MIN_P,       TOKPICK_STAGE_XTC,
                                    TOKPICK_STAGE_TEMPERATURE};
    const tokpick_params *p = params;
    int32_t size = llama_vocab_n_tokens(vocab);

    struct llama_sampler *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
    llama_sampler_chain_add(chain, INIT_PENALTIES(&llama_sampler_init_penalties, p,
                                                  window(p->penalty_window, max_history), size));
    llama_sampler_chain_add(chain,
                            INIT_DRY(&llama_sampler_init_dry, p, window(p->dry_window, max_history),
                                     vocab, (const char **)breakers, breaker_count));
    size_t count = p->stages ? p->stage_count : sizeof usual / sizeof *usual;
    for (size_t i = 0; i < count; i++) {
        struct llama_sampler *filter = stock_filter(p, p->stages ? p->stages[i] : usual[i], size);
        if (filter)
            llama_sampler_chain_add(chain, filter);
    }
    llama_sampler_chain_add(chain, stock_draw(p));
    return chain;
}
