/* Tokens per second with llama.cpp's own samplers, and with tokpick. */
#ifndef TOKPICK_EXAMPLES_SPEED_H
#define TOKPICK_EXAMPLES_SPEED_H

#include "model.h"

/* Generates `count` tokens, starting again whenever the text ends or grows long, and prints a
 * table. Returns NULL, or what went wrong. */
const char *report_speed(model *llm, struct llama_sampler *stock, struct llama_sampler *tokpick,
                         size_t count);

#endif
