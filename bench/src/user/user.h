/* The user's own sampler, which --engine loads. */
#ifndef TOKPICK_BENCH_USER_H
#define TOKPICK_BENCH_USER_H

#include "cases.h"
#include "tokpick_engine.h"

typedef struct user_library {
    __typeof__(tokpick_engine_open) *open;
    __typeof__(tokpick_engine_sample) *sample;
    __typeof__(tokpick_engine_keep) *keep; /* or NULL */
    __typeof__(tokpick_engine_close) *close;
} user_library;

extern user_library users; /* once it is loaded */

/* Adds it as a peer of every suite, for the recipes that pass `user_verify`. */
const peer *user_load(const char *path);

tokpick_engine_recipe user_recipe(const task *what, size_t vocab);

/* Holds its kept sets and draws to the reference: on some short and awkward rows, then on those
 * that will be timed. The verdict's lines give each recipe's first fault. False if there is one. */
bool user_verify(const case_choice *choice, char **verdict);
bool user_has_passed(const task *what);

#endif
