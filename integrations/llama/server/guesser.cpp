#include "guesser.h"

#include <algorithm>
#include <cmath>

namespace tokpick_hooks {

void draft_guesser::follow(const tokpick_sampler *target, size_t vocab) {
    token = LLAMA_TOKEN_NULL;
    target_vocab = vocab;
    if (tokpick_sampler * clone; target && !sequence && !tokpick_sampler_clone(target, &clone))
        sequence.reset(clone);
    is_following = target && sequence && !tokpick_sampler_copy(sequence.get(), target);
}

tokpick_row draft_guesser::row_of_shortlist(llama_context *context, int32_t index, size_t vocab) {
    const float *best = llama_get_sampled_logits_ith(context, index);
    const llama_token *ids = llama_get_sampled_candidates_ith(context, index);
    const uint32_t count = best ? llama_get_sampled_logits_count_ith(context, index) : 0;
    logits.assign(vocab, -INFINITY);
    for (uint32_t i = 0; i < count; i++)
        logits.at(static_cast<size_t>(ids[i])) = best[i];
    return tokpick_row_f32(logits.data(), vocab);
}

/* A draft's vocabulary may be padded further than its target's. */
void draft_guesser::guess(tokpick_workspace *ws, tokpick_row row) {
    row.length = std::min(row.length, target_vocab);
    if (is_following)
        tokpick_sampler_sample(sequence.get(), ws, &row, &token);
}

void draft_guesser::accept(llama_token drafted) {
    token = LLAMA_TOKEN_NULL;
    if (is_following)
        tokpick_sampler_accept(sequence.get(), drafted); /* it is endless */
}

} // namespace tokpick_hooks
