/* Every parameter of the release, alone and together, at usual values and at its range's ends. */
#include "scenarios.h"

/* clang-format off */
#define EACH_NUMBER(X)                                                                             \
    X(temperature)                                                                                 \
    X(top_k)                                                                                       \
    X(top_p)                                                                                       \
    X(min_p)                                                                                       \
    X(min_keep) X(bias_count) X(repetition_penalty) X(presence_penalty) X(frequency_penalty)       \
        X(penalty_window) X(dry_multiplier) X(dry_base) X(dry_allowed_length) X(dry_window)        \
            X(dry_breakers_length) X(min_tokens) X(end_token_count) X(no_repeat_ngram)             \
                X(bad_words_length) X(top_n_sigma) X(typical_p) X(epsilon_cutoff) X(eta_cutoff)    \
                    X(xtc_probability) X(xtc_threshold) X(dynatemp_range) X(dynatemp_exponent)     \
                        X(mirostat_tau) X(mirostat_eta)
/* clang-format on */

size_t invent_sequences(rng *random, const int32_t *likely, size_t count, int32_t *out) {
    size_t length = 0;
    for (size_t left = 1 + rng_below(random, count); left > 0; left--) {
        for (size_t tokens = 1 + rng_below(random, 3); tokens > 0; tokens--)
            out[length++] = likely[rng_below(random, MAX_LIST)];
        out[length++] = -1;
    }
    return length - rng_below(random, 2);
}

static void invent_filters(rng *random, size_t odds, tokpick_params *p) {
    double share = rng_uniform(random, 0, 1);
    p->temperature = ONE_OF(random, 0, 0.3, 0.7, 0.8, 1, 1, 1, 1.5, 2 * share, 5);
    if (rng_one_in(random, 30))
        p->temperature = ONE_OF(random, 1e-200, 1e-30, 1e-3, 1e3, 1e30, 1e200);
    if (rng_one_in(random, 3))
        p->top_k = (int64_t)ONE_OF(random, -1, 1, 2, 5, 20, 40, 40, 50, 300, 3000, 1e12);
    if (rng_one_in(random, 2))
        p->top_p = ONE_OF(random, 0, 0.5, 0.8, 0.9, 0.95, 0.95, 0.99, 0.999999, share, share);
    if (rng_one_in(random, 3))
        p->min_p = ONE_OF(random, 1e-30, 1e-4, 0.01, 0.05, 0.05, 0.1, share, 1);
    if (rng_one_in(random, odds)) {
        p->min_keep = (int64_t)ONE_OF(random, -1, 1, 2, 2, 3, 5, 100, 1e12);
        if (rng_one_in(random, 2)) /* so that it is met exactly, or missed by one */
            p->top_k = p->min_keep + (int64_t)rng_below(random, 5);
    }
    if (rng_one_in(random, odds))
        p->top_n_sigma = ONE_OF(random, -1, 0.1, 1, 2, 5, 100);
    if (rng_one_in(random, odds))
        p->typical_p = ONE_OF(random, 0, 0.2, 0.9, 0.95, share);
    if (rng_one_in(random, odds))
        p->epsilon_cutoff = ONE_OF(random, 1e-7, 3e-4, 0.01, 0.1, 1);
    if (rng_one_in(random, odds))
        p->eta_cutoff = ONE_OF(random, 1e-7, 3e-4, 0.01, 0.1, 1);
    if (rng_one_in(random, odds)) {
        p->xtc_probability = ONE_OF(random, 0.5, 1, 1);
        p->xtc_threshold = ONE_OF(random, 0, 1e-3, 0.02, 0.1, 0.1, 0.5, 0.6);
    }
    if (rng_one_in(random, odds)) {
        p->dynatemp_range = ONE_OF(random, 0.2, 0.5, 3);
        p->dynatemp_exponent = ONE_OF(random, 0, 0.5, 1, 1, 2);
    }
    if (rng_one_in(random, odds)) {
        p->mirostat_tau = ONE_OF(random, 0.1, 2, 3, 5, 10);
        p->mirostat_eta = ONE_OF(random, 0, 0.1, 0.1, 1);
    }
}

static void invent_edits(rng *random, size_t odds, const int32_t *likely, request *out) {
    tokpick_params *p = &out->params;
    if (rng_one_in(random, odds)) {
        p->bias_ids = out->bias_ids;
        p->bias_values = out->bias_values;
        p->bias_count = 1 + rng_below(random, 12);
        for (size_t i = 0; i < p->bias_count; i++) {
            out->bias_ids[i] = likely[rng_below(random, MAX_LIST)];
            double usual = rng_uniform(random, -5, 5);
            out->bias_values[i] =
                rng_one_in(random, 6) ? ONE_OF(random, -INFINITY, -100, 100, INFINITY) : usual;
        }
    }
    if (rng_one_in(random, 3))
        p->repetition_penalty = ONE_OF(random, 0.5, 1.05, 1.1, 1.3, 2);
    if (rng_one_in(random, odds))
        p->presence_penalty = ONE_OF(random, -1, 0.3, 1.5);
    if (rng_one_in(random, odds))
        p->frequency_penalty = ONE_OF(random, -0.1, 0.1, 0.7);
    if (rng_one_in(random, 2))
        p->penalty_window = (int64_t)ONE_OF(random, -1, 1, 4, 16, 64, 1e12);
    if (rng_one_in(random, odds)) {
        p->dry_multiplier = ONE_OF(random, 0.1, 0.8, 0.8, 5);
        p->dry_base = ONE_OF(random, 1, 1.1, 1.75, 1.75, 1e10);
        p->dry_allowed_length = (int64_t)ONE_OF(random, 1, 2, 2, 4);
        p->dry_window = (int64_t)ONE_OF(random, -1, 0, 3, 16, 100);
        p->dry_breakers = out->dry_breakers;
        if (rng_one_in(random, 2))
            p->dry_breakers_length = invent_sequences(random, likely, 3, out->dry_breakers);
    }
}

static void invent_bans(rng *random, size_t odds, const int32_t *likely, request *out) {
    tokpick_params *p = &out->params;
    if (rng_one_in(random, odds)) {
        p->min_tokens = (int64_t)ONE_OF(random, 0, 1, 5, 30);
        p->end_tokens = out->end_tokens;
        p->end_token_count = 1 + rng_below(random, 3);
        for (size_t i = 0; i < p->end_token_count; i++)
            out->end_tokens[i] = rng_one_in(random, 8) ? MAX_VOCAB : likely[rng_below(random, 8)];
    }
    if (rng_one_in(random, odds))
        p->no_repeat_ngram = (int64_t)ONE_OF(random, -1, 1, 2, 3, 5);
    if (rng_one_in(random, odds)) {
        p->bad_words = out->bad_words;
        p->bad_words_length = invent_sequences(random, likely, 6, out->bad_words);
    }
}

void invent_request(rng *random, const int32_t *likely, request *out) {
    out->params = (tokpick_params)TOKPICK_PARAMS_INIT;
    out->params.order = (tokpick_order)rng_below(random, 3);
    out->params.seed = rng_one_in(random, 2) ? rng_next(random) : rng_below(random, 100);
    invent_filters(random, (size_t)ONE_OF(random, 3, 8, 8, 100), &out->params);
    size_t odds = (size_t)ONE_OF(random, 2, 4, 10);
    invent_edits(random, odds, likely, out);
    invent_bans(random, odds, likely, out);
}

void spoil_request(rng *random, request *spoiled) {
    tokpick_params *p = &spoiled->params;
    double *numbers[] = {&p->temperature,
                         &p->top_p,
                         &p->min_p,
                         &p->repetition_penalty,
                         &p->presence_penalty,
                         &p->frequency_penalty,
                         &p->dry_multiplier,
                         &p->dry_base,
                         &p->top_n_sigma,
                         &p->typical_p,
                         &p->epsilon_cutoff,
                         &p->eta_cutoff,
                         &p->xtc_probability,
                         &p->xtc_threshold,
                         &p->dynatemp_range,
                         &p->dynatemp_exponent,
                         &p->mirostat_tau,
                         &p->mirostat_eta};
    static const int32_t empty_sequence[] = {1, -1, -1, 2}, negative = -2;
    static const double zero = 0;
    switch (rng_below(random, 24)) {
    case 0:
        p->order = (tokpick_order)99;
        break;
    case 1:
        p->dry_allowed_length = 0;
        break;
    case 2:
        p->bad_words = empty_sequence, p->bad_words_length = COUNT(empty_sequence);
        break;
    case 3:
        p->dry_breakers = empty_sequence, p->dry_breakers_length = COUNT(empty_sequence);
        break;
    case 4:
        p->end_tokens = &negative, p->end_token_count = 1;
        break;
    case 5:
        p->bias_ids = &negative, p->bias_values = &zero, p->bias_count = 1;
        break;
    case 6:
        p->bad_words_length = TOKPICK_MAX_HISTORY + 1;
        break;
    case 7:
        p->size = 0;
        break;
    default: {
        double value = ONE_OF(random, NAN, INFINITY, -INFINITY, -1e-9, -0.0, 0, 1e-310, 1.000001);
        *numbers[rng_below(random, COUNT(numbers))] = value;
    }
    }
}

void say_request(const tokpick_params *params) {
    const tokpick_params defaults = TOKPICK_PARAMS_INIT;
    printf("\ngiven order=%d seed=%llu", (int)params->order, (unsigned long long)params->seed);
#define SAY_IF_SET(field)                                                                          \
    if (params->field != defaults.field)                                                           \
        printf(" " #field "=%.9g", (double)params->field);
    EACH_NUMBER(SAY_IF_SET)
}

void say_step_corrections(const tokpick_params *params, const invented_rows *rows) {
    /* DRY's penalty grows without limit, and can sink a logit as low as a mask. */
    bool may_be_masked =
        rows->has_finite_masks || (params->dry_multiplier > 0 && params->dry_base > 1);
    if (may_be_masked && (params->top_n_sigma > 0 || params->dynatemp_range > 0))
        say_correction_applies("finite-masks");
    if (params->min_tokens > 0 && params->end_token_count > 0 && rows->rows[0].mask)
        say_correction_applies("grammar-beats-minimum");
}
