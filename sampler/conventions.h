/* What a tokpick_order stands for: an engine's order of filters, and its ways where engines differ.
 */
#ifndef TOKPICK_SAMPLER_CONVENTIONS_H
#define TOKPICK_SAMPLER_CONVENTIONS_H

#include "kernels/base.h"

#define TP_STAGE_COUNT ((int)TOKPICK_STAGE_ADAPTIVE_P + 1)

typedef enum tp_convention {
    /* Presence and frequency count the prompt as well as the output. */
    TP_PENALISES_PROMPT = 1,
    /* XTC acts even where it would drop an end token. */
    TP_XTC_DROPS_ENDS = 2,
    /* A dynamic temperature acts around 0 too, which is otherwise greedy. */
    TP_DYNAMIC_AROUND_ZERO = 4,
    /* Mirostat learns from the token that it drew, even if another is accepted, as from a draft. */
    TP_MIROSTAT_ALWAYS_LEARNS = 8,
    /* A bad word does not count if it began in the prompt. */
    TP_BAD_WORDS_SKIP_PROMPT = 16,
    /* A greedy row's processed scores are its edited logits, which say more than a one-hot. */
    TP_GREEDY_SCORES_UNFILTERED = 32
} tp_convention;

typedef struct tp_engine {
    int32_t stages[TP_STAGE_COUNT];
    unsigned conventions;
} tp_engine;

/* clang-format off */
#define TP_ORDER(a, b, c, d, e, f, g, h, i)                                                        \
    {TOKPICK_STAGE_##a, TOKPICK_STAGE_##b, TOKPICK_STAGE_##c, TOKPICK_STAGE_##d,                   \
     TOKPICK_STAGE_##e, TOKPICK_STAGE_##f, TOKPICK_STAGE_##g, TOKPICK_STAGE_##h,                   \
     TOKPICK_STAGE_##i, TOKPICK_STAGE_MIROSTAT, TOKPICK_STAGE_ADAPTIVE_P}
TP_STATIC_ASSERT(TP_STAGE_COUNT == 11, every_stage_is_in_each_order);

TP_INLINE const tp_engine *tp_engine_of(const tokpick_params *params) {
    static const tp_engine by_order[] = {
        /* the default */
        {TP_ORDER(TOP_N_SIGMA, TOP_K, TEMPERATURE, TOP_P, MIN_P, TYPICAL, EPSILON, ETA, XTC), 0},
        /* llama.cpp */
        {TP_ORDER(TOP_N_SIGMA, TOP_K, TYPICAL, TOP_P, MIN_P, EPSILON, ETA, XTC, TEMPERATURE),
         TP_PENALISES_PROMPT | TP_XTC_DROPS_ENDS | TP_DYNAMIC_AROUND_ZERO |
         TP_MIROSTAT_ALWAYS_LEARNS},
        /* vLLM */
        {TP_ORDER(TOP_N_SIGMA, TEMPERATURE, MIN_P, TOP_K, TOP_P, TYPICAL, EPSILON, ETA, XTC),
         TP_BAD_WORDS_SKIP_PROMPT | TP_GREEDY_SCORES_UNFILTERED}};
    TP_STATIC_ASSERT(TP_COUNT(by_order) == TOKPICK_ORDER_VLLM + 1, every_order_is_listed);
    return &by_order[params->order];
}
/* clang-format on */

TP_INLINE bool tp_follows(const tokpick_params *params, tp_convention convention) {
    return tp_engine_of(params)->conventions & convention;
}

#endif
