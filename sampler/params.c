#include "sampler/params.h"

typedef struct param_range {
    size_t offset;
    double lowest, highest;
    const char *cause;
} param_range;

#define TP_RANGE(field, lowest, highest, words)                                                    \
    { offsetof(tokpick_params, field), lowest, highest, #field " must be " words }
#define TP_SHARE(field) TP_RANGE(field, 0, 1, "from 0 to 1")
#define TP_FINITE(field) TP_RANGE(field, -DBL_MAX, DBL_MAX, "finite")
#define TP_NOT_NEGATIVE(field) TP_RANGE(field, 0, DBL_MAX, "finite and 0 or more")

static const param_range param_ranges[] = {
    TP_NOT_NEGATIVE(temperature),
    TP_SHARE(top_p),
    TP_SHARE(min_p),
    TP_RANGE(repetition_penalty, DBL_MIN, DBL_MAX, "finite and above 0"),
    TP_FINITE(presence_penalty),
    TP_FINITE(frequency_penalty),
    TP_NOT_NEGATIVE(dry_multiplier),
    TP_RANGE(dry_base, 1, DBL_MAX, "finite and 1 or more"),
    TP_FINITE(top_n_sigma),
    TP_SHARE(typical_p),
    TP_SHARE(epsilon_cutoff),
    TP_SHARE(eta_cutoff),
    TP_SHARE(xtc_probability),
    TP_SHARE(xtc_threshold),
    TP_NOT_NEGATIVE(dynatemp_range),
    TP_NOT_NEGATIVE(dynatemp_exponent),
    TP_NOT_NEGATIVE(mirostat_tau),
    TP_NOT_NEGATIVE(mirostat_eta),
};

static uint64_t magnitude_bits(const double *value) {
    uint64_t bits;
    memcpy(&bits, value, sizeof bits);
    return bits << 1 >> 1;
}

static bool is_number(const double *value) {
    return magnitude_bits(value) <= (uint64_t)0x7ff << 52;
}

/* A subnormal becomes the least normal, which flush-to-zero cannot turn into "off". */
static tokpick_status check_numbers(tokpick_params *params) {

    for (size_t i = 0; i < TP_COUNT(param_ranges); i++) {
        double *value = (double *)(void *)((char *)params + param_ranges[i].offset);
        if (magnitude_bits(value) - 1 < (uint64_t)1 << 52)
            *value = copysign(DBL_MIN, *value);
        TP_REQUIRE(is_number(value) && *value >= param_ranges[i].lowest &&
                       *value <= param_ranges[i].highest,
                   param_ranges[i].cause);
    }
    TP_REQUIRE((unsigned)params->order <= TOKPICK_ORDER_VLLM, "order is not a tokpick_order");
    TP_REQUIRE(params->dry_allowed_length >= 1, "dry_allowed_length must be 1 or more");
    return TOKPICK_OK;
}

static bool are_sequences(const int32_t *ids, size_t length, size_t longest) {
    size_t run = 0;
    for (size_t i = 0; ids && i < length; i++) {
        if (ids[i] < 0 ? ids[i] != -1 || run == 0 : run == longest)
            return false;
        run = ids[i] < 0 ? 0 : run + 1;
    }
    return ids || length == 0;
}

static tokpick_status check_arrays(const tokpick_params *params) {
    if (params->bias_count > TOKPICK_MAX_HISTORY || params->end_token_count > TOKPICK_MAX_HISTORY ||
        params->bad_words_length > TOKPICK_MAX_HISTORY ||
        params->dry_breakers_length > TOKPICK_MAX_HISTORY)
        return tp_fail(TOKPICK_TOO_LARGE, "an array of the parameters is past TOKPICK_MAX_HISTORY");

    TP_REQUIRE(params->bias_count == 0 || (params->bias_ids && params->bias_values),
               "bias_ids or bias_values is NULL");
    for (size_t i = 0; i < params->bias_count; i++)
        TP_REQUIRE(is_number(&params->bias_values[i]), "bias_values must not be NaN");

    TP_REQUIRE(params->end_token_count == 0 || params->end_tokens, "end_tokens is NULL");
    for (size_t i = 0; i < params->end_token_count; i++)
        TP_REQUIRE(params->end_tokens[i] >= 0, "end_tokens must be 0 or more");

    TP_REQUIRE(are_sequences(params->bad_words, params->bad_words_length, SIZE_MAX),
               "bad_words must be sequences of ids, none empty");
    TP_REQUIRE(are_sequences(params->dry_breakers, params->dry_breakers_length, SIZE_MAX),
               "dry_breakers must be sequences of ids, none empty");
    if (!are_sequences(params->dry_breakers, params->dry_breakers_length, TOKPICK_MAX_BREAKER))
        return tp_fail(TOKPICK_TOO_LARGE, "one of dry_breakers is past TOKPICK_MAX_BREAKER");
    return TOKPICK_OK;
}

tokpick_status tp_read_params(tokpick_params *own, const tokpick_params *given) {
    static const tokpick_params defaults = TOKPICK_PARAMS_INIT;
    *own = defaults;
    TP_REQUIRE(tp_read_struct(own, given, TP_SIZE_THROUGH(tokpick_params, min_p)),
               "params is NULL or did not start from TOKPICK_PARAMS_INIT");
    TP_TRY(check_numbers(own));
    return check_arrays(own);
}

tokpick_status tp_check_bias_ids(const tokpick_params *params, size_t vocab) {
    for (size_t i = 0; i < params->bias_count; i++)
        TP_REQUIRE((size_t)params->bias_ids[i] < vocab, "bias_ids must be inside the row");
    return TOKPICK_OK;
}

tokpick_status tp_check_vocab(size_t vocab) {
    TP_REQUIRE(vocab > 0, "vocab must be 1 or more");
    if (vocab > TOKPICK_MAX_VOCAB)
        return tp_fail(TOKPICK_TOO_LARGE, "vocab is past TOKPICK_MAX_VOCAB");
    return TOKPICK_OK;
}

tokpick_status tokpick_params_check(const tokpick_params *params, size_t vocab) {
    tokpick_params own;
    TP_TRY(tp_check_vocab(vocab));
    TP_TRY(tp_read_params(&own, params));
    return tp_check_bias_ids(&own, vocab);
}
