/* Kept sets against the real libllama, on every row of the corpus with its history. */
#include <stdlib.h>

#include "corpus.h"
#include "llama_signatures.h"
#include "shorthand.h"

static const char *const breakers[] = {"\n", ":", "\"", "*", "mind the"};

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

/* The chain that llama.cpp's programs build. A window of 0 is everything only in tokpick. */
static struct llama_sampler *stock_chain(const tokpick_params *p) {
    static const int32_t usual[] = {TOKPICK_STAGE_TOP_N_SIGMA, TOKPICK_STAGE_TOP_K,
                                    TOKPICK_STAGE_TYPICAL,     TOKPICK_STAGE_TOP_P,
                                    TOKPICK_STAGE_MIN_P,       TOKPICK_STAGE_XTC,
                                    TOKPICK_STAGE_TEMPERATURE};
    const int32_t size = (int32_t)text.vocab;
    const int32_t window = p->penalty_window > 0 ? (int32_t)p->penalty_window : MOST_TOKENS;
    const int32_t dry_window = p->dry_window > 0 ? (int32_t)p->dry_window : MOST_TOKENS;

    struct llama_sampler *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
    llama_sampler_chain_add(chain, INIT_PENALTIES(&llama_sampler_init_penalties, p, window, size));
    llama_sampler_chain_add(chain, INIT_DRY(&llama_sampler_init_dry, p, dry_window, text.words,
                                            (const char **)breakers, COUNT(breakers)));
    size_t count = p->stages ? p->stage_count : COUNT(usual);
    for (size_t i = 0; i < count; i++) {
        struct llama_sampler *filter = stock_filter(p, p->stages ? p->stages[i] : usual[i], size);
        if (filter)
            llama_sampler_chain_add(chain, filter);
    }
    llama_sampler_chain_add(chain, stock_draw(p));
    return chain;
}

typedef struct difference {
    double distance; /* half the summed difference between the two distributions */
    size_t disputed; /* tokens that only one side keeps */
    double depth; /* how far the logit of one of them lies inside the ends of all that are kept */
    llama_token drawn; /* by llama.cpp */
} difference;

/* Applies llama.cpp's chain to a row, and holds what it leaves against tokpick's probabilities. */
static difference compare(struct llama_sampler *stock, const tokpick_row *row, const float *ours) {
    llama_token_data_array candidates = candidates_of(row);
    llama_sampler_apply(stock, &candidates);

    const float *logits = row->logits;
    static float theirs[TEST_MAX_VOCAB];
    double total = 0, highest = -INFINITY, lowest = INFINITY;
    memset(theirs, 0, sizeof theirs);
    for (size_t i = 0; i < candidates.size; i++)
        total += theirs[candidates.data[i].id] = candidates.data[i].p;
    for (size_t id = 0; id < text.vocab; id++) {
        if (ours[id] + theirs[id] > 0) {
            highest = fmax(highest, logits[id]);
            lowest = fmin(lowest, logits[id]);
        }
    }
    difference found = {.drawn = candidates.data[candidates.selected].id};
    for (size_t id = 0; id < text.vocab; id++) {
        found.distance += fabs(theirs[id] / total - ours[id]) / 2;
        if ((ours[id] > 0) != (theirs[id] > 0) && ours[id] + theirs[id] > 1e-30) {
            found.disputed++;
            found.depth = fmax(found.depth, fmin(highest - logits[id], logits[id] - lowest));
        }
    }
    return found;
}

static void check_setting(tokpick_workspace *ws, size_t index, tokpick_params params) {
    static float probs[TEST_MAX_VOCAB];
    scoped_sampler *ours = create_sampler(&params, text.vocab, MOST_TOKENS);
    scoped_llama *stock = stock_chain(&params);

    size_t differing = 0;
    double worst = 0, depth = 0;
    for (size_t r = 0; r < text.row_count; r++) {
        llama_sampler_accept(stock, text.tokens[r]);
        assert_ok(tokpick_sampler_prompt(ours, &text.tokens[r], 1));
        tokpick_row row = corpus_row(r);
        assert_ok(tokpick_sampler_filter(ours, ws, &row, probs));
        difference found = compare(stock, &row, probs);
        if (params.mirostat_tau > 0) /* it has learnt from its own draw */
            llama_sampler_reset(stock);

        /* llama.cpp's float32 sums over a whole row move its lines a little. */
        differing += found.disputed > 0;
        depth = fmax(depth, params.top_k ? 0 : found.depth); /* those may have edited logits */
        worst = fmax(worst, found.disputed ? 0 : found.distance);
        if (depth > 0.01 || worst > 1e-4)
            fail_msg("setting %zu, row %zu: %zu tokens are disputed, to a depth of %g; distance %g",
                     index, r, found.disputed, depth, found.distance);
    }
    print_message(
        "setting %zu: %zu of %zu sets differ, within %.3f of an end; the others by %.1e\n", index,
        differing, text.row_count, depth, worst);
    assert_true(differing <= (params.top_k ? 2 : text.row_count / 4));
}

TEST(kept_sets_are_llama_cpps) {
    corpus_compute_rows();
    int32_t *sequences;
    size_t length;
    assert_ok(
        tokpick_llama_dry_breakers(text.words, breakers, COUNT(breakers), &sequences, &length));
    const tokpick_params usual = tokpick_llama_default_params();
#define WITH(...)                                                                                  \
    PARAMS(.order = usual.order, .seed = usual.seed, .temperature = usual.temperature,             \
           .penalty_window = usual.penalty_window, .dry_breakers = sequences,                      \
           .dry_breakers_length = length, __VA_ARGS__)
    const tokpick_params settings[] = {
        WITH(.top_k = 40, .top_p = 0.95, .min_p = 0.05),
        WITH(.top_p = 0.8),
        WITH(.min_p = 0.02),
        WITH(.top_k = 200, .min_keep = 8, .top_p = 0.5, .min_p = 0.3),
        WITH(.typical_p = 0.7),
        WITH(.top_k = 100, .min_keep = 12, .typical_p = 0.2),
        WITH(.top_n_sigma = 1.5),
        WITH(.top_k = 500, .xtc_probability = 1),
        WITH(.top_k = 5, .min_keep = 4, .xtc_probability = 1, .xtc_threshold = 0.05),
        WITH(.top_k = 100, .dynatemp_range = 0.5, .dynatemp_exponent = 1.5),
        WITH(.mirostat_tau = 4),
        WITH(.top_k = 20, .repetition_penalty = 1.3),
        WITH(.top_k = 20, .presence_penalty = 0.8, .frequency_penalty = 0.4),
        WITH(.top_k = 20, .dry_multiplier = 0.8),
        WITH(.top_k = 20, .dry_multiplier = 0.05, .dry_base = 300),
        WITH(.top_k = 40, .temperature = 0, .xtc_probability = 1)};
    assert_true(text.row_count >= 300);
    for (size_t i = 0; i < COUNT(settings); i++)
        check_setting(ws, i, settings[i]);
    free(sequences);
}

static void shuffle(int32_t *stages, size_t count, uint64_t seed) {
    for (size_t i = count - 1; i > 0; i--) {
        size_t other = tokpick_stream_seed(seed, i) % (i + 1);
        int32_t stage = stages[i];
        stages[i] = stages[other];
        stages[other] = stage;
    }
}

static bool lists(const tokpick_params *params, int32_t stage) {
    for (size_t i = 0; i < params->stage_count; i++)
        if (params->stages[i] == stage)
            return true;
    return false;
}

/* Top-n-sigma leaves llama.cpp's candidates in place at -inf, which typical turns into NaN. So an
 * order has one of the two. */
TEST(filters_in_any_order_are_llama_cpps) {
    corpus_compute_rows();
    float *probs = scratch(text.vocab, sizeof *probs);
    tokpick_params params = tokpick_llama_default_params();
    size_t compared = 0, differing = 0;
    for (uint64_t order = 0; order < 120; order++) {
        int32_t stages[] = {
            TOKPICK_STAGE_TOP_K, TOKPICK_STAGE_TEMPERATURE,
            TOKPICK_STAGE_TOP_P, TOKPICK_STAGE_MIN_P,
            TOKPICK_STAGE_XTC,   order % 2 ? TOKPICK_STAGE_TYPICAL : TOKPICK_STAGE_TOP_N_SIGMA};
        shuffle(stages, COUNT(stages), order);
        params.stages = stages;
        params.stage_count = COUNT(stages) - order % 3;
        params.top_k = lists(&params, TOKPICK_STAGE_TOP_K) ? 40 : 0;
        params.temperature = lists(&params, TOKPICK_STAGE_TEMPERATURE) ? 1.6 : 1;
        params.top_p = lists(&params, TOKPICK_STAGE_TOP_P) ? 0.85 : 1;
        params.min_p = lists(&params, TOKPICK_STAGE_MIN_P) ? 0.01 : 0;
        params.typical_p = lists(&params, TOKPICK_STAGE_TYPICAL) ? 0.9 : 1;
        params.top_n_sigma = lists(&params, TOKPICK_STAGE_TOP_N_SIGMA) ? 2 : 0;
        params.xtc_probability = lists(&params, TOKPICK_STAGE_XTC);
        scoped_llama *stock = stock_chain(&params);
        for (size_t r = order % 40; r < text.row_count; r += 40, compared++) {
            tokpick_row row = corpus_row(r);
            assert_ok(tokpick_filter(ws, &row, &params, probs));
            differing += compare(stock, &row, probs).distance > 2e-3;
        }
    }
    /* A line that float32 moves past one token changes what every later filter sees. */
    print_message("%zu of %zu distributions differ\n", differing, compared);
    assert_true(differing <= compared / 100);
}

/* Both learn from the token that they drew, so tokpick tries seeds until it draws llama.cpp's. */
static void follow_the_text(tokpick_workspace *ws, const tokpick_params *params) {
    float *probs = scratch(text.vocab, sizeof *probs);
    scoped_sampler *ours = create_sampler(params, text.vocab, MOST_TOKENS);
    scoped_llama *stock = stock_chain(params);
    for (size_t r = 0; r < 100; r++) {
        tokpick_row row = corpus_row(r);
        assert_ok(tokpick_sampler_filter(ours, ws, &row, probs));
        difference found = compare(stock, &row, probs);
        assert_near(found.distance, 0, 1e-4);

        llama_token token = -1;
        for (uint64_t seed = 0; token != found.drawn; seed++) {
            tokpick_sampler_reseed(ours, seed, r);
            assert_ok(tokpick_sampler_sample(ours, ws, &row, &token));
        }
        assert_ok(tokpick_sampler_accept(ours, token));
        llama_sampler_accept(stock, token);
    }
}

TEST(adaptive_p_and_mirostat_learn_as_llama_cpps) {
    corpus_compute_rows();
    const double targets[] = {0.05, 0.3, 0.6, 1}, decays[] = {0.9, 0, 0.99, 0.5};
    tokpick_params params = tokpick_llama_default_params();
    params.top_k = 16;
    params.top_p = 1;
    params.min_p = 0.01;
    for (size_t i = 0; i < COUNT(targets); i++) {
        params.adaptive_target = targets[i];
        params.adaptive_decay = decays[i];
        follow_the_text(ws, &params);
    }
    params.adaptive_target = 0;
    params.mirostat_tau = 1.5;
    follow_the_text(ws, &params);
}
