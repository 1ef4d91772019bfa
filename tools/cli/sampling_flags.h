/* A flag for every field of tokpick_params, under llama.cpp's name where it has one. */
#ifndef TOKPICK_TOOLS_SAMPLING_FLAGS_H
#define TOKPICK_TOOLS_SAMPLING_FLAGS_H

#include "flags.h"
#include "tokpick.h"

typedef struct bias_list {
    id_list tokens;
    double *values;
} bias_list;

/* The target of sampling_flags. A program may change `params` first, to set its own defaults. */
typedef struct sampling_settings {
    tokpick_params params;
    bias_list biases;
    id_list dry_breakers, end_tokens, bad_words;
    int64_t repeat_last_n, dry_penalty_last_n; /* as in llama.cpp: 0 is off, -1 is everything */
    double mirostat_tau;
    bool mirostat;
} sampling_settings;

extern const flag sampling_flags[];

sampling_settings sampling_settings_default(void);
void sampling_settings_free(sampling_settings *settings);

/* What the flags asked for. Its arrays belong to `settings`. */
tokpick_params sampling_settings_params(const sampling_settings *settings);

/* The flag that sets the field of tokpick_params with this name, or NULL. */
const char *sampling_flag_of(const char *field, size_t length);

#endif
