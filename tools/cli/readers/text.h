/* Logits as text. */
#ifndef TOKPICK_TOOLS_TEXT_H
#define TOKPICK_TOOLS_TEXT_H

#include "logits_error.h"
#include "logits_table.h"

bool logits_parse_text(const char *bytes, size_t size, logits_labels labels, logits_table *table,
                       logits_error *error);

#endif
