/* A flag for each of the library's parameters, under llama.cpp's name where it has one. */
#ifndef TOKPICK_TOOLS_SAMPLING_FLAGS_H
#define TOKPICK_TOOLS_SAMPLING_FLAGS_H

#include "flags.h"
#include "tokpick.h"

enum { EXIT_USAGE = 2 };

flag_group sampling_flags(void);

/* What the flags came to. If one of them could not act, it says so and exits with EXIT_USAGE. */
tokpick_params sampling_params(void);

/* The flag that sets the field of tokpick_params with this name, or NULL. */
const char *sampling_flag_of(const char *field, size_t length);

#endif
