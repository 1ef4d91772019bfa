#include "sampling_flags.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

enum { MAX_PARAMS = 63 };

typedef struct bias_list {
    id_list tokens;
    double *values;
} bias_list;

/* What the flags write to. */
static struct settings {
    tokpick_params params;
    bias_list biases;
    id_list lists[MAX_PARAMS]; /* by the parameter's index in tokpick_param_at */
    bool mirostat;
    uint64_t given;
} settings = {.params = TOKPICK_PARAMS_INIT};

static flag flags[MAX_PARAMS + 2]; /* likewise; then --mirostat, and {0} */

/* ---- Readers ------------------------------------------------------------------------------ */

static const char *const *names_of(tokpick_param_type type) {
    size_t i = 0;
    while (tokpick_param_at(i)->type != type)
        i++;
    return tokpick_param_at(i)->names;
}

static const char *read_order(const char *text, void *field) {
    const char *const *names = names_of(TOKPICK_PARAM_ORDER);
    int index = flag_index_of(text, strlen(text), names);
    *(tokpick_order *)field = (tokpick_order)index;
    return index < 0 ? flag_choices(names) : NULL;
}

static const char *read_stages(const char *text, void *field) {
    const char *const *names = names_of(TOKPICK_PARAM_STAGES);
    do {
        size_t length = strcspn(text, ",; ");
        int32_t stage = flag_index_of(text, length, names);
        if (stage < 0)
            return flag_choices(names);
        id_list_append(field, stage);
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
    id_list_append(&biases->tokens, (int32_t)id);
    biases->values = resized(biases->values, biases->tokens.count, sizeof value);
    biases->values[biases->tokens.count - 1] = value;
    return NULL;
}

static const char *read_sequence(const char *text, void *field) {
    const char *needed = flag_ids(text, field);
    id_list_append(field, -1);
    return needed;
}

/* ---- From the library's table to flags ---------------------------------------------------- */

#define SETTING(field) offsetof(struct settings, field)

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
    {"penalty_window",     {.name = "repeat-last-n",
                            .help = "latest tokens that the three penalties see; 0 none, -1 all [-1]"}},
    {"dry_window",         {.name = "dry-penalty-last-n",
                            .help = "latest tokens that DRY sees; 0 none, -1 all [-1]"}},
    {"mirostat_tau",       {.name = "mirostat-ent",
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

flag_group sampling_flags(void) {
    static flag_words words[MAX_PARAMS];
    size_t count = 0;
    for (; count < MAX_PARAMS && tokpick_param_at(count); count++)
        flags[count] = flag_for(count, &words[count]);
    flags[count] = (flag){
        0, "mirostat", NULL, "N", read_mirostat, SETTING(mirostat), "2 turns Mirostat 2 on [0]"};
    return (flag_group){"Sampling", flags, &settings, &settings.given};
}

const char *sampling_flag_of(const char *field, size_t length) {
    if (strncmp(field, "bias_", strlen("bias_")) == 0)
        length = strlen("bias");
    const tokpick_param_info *param;
    for (size_t i = 0; i < MAX_PARAMS && (param = tokpick_param_at(i)); i++)
        if (strncmp(param->name, field, length) == 0 && !param->name[length])
            return flags[i].name;
    return NULL;
}

/* ---- From the flags to parameters --------------------------------------------------------- */

static uint64_t bit_of(const char *name) {
    size_t index = 0;
    while (strcmp(tokpick_param_at(index)->name, name) != 0)
        index++;
    return (uint64_t)1 << index;
}

tokpick_params sampling_params(void) {
    tokpick_params params = settings.params;
    params.bias_ids = settings.biases.tokens.ids;
    params.bias_values = settings.biases.values;
    params.bias_count = settings.biases.tokens.count;
    for (size_t i = 0; i < MAX_PARAMS; i++) /* an id_list is laid out as a parameter's list is */
        if (settings.lists[i].count > 0)
            memcpy((char *)&params + tokpick_param_at(i)->offset, &settings.lists[i],
                   sizeof(id_list));

    /* The library sees all tokens at a window of 0. To the flags, as to llama.cpp, 0 means none. */
    if (params.penalty_window == 0 && settings.given & bit_of("penalty_window")) {
        params.repetition_penalty = 1;
        params.presence_penalty = params.frequency_penalty = 0;
    }
    if (params.dry_window == 0 && settings.given & bit_of("dry_window"))
        params.dry_multiplier = 0;
    uint64_t target = bit_of("mirostat_tau");
    if (settings.given & target && !settings.mirostat)
        errx(EXIT_USAGE, "--mirostat-ent needs --mirostat 2");
    if (settings.mirostat && !(settings.given & target))
        params.mirostat_tau = 5;
    tokpick_params_resolve(&params, settings.given | (settings.mirostat ? target : 0), true);
    return params;
}
