/* llama.cpp's own samplers for a tokpick_params, to compare the two. */
#ifndef TOKPICK_TESTS_STOCK_CHAIN_H
#define TOKPICK_TESTS_STOCK_CHAIN_H

#include "llama.h"
#include "tokpick.h"

/* The chain that llama.cpp's programs build, ending in its draw. DRY's breakers are given as
 * strings. It ignores the biases, the bans, the other preset orders, epsilon and eta. */
struct llama_sampler *stock_chain(const tokpick_params *params, const struct llama_vocab *vocab,
                                  size_t max_history, const char *const *breakers,
                                  size_t breaker_count);

#endif
