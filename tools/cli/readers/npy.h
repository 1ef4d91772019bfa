/* numpy's .npy, versions 1 to 3. */
#ifndef TOKPICK_TOOLS_NPY_H
#define TOKPICK_TOOLS_NPY_H

#include "logits_error.h"
#include "logits_table.h"

#define NPY_MAGIC "\x93NUMPY"

bool logits_parse_npy(const char *bytes, size_t size, logits_table *table, logits_error *error);

#endif
