/* The calls that hooks.cmake inserts into llama.cpp's programs. Each does nothing, or returns
 * nothing, for a chain that is not tokpick's, and llama.cpp's own code then runs as ever. */
#ifndef TOKPICK_LLAMA_HOOKS_H
#define TOKPICK_LLAMA_HOOKS_H

#include <map>
#include <vector>

#include "llama.h"

struct common_params;
struct common_params_sampling;
struct common_sampler;
struct tokpick_llama_head;

namespace tokpick_hooks {

using candidate_list = std::vector<llama_token_data>;

/* Makes tokpick the only one of `samplers`, or logs why the request must run on the stock chain. */
bool take_request(const llama_vocab *vocab, const common_params_sampling &params, bool on_backend,
                  std::vector<llama_sampler *> &samplers);

/* A seed for llama.cpp's acceptance of drafts, which reads one only from its own samplers. */
uint32_t seed(llama_sampler *chain);

/* The prompt has no tokens for an image or a sound, so the noise follows its `hash` instead. */
void follow_media(llama_sampler *chain, const char *hash);

/* By default the best n_probs candidates are kept, to be read once a token has been accepted. */
void keep_no_candidates(llama_sampler *chain);

/* Samples output `index` where it lies, and points `view` at the candidates to keep. `grammar` and
 * `budget` may be null. Throws if no token can be drawn, which the server reports to the client. */
llama_token sample(llama_sampler *chain, llama_context *context, int32_t index,
                   llama_sampler *grammar, llama_sampler *budget, candidate_list &storage,
                   llama_token_data_array &view);

/* Between a sample and its acceptance, extends `view` to the whole distribution. */
void list_candidates(llama_sampler *chain, candidate_list &storage, llama_token_data_array &view);

/* The model's own probabilities of its best `count` tokens, ranked, and then that of `token`. */
candidate_list raw_probabilities(llama_sampler *chain, llama_context *context, int32_t index,
                                 size_t count, llama_token token);

/* For programs that read logits only through the hooks: contexts that they make from now on get a
 * head. Others, such as llama-perplexity, have none. */
void allow_heads();

/* It lies beside its context, and is destroyed before that and the model. */
class owned_head {
  public:
    owned_head() = default;
    owned_head(const owned_head &) = delete;
    ~owned_head();

    /* llama_init_from_model, with a head unless the log says why not. */
    llama_context *create_context(const common_params &params, llama_model *model,
                                  llama_context_params options);

  private:
    llama_context *context = nullptr;
};

/* Null if it has none. */
tokpick_llama_head *head_of(const llama_context *context);

/* A model that speaks has its logits read by llama.cpp's multimodal library, which has no hooks. */
void leave_to_speech(llama_context *context);

/* Logs how many steps the context's head has served, and why not the others. */
void log_head(const llama_context *context, const char *whose);

/* common_sampler_init for a draft, whose failure costs only that draft. */
common_sampler *init_draft_sampler(const llama_model *model, common_params_sampling &params);

/* While it lives, the drafts for these sequences are drawn with the settings, history and noise of
 * their targets' chains. The target then draws the same token far more often than the best one. */
class draft_targets {
  public:
    draft_targets();
    draft_targets(const draft_targets &) = delete;
    ~draft_targets();

    std::map<llama_seq_id, llama_sampler *> chains;
};

/* Follows the reset of a draft's chain, which llama.cpp makes only where it checks the drafted
 * tokens by matching. So any token may be drafted, and none changes the text. */
void start_draft(llama_sampler *chain, llama_seq_id sequence);

/* Time what the server does to sample, accept and score one token, whichever sampler runs. */
void start_clock(llama_context *context);
void pause_clock();
void resume_clock();
void stop_clock();

} // namespace tokpick_hooks

#endif
