#include "sampling_flags.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define NOT_GIVEN INT64_MIN

/* ---- Readers ------------------------------------------------------------------------------ */

static const char *const *names_of(tokpick_param_type type) {
    size_t i = 0;
    while (tokpick_param_at(i)->type != type)
        i++;
    return tokpick_param_at(i)->names;
}

/* Whether a word is `name`, with - and _ alike. */
static bool spells(const char *word, size_t length, const char *name) {
    size_t same = 0;
    while (same < length && (word[same] == name[same] || (word[same] == '-' && name[same] == '_')))
        same++;
    return same == length && !name[same];
}

static int32_t index_of(const char *word, size_t length, const char *const *names) {
    for (int32_t i = 0; names[i]; i++)
        if (spells(word, length, names[i]))
            return i;
    return -1;
}

static const char *read_order(const char *text, void *field) {
    const char *const *names = names_of(TOKPICK_PARAM_ORDER);
    int32_t order = index_of(text, strlen(text), names);
    if (order < 0)
        return flag_choices(names);
    *(tokpick_order *)field = (tokpick_order)order;
    return NULL;
}

static const char *read_stages(const char *text, void *field) {
    const char *const *names = names_of(TOKPICK_PARAM_STAGES);
    do {
        size_t length = strcspn(text, ",; ");
        int32_t stage = index_of(text, length, names);
        if (stage < 0)
            return flag_choices(names);
        if (!id_list_append(field, stage))
            return "more memory";
        text += length + strspn(text + length, ",; ");
    } while (*text);
    return NULL;
}

/* -1 asks for a fresh seed, as in llama.cpp. Other negative seeds count back from 2^64. */
static const char *read_seed(const char *text, void *field) {
    if (strcmp(text, "-1") == 0)
        return getentropy(field, sizeof(uint64_t)) == 0 ? NULL : "a source of entropy";
    return *text == '-' ? flag_integer(text, field) : flag_unsigned(text, field);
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

/* ---- From the library's table to flags ---------------------------------------------------- */

#define SETTING(field) offsetof(sampling_settings, field)

/* A flag is its parameter's name with hyphens, and takes that parameter's values. These depart from
 * that, mostly to follow llama.cpp. What one leaves out is as usual. */
/* clang-format off */
static const struct {
    const char *param;
    flag flag;
} special_flags[] = {
    {"temperature",        {'t', "temp", .alias = "temperature",
                            .help = "divides the logits; 0 picks the top token [0, or 1 with a filter]"}},
    {"top_k",              {.letter = 'k'}},
    {"top_p",              {.letter = 'p'}},
    {"repetition_penalty", {.alias = "repeat-penalty"}},
    {"dry_breakers",       {.name = "dry-breaker"}},
    {"bad_words",          {.name = "bad-word"}},
    {"top_n_sigma",        {.name = "top-nsigma", .alias = "top-n-sigma"}},
    {"typical_p",          {.name = "typical", .alias = "typical-p"}},
    {"dynatemp_exponent",  {.name = "dynatemp-exp"}},
    {"mirostat_eta",       {.name = "mirostat-lr"}},
    {"seed",               {'s', .read = read_seed,
                            .help = "the same seed gives the same tokens; -1 takes a fresh one [0]"}},
    {"bias",               {'l', "logit-bias", .offset = SETTING(biases),
                            .help = "add to a logit, as in 42+1.5 or 7-inf; repeatable"}},
    {"penalty_window",     {.name = "repeat-last-n", .offset = SETTING(repeat_last_n),
                            .help = "latest tokens that the three penalties see; 0 none, -1 all [-1]"}},
    {"dry_window",         {.name = "dry-penalty-last-n", .offset = SETTING(dry_penalty_last_n),
                            .help = "latest tokens that DRY sees; 0 none, -1 all [-1]"}},
    {"mirostat_tau",       {.name = "mirostat-ent", .offset = SETTING(mirostat_tau),
                            .help = "Mirostat's target surprisal in bits, with --mirostat 2 [5]"}},
};

static const struct {
    flag_reader *read;
    const char *value_name;
    bool is_list;
} types[] = {
    [TOKPICK_PARAM_DOUBLE]    = {flag_number, "X", false},
    [TOKPICK_PARAM_INT64]     = {flag_integer, "N", false},
    [TOKPICK_PARAM_UINT64]    = {flag_unsigned, "N", false},
    [TOKPICK_PARAM_ORDER]     = {read_order, "NAME", false},
    [TOKPICK_PARAM_IDS]       = {flag_ids, "IDS", true},
    [TOKPICK_PARAM_SEQUENCES] = {read_sequence, "IDS", true},
    [TOKPICK_PARAM_STAGES]    = {read_stages, "NAMES", true},
    [TOKPICK_PARAM_BIAS]      = {read_bias, "ID+B", false},
};
/* clang-format on */

typedef struct flag_words {
    char name[48], help[640];
} flag_words;

static void describe(const tokpick_param_info *param, flag_words *words) {
    snprintf(words->name, sizeof words->name, "%s", param->name);
    for (char *c = words->name; (c = strchr(c, '_'));)
        *c = '-';
    char *help = words->help;
    if (param->names)
        snprintf(help, sizeof words->help, "%s: %s", param->help, flag_choices(param->names));
    else if (types[param->type].is_list)
        snprintf(help, sizeof words->help, "%s; repeatable", param->help);
    else
        snprintf(help, sizeof words->help, "%s [%g]", param->help, param->initial);
}

static flag flag_for(size_t index, flag_words *words) {
    const tokpick_param_info *param = tokpick_param_at(index);
    describe(param, words);
    flag f = {0};
    for (size_t i = 0; i < sizeof special_flags / sizeof *special_flags; i++)
        if (strcmp(special_flags[i].param, param->name) == 0)
            f = special_flags[i].flag;
    size_t offset = types[param->type].is_list ? SETTING(lists) + index * sizeof(id_list)
                                               : SETTING(params) + param->offset;
    f.name = f.name ? f.name : words->name;
    f.value_name = types[param->type].value_name;
    f.read = f.read ? f.read : types[param->type].read;
    f.offset = f.offset ? f.offset : offset;
    f.help = f.help ? f.help : words->help;
    return f;
}

/* A parameter's flag has the parameter's index. */
const flag *sampling_flags(void) {
    static flag flags[MAX_PARAMS + 2];
    static flag_words words[MAX_PARAMS];
    size_t count = 0;
    for (; count < MAX_PARAMS && tokpick_param_at(count); count++)
        flags[count] = flag_for(count, &words[count]);
    flags[count] = (flag){
        0, "mirostat", NULL, "N", read_mirostat, SETTING(mirostat), "2 turns Mirostat 2 on [0]"};
    return flags;
}

const char *sampling_flag_of(const char *field, size_t length) {
    if (strncmp(field, "bias_", strlen("bias_")) == 0)
        length = strlen("bias");
    for (size_t i = 0; i < MAX_PARAMS && tokpick_param_at(i); i++)
        if (spells(field, length, tokpick_param_at(i)->name))
            return sampling_flags()[i].name;
    return NULL;
}

/* ---- Settings ----------------------------------------------------------------------------- */

sampling_settings sampling_settings_default(void) {
    sampling_settings settings = {.params = TOKPICK_PARAMS_INIT,
                                  .repeat_last_n = NOT_GIVEN,
                                  .dry_penalty_last_n = NOT_GIVEN,
                                  .mirostat_tau = NAN};
    settings.params.temperature = NAN;
    return settings;
}

const char *sampling_settings_flaw(const sampling_settings *settings) {
    return settings->mirostat || isnan(settings->mirostat_tau)
               ? NULL
               : "--mirostat-ent needs --mirostat 2";
}

/* A user who sets a filter means to sample. */
static double implied_temperature(const tokpick_params *params) {
    const tokpick_params unset = TOKPICK_PARAMS_INIT;
    const tokpick_param_info *param;
    for (size_t i = 0; (param = tokpick_param_at(i)); i++)
        if (param->stage >= 0 && memcmp((const char *)params + param->offset,
                                        (const char *)&unset + param->offset, sizeof(double)) != 0)
            return 1;
    return params->stages != NULL;
}

void sampling_settings_free(sampling_settings *settings) {
    free(settings->biases.tokens.ids);
    free(settings->biases.values);
    for (size_t i = 0; i < MAX_PARAMS; i++)
        free(settings->lists[i].ids);
}

tokpick_params sampling_settings_params(const sampling_settings *settings) {
    tokpick_params params = settings->params;
    params.bias_ids = settings->biases.tokens.ids;
    params.bias_values = settings->biases.values;
    params.bias_count = settings->biases.tokens.count;
    for (size_t i = 0; i < MAX_PARAMS; i++) {
        const id_list *list = &settings->lists[i];
        if (list->count > 0) {
            char *field = (char *)&params + tokpick_param_at(i)->offset;
            memcpy(field, &list->ids, sizeof list->ids);
            memcpy(field + sizeof list->ids, &list->count, sizeof list->count);
        }
    }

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
    if (settings->mirostat)
        params.mirostat_tau = isnan(settings->mirostat_tau) ? 5 : settings->mirostat_tau;
    if (isnan(params.temperature)) {
        params.temperature = 0;
        params.temperature = implied_temperature(&params);
    }
    return params;
}
