/* The routes take turns, token by token, in one text. So they share the machine's noise and the
 * context's growth, and each finds the caches as the model left them. */
#include "speed.h"

#include <stdio.h>

#include "tokpick_llama.h"

enum { ROUTE_COUNT = 3, ANSWER_LENGTH = 128 };

typedef struct route {
    const char *name;
    llama_token (*sample)(struct llama_sampler *, struct llama_context *, int32_t);
    struct llama_sampler *sampler;
    double tokens, sampling_us, model_us;
} route;

static bool restart(model *llm, const route *routes) {
    for (size_t r = 0; r < ROUTE_COUNT; r++)
        model_prime(llm, routes[r].sampler);
    return model_restart(llm);
}

static const char *take_turns(model *llm, route *routes, size_t count) {
    size_t room = llm->context_length - llm->prompt_length, left = 0;
    for (size_t step = 0; step < count; step++) {
        if (left == 0) {
            if (!restart(llm, routes))
                return "the model failed";
            left = room < ANSWER_LENGTH ? room : ANSWER_LENGTH;
        }
        route *turn = &routes[step % ROUTE_COUNT];
        int64_t start = llama_time_us();
        llama_token token = turn->sample(turn->sampler, llm->context, -1);
        int64_t sampled = llama_time_us();
        if (!model_advance(llm, token))
            return "the model failed";
        turn->model_us += (double)(llama_time_us() - sampled);
        turn->sampling_us += (double)(sampled - start);
        turn->tokens++;

        for (size_t r = 0; r < ROUTE_COUNT; r++)
            if (&routes[r] != turn)
                llama_sampler_accept(routes[r].sampler, token);
        left = llama_vocab_is_eog(llm->vocab, token) ? 0 : left - 1;
    }
    return NULL;
}

static void print_table(const route *routes) {
    printf("%-20s %9s %9s %12s %15s\n", "route", "tokens/s", "model us", "sampling us",
           "sampling share");
    for (const route *r = routes; r < routes + ROUTE_COUNT; r++) {
        double total_us = r->model_us + r->sampling_us;
        printf("%-20s %9.2f %9.0f %12.1f %14.2f%%\n", r->name, 1e6 * r->tokens / total_us,
               r->model_us / r->tokens, r->sampling_us / r->tokens,
               100 * r->sampling_us / total_us);
    }
}

const char *report_speed(model *llm, struct llama_sampler *stock, struct llama_sampler *tokpick,
                         size_t count) {
    if (count < ROUTE_COUNT)
        return "--speed needs 3 tokens or more";
    struct llama_sampler *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
    llama_sampler_chain_add(chain, llama_sampler_clone(tokpick));
    route routes[ROUTE_COUNT] = {
        {.name = "stock chain", .sample = llama_sampler_sample, .sampler = stock},
        {.name = "tokpick in a chain", .sample = llama_sampler_sample, .sampler = chain},
        {.name = "tokpick, direct", .sample = tokpick_llama_sample, .sampler = tokpick},
    };
    const char *error = take_turns(llm, routes, count);
    if (!error)
        print_table(routes);
    llama_sampler_free(chain);
    return error;
}
