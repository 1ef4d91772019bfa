/* A flag for each of the library's parameters, under llama.cpp's name where it has one. */
#ifndef TOKPICK_TOOLS_SAMPLING_FLAGS_H
#define TOKPICK_TOOLS_SAMPLING_FLAGS_H

#include "flags.h"
#include "tokpick.h"

enum { EXIT_USAGE = 2 };

/* The flags, which change `defaults`. If those are greedy, a filter brings a temperature of 1.
 * A program has one such group. */
flag_group sampling_flags(tokpick_params defaults);

/* What the flags came to. If one of them could not act, it says so and exits with EXIT_USAGE. */
tokpick_params sampling_params(void);

/* The flag that sets the field of tokpick_params with this name, or NULL. */
const char *sampling_flag_of(const char *field, size_t length);

#endif
