/* Two of llama.cpp's samplers have changed their arguments since b9222, and its header has no
 * version number. These macros take the function itself, and choose by its type. */
#ifndef TOKPICK_BENCH_LLAMA_SIGNATURES_H
#define TOKPICK_BENCH_LLAMA_SIGNATURES_H

#include "llama.h"
#include "tokpick.h"

typedef struct llama_sampler *b9222_penalties(int32_t, float, float, float);
typedef struct llama_sampler *newer_penalties(int32_t, int32_t, float, float, float);
typedef struct llama_sampler *b9222_dry(const struct llama_vocab *, int32_t, float, float, int32_t,
                                        int32_t, const char **, size_t);
typedef struct llama_sampler *newer_dry(const struct llama_vocab *, float, float, int32_t, int32_t,
                                        const char **, size_t);

static inline struct llama_sampler *call_b9222_penalties(b9222_penalties *init,
                                                         const tokpick_params *p, int32_t window,
                                                         int32_t vocab) {
    (void)vocab;
    return init(window, p->repetition_penalty, p->frequency_penalty, p->presence_penalty);
}

static inline struct llama_sampler *call_newer_penalties(newer_penalties *init,
                                                         const tokpick_params *p, int32_t window,
                                                         int32_t vocab) {
    return init(vocab, window, p->repetition_penalty, p->frequency_penalty, p->presence_penalty);
}

static inline struct llama_sampler *call_b9222_dry(b9222_dry *init, const tokpick_params *p,
                                                   int32_t window, const struct llama_vocab *vocab,
                                                   const char **breakers, size_t count) {
    return init(vocab, window, p->dry_multiplier, p->dry_base, (int32_t)p->dry_allowed_length,
                window, breakers, count);
}

static inline struct llama_sampler *call_newer_dry(newer_dry *init, const tokpick_params *p,
                                                   int32_t window, const struct llama_vocab *vocab,
                                                   const char **breakers, size_t count) {
    return init(vocab, p->dry_multiplier, p->dry_base, (int32_t)p->dry_allowed_length, window,
                breakers, count);
}

/* clang-format off */
#define INIT_PENALTIES(init, ...) \
    _Generic(init, b9222_penalties *: call_b9222_penalties, \
                   newer_penalties *: call_newer_penalties)(init, __VA_ARGS__)
#define INIT_DRY(init, ...) \
    _Generic(init, b9222_dry *: call_b9222_dry, newer_dry *: call_newer_dry)(init, __VA_ARGS__)
/* clang-format on */

#endif
