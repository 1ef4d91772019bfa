/* One request's sampler: tokpick's sequence, and how it draws under the request's grammar. */
#ifndef TOKPICK_LLAMA_SLOT_H
#define TOKPICK_LLAMA_SLOT_H

#include <memory>

#include "hooks.h"
#include "llama-cpp.h"
#include "tokpick.h"

namespace tokpick_hooks {

/* request.cpp: an adapter with the meaning of the chain that llama.cpp would build. Throws
 * std::domain_error, with the reason, if tokpick cannot express that. */
llama_sampler *sampler_for(const llama_vocab *vocab, const common_params_sampling &request);

/* A token's logprob, and room for those of the best `count`. */
struct scores {
    explicit scores(size_t count) : ids(count, -1), logprobs(count) {}

    tokpick_outputs outputs();

    /* Lists the best, then the token if it is not among them. Returns the token's place. */
    int64_t list(candidate_list &candidates) const;

    llama_token token = LLAMA_TOKEN_NULL;
    float logprob = 0;
    std::vector<int32_t> ids;
    std::vector<float> logprobs;
};

/* The adapter serves prompts and arrays of candidates. A token's usual path goes past it, straight
 * to its sequence: the model has just emptied the caches, and each further object or call into
 * libllama costs a few percent of the step. */
struct slot {
    slot(llama_sampler_ptr owned, size_t vocab, size_t candidates_kept, bool is_draft);

    /* Draws from `output`, with the best `candidates_kept`. Throws if no token can be drawn. */
    scores draw(const tokpick_row &output, llama_sampler *request_grammar);
    /* The whole distribution at the latest draw. */
    scores list_all();

    llama_sampler_ptr adapter;
    tokpick_sampler *sequence;
    std::unique_ptr<tokpick_workspace, void (*)(tokpick_workspace *)> ws;
    size_t vocab;
    size_t candidates_kept;
    bool is_draft;
    bool gives_raw_probabilities = false;
    tokpick_row row = {}; /* it has logits from a draw until that is accepted */

    /* A draft goes on from a copy of its target's sequence, and guesses the target's token by
     * drawing as that will. The guess is null if there is no target, or it leaves nothing to draw.
     */
    std::unique_ptr<tokpick_sampler, void (*)(tokpick_sampler *)> target;
    size_t target_vocab = 0;
    llama_token guess = LLAMA_TOKEN_NULL;
    std::vector<float> shortlist;

  private:
    scores step(size_t count, bool asks_grammar);
    void ask_about_all();

    llama_sampler *grammar = nullptr;
    std::vector<uint32_t> mask; /* the grammar's, once it has refused this step's first draw */
};

} // namespace tokpick_hooks

#endif
