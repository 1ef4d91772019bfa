/* The guest is the user's own sampler, which --engine loads. */
#ifndef TOKPICK_BENCH_GUEST_H
#define TOKPICK_BENCH_GUEST_H

#include "bench.h"
#include "tokpick_engine.h"

typedef struct guest_library {
    __typeof__(tokpick_engine_open) *open;
    __typeof__(tokpick_engine_sample) *sample;
    __typeof__(tokpick_engine_keep) *keep; /* or NULL */
    __typeof__(tokpick_engine_close) *close;
} guest_library;

/* It supports only the recipes that have been admitted. */
extern const engine guest_engine;

const guest_library *guest_load(const char *path);
void guest_admit(const task *recipe);

tokpick_engine_recipe guest_recipe(const task *what, size_t vocab);

#endif
