/* Checking a caller's parameters. */
#ifndef TOKPICK_SAMPLER_PARAMS_H
#define TOKPICK_SAMPLER_PARAMS_H

#include "dispatch/status.h"

/* Copies `given` into *own, with defaults for the fields that it lacks, and checks it. The arrays
 * stay the caller's. */
TP_INTERNAL tokpick_status tp_read_params(tokpick_params *own, const tokpick_params *given);

/* The one check that needs the row. */
TP_INTERNAL tokpick_status tp_check_bias_ids(const tokpick_params *params, size_t vocab);

TP_INTERNAL tokpick_status tp_check_vocab(size_t vocab);

#endif
