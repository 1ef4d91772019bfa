/* Format 1 of a saved sampler, as release 1.1.0 writes it. These bytes must open in every later
 * release. test_saved.c says what they hold. */
#ifndef TOKPICK_TESTS_SAVED_SAMPLER_H
#define TOKPICK_TESTS_SAVED_SAMPLER_H

static const unsigned char saved_sampler_1[] = {0};

#endif
