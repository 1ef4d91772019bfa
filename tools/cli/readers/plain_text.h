/* From the bytes of a text file to characters that each have one meaning. */
#ifndef TOKPICK_TOOLS_PLAIN_TEXT_H
#define TOKPICK_TOOLS_PLAIN_TEXT_H

#include "logits_error.h"

/* UTF-8 or UTF-16 as a string in *text, which the caller frees even after a failure. Lines end in
 * \n, comments are gone, typographic signs and spaces are ASCII, and each comma or tab that is left
 * separates two cells. Every character keeps its line and column. */
bool logits_plain_text(const char *bytes, size_t size, char **text, logits_error *error);

#endif
