/* A flag for each of the library's parameters, under llama.cpp's name where it has one. */
#ifndef TOKPICK_TOOLS_SAMPLING_FLAGS_H
#define TOKPICK_TOOLS_SAMPLING_FLAGS_H

#include "flags.h"
#include "tokpick.h"

enum { MAX_PARAMS = 64 };

typedef struct bias_list {
    id_list tokens;
    double *values;
} bias_list;

/* The target of sampling_flags. A program may change `params` first, to set its own defaults. */
typedef struct sampling_settings {
    tokpick_params params;
    bias_list biases;
    id_list lists[MAX_PARAMS];                 /* by the parameter's index in tokpick_param_at */
    int64_t repeat_last_n, dry_penalty_last_n; /* as in llama.cpp: 0 is off, -1 is everything */
    double mirostat_tau;                       /* NaN until it is given, as the temperature is */
    bool mirostat;
} sampling_settings;

const flag *sampling_flags(void);

sampling_settings sampling_settings_default(void);
void sampling_settings_free(sampling_settings *settings);

/* A message about a flag that could not act, or NULL. */
const char *sampling_settings_flaw(const sampling_settings *settings);

/* What the flags asked for. Its arrays belong to `settings`. */
tokpick_params sampling_settings_params(const sampling_settings *settings);

/* The flag that sets the field of tokpick_params with this name, or NULL. */
const char *sampling_flag_of(const char *field, size_t length);

#endif
