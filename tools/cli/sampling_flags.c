#include "sampling_flags.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

static const char *read_order(const char *text, void *field) {
    static const char *const names[] = {[TOKPICK_ORDER_DEFAULT] = "default",
                                        [TOKPICK_ORDER_LLAMA_CPP] = "llama.cpp",
                                        [TOKPICK_ORDER_VLLM] = "vllm"};
    for (size_t order = 0; order < sizeof names / sizeof *names; order++) {
        if (strcmp(text, names[order]) == 0) {
            *(tokpick_order *)field = (tokpick_order)order;
            return NULL;
        }
    }
    return "default, llama.cpp or vllm";
}

/* -1 asks for a fresh seed, as in llama.cpp. */
static const char *read_seed(const char *text, void *field) {
    if (strcmp(text, "-1") == 0)
        return getentropy(field, sizeof(uint64_t)) == 0 ? NULL : "a source of entropy";
    return flag_unsigned(text, field) ? "a whole number from 0 to 2^64 - 1, or -1" : NULL;
}

static const char *read_mirostat(const char *text, void *field) {
    if (strcmp(text, "0") != 0 && strcmp(text, "2") != 0)
        return "0 (off) or 2 (Mirostat 2)";
    *(bool *)field = *text == '2';
    return NULL;
}

static const char *read_bias(const char *text, void *field) {
    char *sign, *end;
    long long id = strtoll(text, &sign, 10);
    double value = strtod(sign, &end);
    bool is_signed = *sign == '+' || *sign == '-';
    if (sign == text || id < 0 || id > INT32_MAX || !is_signed || *end || isnan(value))
        return "a token id and a signed bias, such as 42+1.5 or 42-inf";

    bias_list *biases = field;
    double *values = realloc(biases->values, (biases->tokens.count + 1) * sizeof *values);
    if (!values)
        return "more memory";
    biases->values = values;
    values[biases->tokens.count] = value;
    return id_list_append(&biases->tokens, (int32_t)id) ? NULL : "more memory";
}

static const char *read_sequence(const char *text, void *field) {
    const char *needed = flag_ids(text, field);
    return needed || id_list_append(field, -1) ? needed : "more memory";
}

#define NOT_GIVEN INT64_MIN

#define SETTING(field) offsetof(sampling_settings, field)
#define PARAM(field) SETTING(params.field)

/* clang-format off */
const flag sampling_flags[] = {
    {'t', "temp", "temperature", "T", flag_number, PARAM(temperature),
     "temperature; 0 picks the top token"},
    {'k', "top-k", NULL, "K", flag_integer, PARAM(top_k),
     "keep the K best tokens; off at 0"},
    {'p', "top-p", NULL, "P", flag_number, PARAM(top_p),
     "keep the best until they total P; off at 1"},
    {0, "min-p", NULL, "P", flag_number, PARAM(min_p),
     "keep tokens P times as likely as the best"},
    {'s', "seed", NULL, "N", read_seed, PARAM(seed),
     "the same seed gives the same tokens; -1 is fresh [0]"},
    {0, "order", NULL, "NAME", read_order, PARAM(order),
     "of the filters: default, llama.cpp or vllm"},
    {0, "min-keep", NULL, "N", flag_integer, PARAM(min_keep),
     "probability filters leave at least N tokens"},

    {'l', "logit-bias", NULL, "ID+B", read_bias, SETTING(biases),
     "add to a logit: 42+1.5, 7-inf; repeatable"},
    {0, "repetition-penalty", "repeat-penalty", "R", flag_number, PARAM(repetition_penalty),
     "scale the logits of seen tokens; off at 1"},
    {0, "presence-penalty", NULL, "X", flag_number, PARAM(presence_penalty),
     "subtract X from each token of the answer"},
    {0, "frequency-penalty", NULL, "X", flag_number, PARAM(frequency_penalty),
     "subtract X for each occurrence in the answer"},
    {0, "repeat-last-n", NULL, "N", flag_integer, SETTING(repeat_last_n),
     "tokens the three see; 0 none, -1 all [-1]"},
    {0, "dry-multiplier", NULL, "M", flag_number, PARAM(dry_multiplier),
     "DRY's penalty for extending a repeat; off at 0"},
    {0, "dry-base", NULL, "B", flag_number, PARAM(dry_base),
     "its growth with each repeated token [1.75]"},
    {0, "dry-allowed-length", NULL, "N", flag_integer, PARAM(dry_allowed_length),
     "the shortest repeat that DRY penalises [2]"},
    {0, "dry-penalty-last-n", NULL, "N", flag_integer, SETTING(dry_penalty_last_n),
     "tokens DRY sees; 0 none, -1 all [-1]"},
    {0, "dry-breaker", NULL, "IDS", read_sequence, SETTING(dry_breakers),
     "a sequence that ends a repeat; repeatable"},

    {0, "min-tokens", NULL, "N", flag_integer, PARAM(min_tokens),
     "ban the end tokens until the answer has N"},
    {0, "end-tokens", NULL, "IDS", flag_ids, SETTING(end_tokens),
     "the tokens that --min-tokens bans"},
    {0, "no-repeat-ngram", NULL, "N", flag_integer, PARAM(no_repeat_ngram),
     "no run of N tokens comes twice"},
    {0, "bad-word", NULL, "IDS", read_sequence, SETTING(bad_words),
     "a sequence that is never completed; repeatable"},

    {0, "top-nsigma", "top-n-sigma", "N", flag_number, PARAM(top_n_sigma),
     "keep logits within N deviations of the best"},
    {0, "typical", "typical-p", "P", flag_number, PARAM(typical_p),
     "keep mass P nearest the entropy; off at 1"},
    {0, "epsilon-cutoff", NULL, "P", flag_number, PARAM(epsilon_cutoff),
     "keep probabilities of at least P"},
    {0, "eta-cutoff", NULL, "P", flag_number, PARAM(eta_cutoff),
     "likewise, with a lower line at high entropy"},
    {0, "xtc-probability", NULL, "P", flag_number, PARAM(xtc_probability),
     "the chance that XTC drops the top choices"},
    {0, "xtc-threshold", NULL, "P", flag_number, PARAM(xtc_threshold),
     "how likely a top choice is [0.1]"},
    {0, "dynatemp-range", NULL, "D", flag_number, PARAM(dynatemp_range),
     "entropy moves the temperature up to D each way"},
    {0, "dynatemp-exp", NULL, "E", flag_number, PARAM(dynatemp_exponent),
     "the exponent of that entropy [1]"},
    {0, "mirostat", NULL, "N", read_mirostat, SETTING(mirostat),
     "2 turns Mirostat 2 on"},
    {0, "mirostat-ent", NULL, "TAU", flag_number, SETTING(mirostat_tau),
     "its target surprise in bits [5]"},
    {0, "mirostat-lr", NULL, "ETA", flag_number, PARAM(mirostat_eta),
     "its learning rate [0.1]"},
    {0},
};
/* clang-format on */

sampling_settings sampling_settings_default(void) {
    return (sampling_settings){.params = TOKPICK_PARAMS_INIT,
                               .repeat_last_n = NOT_GIVEN,
                               .dry_penalty_last_n = NOT_GIVEN,
                               .mirostat_tau = 5};
}

void sampling_settings_free(sampling_settings *settings) {
    free(settings->biases.tokens.ids);
    free(settings->biases.values);
    free(settings->dry_breakers.ids);
    free(settings->end_tokens.ids);
    free(settings->bad_words.ids);
}

tokpick_params sampling_settings_params(const sampling_settings *settings) {
    tokpick_params params = settings->params;
    params.bias_ids = settings->biases.tokens.ids;
    params.bias_values = settings->biases.values;
    params.bias_count = settings->biases.tokens.count;
    params.dry_breakers = settings->dry_breakers.ids;
    params.dry_breakers_length = settings->dry_breakers.count;
    params.end_tokens = settings->end_tokens.ids;
    params.end_token_count = settings->end_tokens.count;
    params.bad_words = settings->bad_words.ids;
    params.bad_words_length = settings->bad_words.count;

    if (settings->repeat_last_n != NOT_GIVEN)
        params.penalty_window = settings->repeat_last_n;
    if (settings->repeat_last_n == 0) {
        params.repetition_penalty = 1;
        params.presence_penalty = params.frequency_penalty = 0;
    }
    if (settings->dry_penalty_last_n != NOT_GIVEN)
        params.dry_window = settings->dry_penalty_last_n;
    if (settings->dry_penalty_last_n == 0)
        params.dry_multiplier = 0;
    params.mirostat_tau = settings->mirostat ? settings->mirostat_tau : 0;
    return params;
}

const char *sampling_flag_of(const char *field, size_t length) {
    static const char *const renamed[][2] = {
        {"temperature", "temp"},          {"typical_p", "typical"},
        {"bias_ids", "logit-bias"},       {"bad_words", "bad-word"},
        {"dry_breakers", "dry-breaker"},  {"dynatemp_exponent", "dynatemp-exp"},
        {"mirostat_tau", "mirostat-ent"}, {"mirostat_eta", "mirostat-lr"}};
    for (size_t i = 0; i < sizeof renamed / sizeof *renamed; i++)
        if (strlen(renamed[i][0]) == length && strncmp(renamed[i][0], field, length) == 0)
            return renamed[i][1];
    for (const flag *f = sampling_flags; f->name; f++) {
        size_t same = 0;
        while (same < length && f->name[same] == (field[same] == '_' ? '-' : field[same]))
            same++;
        if (same == length && !f->name[same])
            return f->name;
    }
    return NULL;
}
