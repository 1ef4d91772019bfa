#include "sampler/params.h"

#include "dispatch/guard.h"
#include "sampler/noise.h"

typedef struct param_entry {
    tokpick_param_info info;
    const char *cause, *unlisted_cause;
} param_entry;

static const char *const order_names[] = {"default", "llama.cpp", "vllm", NULL};
static const char *const stage_names[] = {"top_n_sigma", "top_k",    "temperature", "top_p",
                                          "min_p",       "typical",  "epsilon",     "eta",
                                          "xtc",         "mirostat", "adaptive_p",  NULL};
TP_STATIC_ASSERT(TP_COUNT(stage_names) == TP_STAGE_COUNT + 1, every_stage_has_a_name);

static const tokpick_params default_params = TOKPICK_PARAMS_INIT;

/* clang-format off */
#define TP_ENTRY(name, type, field, initial, lowest, highest, range, help, names, stage)           \
    {{#name, TOKPICK_PARAM_##type, offsetof(tokpick_params, field), initial, lowest, highest,      \
      range, help, names, stage}, #name " must be " range,                                         \
     (stage) < 0 ? NULL : #name " is set, but stages leaves its filter out"}
#define TP_NUMBER(name, type, initial, lowest, highest, range, help)                               \
    TP_ENTRY(name, type, name, initial, lowest, highest, range, help, NULL, -1)
#define TP_SHARE(name, initial, help) TP_NUMBER(name, DOUBLE, initial, 0, 1, "from 0 to 1", help)
/* The number that turns a filter on. */
#define TP_FILTER(stage, name, type, initial, lowest, highest, range, help)                        \
    TP_ENTRY(name, type, name, initial, lowest, highest, range, help, NULL, TOKPICK_STAGE_##stage)
#define TP_FILTER_SHARE(stage, name, initial, help)                                                \
    TP_FILTER(stage, name, DOUBLE, initial, 0, 1, "from 0 to 1", help)
#define TP_FILTER_AMOUNT(stage, name, help)                                                        \
    TP_FILTER(stage, name, DOUBLE, 0, 0, DBL_MAX, "finite and 0 or more", help)
#define TP_FINITE(name, help) TP_NUMBER(name, DOUBLE, 0, -DBL_MAX, DBL_MAX, "finite", help)
#define TP_AT_LEAST(lowest, name, initial, help)                                                   \
    TP_NUMBER(name, DOUBLE, initial, lowest, DBL_MAX, "finite and " #lowest " or more", help)
#define TP_INTEGER(name, help) TP_NUMBER(name, INT64, 0, -0x1p63, 0x1p63, "an integer", help)
#define TP_IDS(name, help) TP_NUMBER(name, IDS, 0, 0, 0, "0 or more", help)
#define TP_SEQUENCES(name, help)                                                                   \
    TP_NUMBER(name, SEQUENCES, 0, 0, 0, "sequences of ids, none empty", help)

/* The one table of parameters. Saved samplers follow its order, so new rows go at the end. */
static const param_entry param_table[] = {
    TP_ENTRY(order, ORDER, order, 0, 0, TOKPICK_ORDER_VLLM, "a tokpick_order",
             "whose order of filters and conventions to follow", order_names, -1),
    TP_NUMBER(seed, UINT64, 0, 0, 0x1p64, "from 0 to 2^64 - 1",
              "the same seed and text give the same tokens"),
    TP_FILTER_AMOUNT(TEMPERATURE, temperature, "divides the logits; 0 picks the top token"),
    TP_FILTER(TOP_K, top_k, INT64, 0, -0x1p63, 0x1p63, "an integer",
              "keep this many of the best tokens; off at 0"),
    TP_FILTER_SHARE(TOP_P, top_p, 1, "keep the best until they total this; off at 1"),
    TP_FILTER_SHARE(MIN_P, min_p, 0, "keep tokens this share as likely as the best"),
    TP_INTEGER(min_keep, "probability filters leave at least this many"),
    TP_ENTRY(bias, BIAS, bias_ids, 0, 0, 0, "ids inside the row, and values that are not NaN",
             "add to logits; -inf bans and +inf forces", NULL, -1),
    TP_NUMBER(repetition_penalty, DOUBLE, 1, DBL_MIN, DBL_MAX, "finite and above 0",
              "scale the logits of seen tokens; off at 1"),
    TP_FINITE(presence_penalty, "subtract this from each token of the output"),
    TP_FINITE(frequency_penalty, "subtract this for each occurrence in the output"),
    TP_INTEGER(penalty_window, "latest tokens that penalties see; all at 0"),
    TP_AT_LEAST(0, dry_multiplier, 0, "DRY's penalty for extending a repeat; off at 0"),
    TP_AT_LEAST(1, dry_base, 1.75, "DRY's growth with each repeated token"),
    TP_NUMBER(dry_allowed_length, INT64, 2, 1, 0x1p63, "1 or more",
              "the shortest repeat that DRY penalises"),
    TP_INTEGER(dry_window, "latest tokens that DRY sees; all at 0"),
    TP_SEQUENCES(dry_breakers, "sequences that end a repeat"),
    TP_INTEGER(min_tokens, "ban the end tokens until the output has this many"),
    TP_IDS(end_tokens, "the tokens that end the output"),
    TP_INTEGER(no_repeat_ngram, "no run of this many tokens comes twice; off at 0"),
    TP_SEQUENCES(bad_words, "sequences that are never completed"),
    TP_FILTER(TOP_N_SIGMA, top_n_sigma, DOUBLE, 0, -DBL_MAX, DBL_MAX, "finite",
              "keep logits within this many deviations of the best"),
    TP_FILTER_SHARE(TYPICAL, typical_p, 1, "keep this mass nearest the entropy; off at 1"),
    TP_FILTER_SHARE(EPSILON, epsilon_cutoff, 0, "keep probabilities of at least this"),
    TP_FILTER_SHARE(ETA, eta_cutoff, 0, "as epsilon, with a lower threshold at high entropy"),
    TP_FILTER_SHARE(XTC, xtc_probability, 0, "the chance that XTC drops the top choices"),
    TP_SHARE(xtc_threshold, 0.1, "how likely one of XTC's top choices is"),
    TP_FILTER_AMOUNT(TEMPERATURE, dynatemp_range,
                     "entropy moves the temperature this far each way"),
    TP_AT_LEAST(0, dynatemp_exponent, 1, "the exponent of that entropy"),
    TP_FILTER_AMOUNT(MIROSTAT, mirostat_tau, "Mirostat 2's target surprisal in bits; off at 0"),
    TP_AT_LEAST(0, mirostat_eta, 0.1, "Mirostat's learning rate"),
    TP_FILTER_SHARE(ADAPTIVE_P, adaptive_target, 0,
                    "adaptive-p favours tokens this likely; off at 0"),
    TP_NUMBER(adaptive_decay, DOUBLE, 0.9, 0, 0.99, "from 0 to 0.99",
              "how slowly adaptive-p forgets earlier tokens"),
    TP_ENTRY(stages, STAGES, stages, 0, 0, 0, "distinct filters, with Mirostat or adaptive-p last",
             "the filters to run, in order", stage_names, -1),
    TP_NUMBER(endless, INT64, 0, 0, 1, "0 or 1", "a full history forgets what no window needs"),
    TP_IDS(allowed_ids, "ban every token but these"),
};
/* clang-format on */

const tokpick_param_info *tokpick_param_at(size_t index) {
    return index < TP_COUNT(param_table) ? &param_table[index].info : NULL;
}

/* A subnormal becomes the least normal, which flush-to-zero cannot turn into "off". */
TP_INLINE bool read_double(double *value, const tokpick_param_info *info) {
    if (tp_magnitude_bits(value) - 1 < (uint64_t)1 << 52)
        *value = copysign(DBL_MIN, *value);
    return tp_is_number(value) && *value >= info->lowest && *value <= info->highest;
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

TP_HOT int32_t tp_steering_stage(const tokpick_params *params) {
    if (params->mirostat_tau == 0 && params->adaptive_target == 0)
        return -1;
    int32_t stage = params->mirostat_tau > 0 ? TOKPICK_STAGE_MIROSTAT : TOKPICK_STAGE_ADAPTIVE_P;
    return tp_runs_stage(params, stage) ? stage : -1;
}

static bool are_stages(const tokpick_params *params) {
    uint32_t listed = 0;
    for (size_t i = 0; i < params->stage_count; i++) {
        int32_t stage = params->stages[i];
        if (stage < 0 || stage >= TP_STAGE_COUNT || listed >> stage & 1)
            return false;
        listed |= 1u << stage;
    }
    int32_t steering = tp_steering_stage(params);
    return steering < 0 || params->stages[params->stage_count - 1] == steering;
}

/* The array is not empty. */
static tokpick_status check_ids(tokpick_params *params, const param_entry *entry) {
    const int32_t *ids = *tp_param_ids(params, &entry->info);
    size_t count = *tp_param_count(params, &entry->info);
    TP_LIMIT(count <= TOKPICK_MAX_HISTORY,
             "an array of the parameters is past TOKPICK_MAX_HISTORY");
    TP_REQUIRE(are_sequences(ids, count, SIZE_MAX), entry->cause);
    for (size_t i = 0; entry->info.type == TOKPICK_PARAM_IDS && i < count; i++)
        TP_REQUIRE(ids[i] >= 0, entry->cause);
    TP_REQUIRE(entry->info.type != TOKPICK_PARAM_STAGES || are_stages(params), entry->cause);
    return TOKPICK_OK;
}

static tokpick_status check_biases(const tokpick_params *params) {
    TP_LIMIT(params->bias_count <= TOKPICK_MAX_HISTORY, "bias_count is past TOKPICK_MAX_HISTORY");
    TP_REQUIRE(params->bias_count == 0 || (params->bias_ids && params->bias_values),
               "bias_ids or bias_values is NULL");
    for (size_t i = 0; i < params->bias_count; i++)
        TP_REQUIRE(tp_is_number(&params->bias_values[i]), "bias_values must not be NaN");
    return TOKPICK_OK;
}

/* False if the parameter is a number, and is out of its range. */
TP_INLINE bool read_number(tokpick_params *params, const tokpick_param_info *info) {
    void *field = (char *)params + info->offset;
    if (info->type == TOKPICK_PARAM_DOUBLE)
        return read_double((double *)field, info);
    if (info->type == TOKPICK_PARAM_ORDER)
        return (unsigned)*(tokpick_order *)field <= (unsigned)info->highest;
    return info->type != TOKPICK_PARAM_INT64 || info->lowest == -0x1p63 ||
           ((double)*(int64_t *)field >= info->lowest &&
            (double)*(int64_t *)field <= info->highest);
}

/* The table and the struct both begin with the parameters that most steps set. Unrolled, their
 * checks read nothing of the table, which a model's run leaves out of every cache. */
#define TP_COMMON_PARAMS 7
#define TP_COMMON_BYTES offsetof(tokpick_params, bias_ids)

static TP_HOT tokpick_status read_common(tokpick_params *own, const tokpick_params *params) {
    TP_REQUIRE_STRUCT(params, "TOKPICK_PARAMS_INIT");
    *own = *params;
    TP_UNROLL
    for (size_t i = 0; i < TP_COMMON_PARAMS; i++)
        TP_REQUIRE(read_number(own, &param_table[i].info), param_table[i].cause);
    return TOKPICK_OK;
}

/* Whether all the others have their defaults' bits, and so need no check. */
static bool has_only_common(const tokpick_params *params) {
    size_t differences = 0;
    TP_UNROLL
    for (size_t at = TP_COMMON_BYTES; at < sizeof *params; at += sizeof(size_t)) {
        size_t given, initial;
        memcpy(&given, (const char *)params + at, sizeof given);
        memcpy(&initial, (const char *)&default_params + at, sizeof initial);
        differences |= given ^ initial;
    }
    return differences == 0;
}

static tokpick_status read_others(tokpick_params *own) {
    for (size_t i = TP_COMMON_PARAMS; i < TP_COUNT(param_table); i++) {
        const param_entry *entry = &param_table[i];
        TP_REQUIRE(read_number(own, &entry->info), entry->cause);
        if (tp_is_id_array(&entry->info) && *tp_param_count(own, &entry->info) > 0)
            TP_TRY(check_ids(own, entry));
    }
    TP_LIMIT(are_sequences(own->dry_breakers, own->dry_breakers_length, TOKPICK_MAX_BREAKER),
             "one of dry_breakers is past TOKPICK_MAX_BREAKER");
    TP_REQUIRE(own->mirostat_tau == 0 || own->adaptive_target == 0,
               "adaptive_target must be 0 while Mirostat is on");
    return check_biases(own);
}

tokpick_status tp_read_params(tokpick_params *own, const tokpick_params *params) {
    TP_TRY(read_common(own, params));
    return has_only_common(own) ? TOKPICK_OK : read_others(own);
}

/* ---- Settings that cannot act ---- */

static bool turns_filter_on(const tokpick_params *params, const tokpick_param_info *info) {
    const void *field = (const char *)params + info->offset;
    if (info->type == TOKPICK_PARAM_INT64)
        return *(const int64_t *)field > 0;
    double value = *(const double *)field;
    if (field == &params->temperature)
        return value != 0 && value != 1;
    return info->initial == 1 ? value < 1 : value > 0;
}

static tokpick_status check_filters_listed(const tokpick_params *params) {
    for (size_t i = 0; i < TP_COUNT(param_table); i++) {
        const tokpick_param_info *info = &param_table[i].info;
        TP_REQUIRE(info->stage < 0 || tp_runs_stage(params, info->stage) ||
                       !turns_filter_on(params, info),
                   param_table[i].unlisted_cause);
    }
    return TOKPICK_OK;
}

static tokpick_status check_all_can_act(const tokpick_params *params) {
    TP_REQUIRE(params->min_tokens <= 0 || params->end_token_count > 0,
               "min_tokens needs end_tokens to ban");
    return params->stages ? check_filters_listed(params) : TOKPICK_OK;
}

#define TP_NEEDS_HISTORY(is_off, name)                                                             \
    TP_REQUIRE(is_off, name " needs the tokens so far, which only a sampler has")

TP_HOT tokpick_status tp_read_bare_params(tokpick_params *own, const tokpick_params *given) {
    TP_TRY(read_common(own, given));
    if (TP_LIKELY(has_only_common(own)))
        return TOKPICK_OK;
    TP_TRY(read_others(own));
    TP_NEEDS_HISTORY(own->repetition_penalty == 1, "repetition_penalty");
    TP_NEEDS_HISTORY(own->presence_penalty == 0, "presence_penalty");
    TP_NEEDS_HISTORY(own->frequency_penalty == 0, "frequency_penalty");
    TP_NEEDS_HISTORY(own->dry_multiplier == 0, "dry_multiplier");
    TP_NEEDS_HISTORY(own->no_repeat_ngram <= 0, "no_repeat_ngram");
    TP_NEEDS_HISTORY(are_sequences(own->bad_words, own->bad_words_length, 1),
                     "bad_words with a word of several tokens");
    return check_all_can_act(own);
}

/* ---- What a user means by the parameters that they name ---- */

TP_STATIC_ASSERT(TP_COUNT(param_table) <= 64, every_parameter_has_a_bit);

static tokpick_status resolve(tokpick_params *params, uint64_t named, bool has_position) {
    TP_REQUIRE_STRUCT(params, "TOKPICK_PARAMS_INIT");
    bool has_filter = false, has_temperature = false, has_seed = false;
    for (size_t i = 0; i < TP_COUNT(param_table) && named >> i; i++) {
        const tokpick_param_info *info = &param_table[i].info;
        if (named >> i & 1) {
            has_filter |= info->stage >= 0 || info->type == TOKPICK_PARAM_STAGES;
            has_temperature |= info->offset == offsetof(tokpick_params, temperature);
            has_seed |= info->offset == offsetof(tokpick_params, seed);
        }
    }
    double temperature = has_filter && !has_temperature ? 1 : params->temperature;
    bool uses_noise = temperature > 0 || params->dynatemp_range > 0 ||
                      params->xtc_probability > 0 ||
                      !tp_runs_stage(params, TOKPICK_STAGE_TEMPERATURE);
    TP_REQUIRE(has_position || !has_seed || !uses_noise,
               "seed gives every call the same noise; give a position too, or use a sampler");
    TP_REQUIRE(has_position || params->min_tokens <= 0,
               "min_tokens needs a position, or a sampler, to count tokens");
    params->temperature = temperature;
    return TOKPICK_OK;
}

tokpick_status tokpick_params_resolve(tokpick_params *params, uint64_t named, int has_position) {
    TP_GUARDED(NULL, resolve(params, named, has_position != 0));
}

/* ---- Checks against a vocabulary ---- */

tokpick_status tp_check_bias_ids(const tokpick_params *params, size_t vocab) {
    for (size_t i = 0; i < params->bias_count; i++)
        TP_REQUIRE((size_t)params->bias_ids[i] < vocab, "bias_ids must be inside the row");
    return TOKPICK_OK;
}

tokpick_status tp_check_vocab(size_t vocab) {
    TP_REQUIRE(vocab > 0, "vocab must be 1 or more");
    TP_LIMIT(vocab <= TOKPICK_MAX_VOCAB, "vocab is past TOKPICK_MAX_VOCAB");
    return TOKPICK_OK;
}

tokpick_status tp_check_params(const tokpick_params *params, size_t vocab) {
    tokpick_params own;
    TP_TRY(tp_check_vocab(vocab));
    TP_TRY(tp_read_params(&own, params));
    TP_TRY(check_all_can_act(&own));
    return tp_check_bias_ids(&own, vocab);
}

tokpick_status tokpick_params_check(const tokpick_params *params, size_t vocab) {
    TP_GUARDED(NULL, tp_check_params(params, vocab));
}

tokpick_status tokpick_params_init(tokpick_params *params, size_t size) {
    return tp_init_struct(params, size, &default_params);
}

/* 2^64 - 1 is no position, and as good as no text's hash, so its key makes the streams. */
uint64_t tokpick_stream_seed(uint64_t seed, uint64_t stream) {
    return tp_threefry(tp_threefry(seed, UINT32_MAX, UINT32_MAX), (uint32_t)stream,
                       (uint32_t)(stream >> 32));
}
