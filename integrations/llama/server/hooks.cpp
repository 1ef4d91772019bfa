/* tokpick is the one sampler in the request's chain. So llama.cpp accepts, resets, clones and frees
 * it as ever, and a path with no hook still samples rightly, through an array of candidates. */
#include "hooks.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <string>
#include <utility>

#include "common.h"
#include "reasoning-budget.h"
#include "sampling.h"
#include "slot.h"
#include "tokpick_llama.h"
#include "trace.h"

namespace tokpick_hooks {
namespace {

thread_local bool is_making_draft_sampler;
thread_local const draft_targets *current_targets;

slot &slot_in(const llama_sampler *sampler) { return *static_cast<slot *>(sampler->ctx); }

/* A spent reasoning budget leaves one candidate, which it must get whatever the biases say. */
void apply_to_array(llama_sampler *self, llama_token_data_array *candidates) {
    slot_in(self).row.logits = nullptr;
    const auto is_left = [](const llama_token_data &each) { return each.logit != -INFINITY; };
    llama_token_data *const begin = candidates->data, *const end = begin + candidates->size;
    llama_token_data *const first = std::find_if(begin, end, is_left);
    if (first != end && std::none_of(first + 1, end, is_left)) {
        *begin = {first->id, first->logit, 1};
        *candidates = {begin, 1, 0, true};
        return;
    }
    llama_sampler_apply(slot_in(self).adapter.get(), candidates);
    const char *cause = tokpick_llama_error(slot_in(self).adapter.get());
    if (cause && !slot_in(self).is_draft)
        throw std::runtime_error(std::string("tokpick: ") + cause);
}

llama_sampler_i slot_interface = [] {
    llama_sampler_i functions = {};
    functions.name = [](const llama_sampler *) { return "tokpick"; };
    functions.accept = [](llama_sampler *self, llama_token token) {
        slot_in(self).guess = LLAMA_TOKEN_NULL;
        if (slot_in(self).target)
            tokpick_sampler_accept(slot_in(self).target.get(), token);
        if (std::exchange(slot_in(self).row.logits, nullptr))
            tokpick_sampler_accept(slot_in(self).sequence, token); /* it is endless */
        else
            llama_sampler_accept(slot_in(self).adapter.get(), token);
    };
    functions.apply = apply_to_array;
    functions.reset = [](llama_sampler *self) {
        slot_in(self).row.logits = nullptr;
        slot_in(self).guess = LLAMA_TOKEN_NULL;
        slot_in(self).target.reset();
        llama_sampler_reset(slot_in(self).adapter.get());
    };
    functions.clone = [](const llama_sampler *self) {
        const slot &old = slot_in(self);
        llama_sampler_ptr adapter(llama_sampler_clone(old.adapter.get()));
        return llama_sampler_init(self->iface, new slot(std::move(adapter), old.vocab,
                                                        old.candidates_kept, old.is_draft));
    };
    functions.free = [](llama_sampler *self) { delete &slot_in(self); };
    return functions;
}();

slot *slot_of(llama_sampler *chain) {
    const llama_sampler *first = llama_sampler_chain_get(chain, 0);
    return first && first->iface == &slot_interface ? &slot_in(first) : nullptr;
}

/* On a GPU, a sampler on the backend leaves a draft's best few logits, and no row. */
tokpick_row row_of_shortlist(slot &draft, llama_context *context, int32_t index) {
    const float *best = llama_get_sampled_logits_ith(context, index);
    const llama_token *ids = llama_get_sampled_candidates_ith(context, index);
    const uint32_t count = best ? llama_get_sampled_logits_count_ith(context, index) : 0;
    draft.shortlist.assign(draft.vocab, -INFINITY);
    for (uint32_t i = 0; i < count; i++)
        draft.shortlist.at(static_cast<size_t>(ids[i])) = best[i];
    return tokpick_row_f32(draft.shortlist.data(), draft.vocab);
}

llama_token show(const scores &best, candidate_list &storage, llama_token_data_array &view) {
    const int64_t selected = best.list(storage);
    view = {storage.data(), storage.size(), selected, true};
    return best.token;
}

} // namespace

bool take_request(const llama_vocab *vocab, const common_params_sampling &params, bool on_backend,
                  std::vector<llama_sampler *> &samplers) {
    /* A draft's sampler is never shown the prompt, so one seed would favour the same tokens. */
    const bool is_draft = std::exchange(is_making_draft_sampler, false);
    if (!is_enabled() || (is_draft && params.seed != LLAMA_DEFAULT_SEED))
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
        ANNOUNCE("tokpick: the stock chain samples this request: %s\n", reason.what());
        return false;
    }
    const int32_t size = llama_vocab_n_tokens(vocab);
    const auto kept = static_cast<size_t>(std::clamp(params.n_probs, 0, size));
    auto *self = new slot(std::move(adapter), static_cast<size_t>(size), kept, is_draft);
    std::for_each(samplers.begin(), samplers.end(), llama_sampler_free);
    samplers = {llama_sampler_init(&slot_interface, self)};
    return true;
}

uint32_t seed(llama_sampler *chain) {
    const slot *self = slot_of(chain);
    return self ? static_cast<uint32_t>(tokpick_sampler_params(self->sequence)->seed) : 0;
}

void follow_media(llama_sampler *chain, const char *hash) {
    if (const slot *self = slot_of(chain); self && hash) {
        const std::vector<int32_t> letters(hash, hash + std::strlen(hash));
        tokpick_sampler_context(self->sequence, letters.data(), letters.size());
    }
}

void keep_no_candidates(llama_sampler *chain) {
    if (slot *self = slot_of(chain))
        self->gives_raw_probabilities = std::exchange(self->candidates_kept, 0) > 0;
}

llama_token sample(llama_sampler *chain, llama_context *context, int32_t index,
                   llama_sampler *grammar, llama_sampler *budget, candidate_list &storage,
                   llama_token_data_array &view) {
    slot *self = slot_of(chain);
    /* A spent budget forces a few tokens, and tells which only by editing an array. */
    if (!self || (budget && common_reasoning_budget_get_state(budget) == REASONING_BUDGET_FORCING))
        return LLAMA_TOKEN_NULL;
    tokpick_llama_head *head = head_of(context);
    if (self->gives_raw_probabilities)
        tokpick_llama_head_logits(head, context, index);
    scores kept(self->candidates_kept);
    const tokpick_outputs outputs = kept.outputs();
    tokpick_row row = tokpick_llama_head_row(head, context, index,
                                             tokpick_sampler_params(self->sequence), &outputs);
    if (!row.logits && self->target)
        row = row_of_shortlist(*self, context, index);
    if (!row.logits)
        return LLAMA_TOKEN_NULL;
    try {
        const scores best = self->draw(row, grammar);
        tokpick_llama_head_done(head);
        if (row.dtype == TOKPICK_FROM_HEAD)
            trace_head(head);
        return show(best, storage, view);
    } catch (const std::runtime_error &) {
        if (!self->is_draft)
            throw;
    }
    /* A draft is only a guess. One with no probability is dropped, or fails its check. */
    self->row.logits = nullptr;
    storage = {{0, 0, 0}};
    view = {storage.data(), 1, 0, true};
    return 0;
}

void list_candidates(llama_sampler *chain, candidate_list &storage, llama_token_data_array &view) {
    slot *self = slot_of(chain);
    if (self && self->row.logits)
        show(self->list_all(), storage, view);
    if (self && self->guess != LLAMA_TOKEN_NULL)
        view.data[0].id = self->guess; /* which llama.cpp drafts, if its p is high enough */
}

draft_targets::draft_targets() { current_targets = this; }
draft_targets::~draft_targets() { current_targets = nullptr; }

void start_draft(llama_sampler *chain, llama_seq_id sequence) {
    slot *self = slot_of(chain);
    if (!self || !current_targets || !current_targets->chains.count(sequence))
        return;
    const slot *target = slot_of(current_targets->chains.at(sequence));
    if (tokpick_sampler * copy; target && !tokpick_sampler_clone(target->sequence, &copy)) {
        self->target.reset(copy);
        self->target_vocab = target->vocab;
    }
}

candidate_list raw_probabilities(llama_sampler *chain, llama_context *context, int32_t index,
                                 size_t count, llama_token token) {
    candidate_list candidates;
    const slot *self = slot_of(chain);
    if (!self)
        return candidates;
    const tokpick_row row =
        tokpick_row_f32(tokpick_llama_head_logits(head_of(context), context, index), self->vocab);
    scores best(std::min(count, self->vocab));
    best.token = token;
    size_t found;
    if (!tokpick_logprobs(self->ws.get(), &row, nullptr, token, &best.logprob, best.ids.size(),
                          best.ids.data(), best.logprobs.data(), &found))
        best.list(candidates);
    return candidates;
}

common_sampler *init_draft_sampler(const llama_model *model, common_params_sampling &params) {
    is_making_draft_sampler = true;
    return common_sampler_init(model, params);
}

} // namespace tokpick_hooks
