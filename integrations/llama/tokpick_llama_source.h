/* Private: how the sampler calls a head, so that a program with none links without head/. */
#ifndef TOKPICK_LLAMA_SOURCE_H
#define TOKPICK_LLAMA_SOURCE_H

#include "tokpick_llama_head.h"

struct tokpick_llama_head {
    tokpick_row (*row)(tokpick_llama_head *, struct llama_context *, int32_t,
                       const tokpick_params *, const tokpick_outputs *);
    void (*done)(tokpick_llama_head *);
};

#endif
