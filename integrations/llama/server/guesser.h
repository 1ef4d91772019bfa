/* Guesses the target's token from a draft's logits, by drawing as the target will. */
#ifndef TOKPICK_LLAMA_GUESSER_H
#define TOKPICK_LLAMA_GUESSER_H

#include <memory>
#include <vector>

#include "llama.h"
#include "tokpick.h"

namespace tokpick_hooks {

class draft_guesser {
  public:
    /* Goes on from a copy of the target's sequence. With none, it makes no guesses. */
    void follow(const tokpick_sampler *target, size_t vocab = 0);

    /* On a GPU, a sampler on the backend leaves the draft's best few logits, and no row. */
    tokpick_row row_of_shortlist(llama_context *context, int32_t index, size_t vocab);

    /* Sets `token`, which is null if the target's settings leave the draft nothing to draw. */
    void guess(tokpick_workspace *ws, tokpick_row row);

    void accept(llama_token drafted);

    bool is_following = false;
    llama_token token = LLAMA_TOKEN_NULL;

  private:
    std::unique_ptr<tokpick_sampler, void (*)(tokpick_sampler *)> sequence = {
        nullptr, tokpick_sampler_destroy};
    size_t target_vocab = 0;
    std::vector<float> logits;
};

} // namespace tokpick_hooks

#endif
