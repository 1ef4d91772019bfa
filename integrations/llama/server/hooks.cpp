/* tokpick is the one sampler in the request's chain. So llama.cpp accepts, resets, clones and frees
 * it as ever, and a path with no hook still samples rightly, through an array of candidates. */
#include "hooks.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "common.h"
#include "llama-cpp.h"
#include "log.h"
#include "reasoning-budget.h"
#include "request.h"
#include "tokpick_llama.h"
#include "trace.h"

namespace tokpick_hooks {
namespace {

bool is_enabled() {
    static const bool enabled = [] {
        const char *setting = std::getenv("TOKPICK");
        const bool is_on = !setting || std::strcmp(setting, "0") != 0;
        LOG_INF("tokpick %s: %s\n", tokpick_version(), is_on ? "on" : "off, since TOKPICK=0");
        return is_on;
    }();
    return enabled;
}

struct output {
    const float *logits;
    llama_sampler *grammar;
};

using workspace_ptr = std::unique_ptr<tokpick_workspace, void (*)(tokpick_workspace *)>;

workspace_ptr make_workspace(size_t vocab) {
    tokpick_workspace *ws;
    if (tokpick_workspace_create(vocab, TOKPICK_ISA_AUTO, &ws))
        throw std::bad_alloc();
    return {ws, tokpick_workspace_destroy};
}

/* The adapter serves prompts and arrays of candidates. A token's usual path goes past it, straight
 * to its sequence: the model has just emptied the caches, and each further object or call into
 * libllama costs a few percent of the step. */
struct slot {
    slot(llama_sampler_ptr owned, size_t vocab, size_t candidates_kept)
        : adapter(std::move(owned)), sequence(tokpick_llama_sequence(adapter.get())),
          ws(make_workspace(vocab)), vocab(vocab), candidates_kept(candidates_kept) {
        if (!adapter)
            throw std::bad_alloc();
    }

    llama_sampler_ptr adapter;
    tokpick_sampler *sequence;
    workspace_ptr ws;
    size_t vocab;
    size_t candidates_kept;
    output sampled = {}; /* and not yet accepted; its logits are null if there is none */
};

slot &slot_in(const llama_sampler *sampler) { return *static_cast<slot *>(sampler->ctx); }

llama_sampler_i slot_interface = [] {
    llama_sampler_i functions = {};
    functions.name = [](const llama_sampler *) { return "tokpick"; };
    functions.accept = [](llama_sampler *self, llama_token token) {
        if (std::exchange(slot_in(self).sampled, {}).logits)
            tokpick_sampler_accept(slot_in(self).sequence, token); /* it is endless */
        else
            llama_sampler_accept(slot_in(self).adapter.get(), token);
    };
    functions.apply = [](llama_sampler *self, llama_token_data_array *candidates) {
        slot_in(self).sampled = {};
        llama_sampler_apply(slot_in(self).adapter.get(), candidates);
    };
    functions.reset = [](llama_sampler *self) {
        slot_in(self).sampled = {};
        llama_sampler_reset(slot_in(self).adapter.get());
    };
    functions.clone = [](const llama_sampler *self) {
        const slot &old = slot_in(self);
        llama_sampler_ptr adapter(llama_sampler_clone(old.adapter.get()));
        return llama_sampler_init(self->iface,
                                  new slot(std::move(adapter), old.vocab, old.candidates_kept));
    };
    functions.free = [](llama_sampler *self) { delete &slot_in(self); };
    return functions;
}();

slot *slot_of(llama_sampler *chain) {
    const llama_sampler *first = llama_sampler_chain_get(chain, 0);
    return first && first->iface == &slot_interface ? &slot_in(first) : nullptr;
}

/* Null if a sampler on the backend has left a shortened array in place of the row. */
const float *logits_of(llama_context *context, int32_t index) {
    return llama_get_sampled_logits_ith(context, index) ? nullptr
                                                        : llama_get_logits_ith(context, index);
}

/* A token's logprob, and room for those of the best `count`. */
struct scores {
    explicit scores(size_t count) : ids(count, -1), logprobs(count) {}

    /* Lists the best, then the token if it is not among them. Returns the token's place. */
    int64_t list(candidate_list &candidates) const {
        candidates.clear();
        for (size_t i = 0; i < ids.size() && ids[i] >= 0; i++)
            candidates.push_back({ids[i], logprobs[i], std::exp(logprobs[i])});
        const auto found = std::find(ids.begin(), ids.end(), token);
        if (found != ids.end())
            return found - ids.begin();
        candidates.push_back({token, logprob, ids.empty() ? 1 : std::exp(logprob)});
        return static_cast<int64_t>(candidates.size()) - 1;
    }

    llama_token token = LLAMA_TOKEN_NULL;
    float logprob = 0;
    std::vector<int32_t> ids;
    std::vector<float> logprobs;
};

/* The token depends only on the position, so drawing again to list more gives the same one. */
llama_token draw(const slot &self, size_t count, candidate_list &storage,
                 llama_token_data_array &view) {
    tokpick_row row = tokpick_row_f32(self.sampled.logits, self.vocab);
    if (self.sampled.grammar) {
        row.grammar = tokpick_llama_ask_grammar;
        row.grammar_context = traced(self.sampled.grammar);
    }
    tokpick_batch batch = TOKPICK_BATCH_INIT;
    batch.row_count = 1;
    batch.first_row = &row;
    batch.samplers = &self.sequence;

    scores best(count);
    tokpick_outputs outputs = TOKPICK_OUTPUTS_INIT;
    outputs.tokens = &best.token;
    if (count > 0) {
        outputs.scores = TOKPICK_PROCESSED_LOGPROBS;
        outputs.logprobs = &best.logprob;
        outputs.top_n = count;
        outputs.top_ids = best.ids.data();
        outputs.top_logprobs = best.logprobs.data();
    }
    if (tokpick_step_batch(self.ws.get(), &batch, 0, 1, &outputs))
        throw std::runtime_error(std::string("tokpick: ") + tokpick_last_error());
    const int64_t selected = best.list(storage);
    view = {storage.data(), storage.size(), selected, true};
    return best.token;
}

} // namespace

bool take_request(const llama_vocab *vocab, const common_params_sampling &params, bool on_backend,
                  std::vector<llama_sampler *> &samplers) {
    if (!is_enabled())
        return false;
    llama_sampler_ptr adapter;
    try {
        if (on_backend)
            throw std::domain_error("it asks for sampling on the backend");
        for (const llama_sampler *earlier : samplers)
            if (std::strcmp(llama_sampler_name(earlier), "logit-bias") != 0)
                throw std::domain_error(llama_sampler_name(earlier) + std::string(" is unknown"));
        adapter.reset(sampler_for(vocab, params));
    } catch (const std::domain_error &reason) {
        LOG_INF("tokpick: the stock chain samples this request: %s\n", reason.what());
        return false;
    }
    const int32_t size = llama_vocab_n_tokens(vocab);
    const auto kept = static_cast<size_t>(std::clamp(params.n_probs, 0, size));
    auto *self = new slot(std::move(adapter), static_cast<size_t>(size), kept);
    std::for_each(samplers.begin(), samplers.end(), llama_sampler_free);
    samplers = {llama_sampler_init(&slot_interface, self)};
    return true;
}

uint32_t seed(llama_sampler *chain) {
    const slot *self = slot_of(chain);
    return self ? static_cast<uint32_t>(tokpick_sampler_params(self->sequence)->seed) : 0;
}

void keep_no_candidates(llama_sampler *chain) {
    if (slot *self = slot_of(chain))
        self->candidates_kept = 0;
}

llama_token sample(llama_sampler *chain, llama_context *context, int32_t index,
                   llama_sampler *grammar, llama_sampler *budget, candidate_list &storage,
                   llama_token_data_array &view) {
    slot *self = slot_of(chain);
    /* A spent budget forces a few tokens, and tells which only by editing an array. */
    if (!self || (budget && common_reasoning_budget_get_state(budget) == REASONING_BUDGET_FORCING))
        return LLAMA_TOKEN_NULL;
    self->sampled = {logits_of(context, index), grammar};
    return self->sampled.logits ? draw(*self, self->candidates_kept, storage, view)
                                : LLAMA_TOKEN_NULL;
}

void list_candidates(llama_sampler *chain, candidate_list &storage, llama_token_data_array &view) {
    const slot *self = slot_of(chain);
    if (!self || !self->sampled.logits)
        return;
    const auto top_k = static_cast<size_t>(tokpick_sampler_params(self->sequence)->top_k);
    draw(*self, top_k > 0 ? std::min(top_k, self->vocab) : self->vocab, storage, view);
}

candidate_list raw_probabilities(llama_sampler *chain, llama_context *context, int32_t index,
                                 size_t count, llama_token token) {
    candidate_list candidates;
    const slot *self = slot_of(chain);
    if (!self)
        return candidates;
    const tokpick_row row = tokpick_row_f32(logits_of(context, index), self->vocab);
    scores best(std::min(count, self->vocab));
    best.token = token;
    size_t found;
    if (!tokpick_logprobs(self->ws.get(), &row, nullptr, token, &best.logprob, best.ids.size(),
                          best.ids.data(), best.logprobs.data(), &found))
        best.list(candidates);
    return candidates;
}

} // namespace tokpick_hooks
