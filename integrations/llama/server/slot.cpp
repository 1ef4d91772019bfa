/* The grammar comes first wherever a few questions settle what that gives. Elsewhere it would be
 * asked about most of the vocabulary at every step. There, as in stock, a token is drawn without
 * it and kept if it is legal; and otherwise drawn again, with new noise, behind the full mask. */
#include "slot.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

#include "tokpick_llama.h"
#include "trace.h"

namespace tokpick_hooks {
namespace {

/* Top-k, top-p and min-p can be settled from the top of the ranking. So the question is whether the
 * other filters weigh every candidate, whatever XTC's threshold. A list must also have an end,
 * which only min-p or greed gives it: top-k alone may have to search the row for its k. */
bool needs_few_questions(const tokpick_params &params, bool is_listed) {
    tokpick_params rest = params;
    rest.top_k = 0, rest.top_p = 1, rest.min_p = 0, rest.xtc_threshold = 0;
    if (tokpick_needs_all_logits(&rest, nullptr))
        return false;
    scores list(1);
    const tokpick_outputs outputs = list.outputs();
    rest.min_p = params.min_keep <= 1 ? params.min_p : 0;
    return !is_listed || !tokpick_needs_all_logits(&rest, &outputs);
}

void ask_grammar(void *grammar, const int32_t *ids, size_t count, uint8_t *legal) {
    trace_questions(count);
    tokpick_llama_ask_grammar(grammar, ids, count, legal);
}

} // namespace

tokpick_outputs scores::outputs() {
    tokpick_outputs wanted = TOKPICK_OUTPUTS_INIT;
    wanted.tokens = &token;
    if (!ids.empty()) {
        wanted.scores = TOKPICK_PROCESSED_LOGPROBS;
        wanted.logprobs = &logprob;
        wanted.top_n = ids.size();
        wanted.top_ids = ids.data();
        wanted.top_logprobs = logprobs.data();
    }
    return wanted;
}

int64_t scores::list(candidate_list &candidates) const {
    candidates.clear();
    for (size_t i = 0; i < ids.size() && ids[i] >= 0; i++)
        candidates.push_back({ids[i], logprobs[i], std::exp(logprobs[i])});
    const auto found = std::find(ids.begin(), ids.end(), token);
    if (found != ids.end())
        return found - ids.begin();
    candidates.push_back({token, logprob, ids.empty() ? 1 : std::exp(logprob)});
    return static_cast<int64_t>(candidates.size()) - 1;
}

slot::slot(llama_sampler_ptr owned, size_t vocab, size_t candidates_kept, bool is_draft)
    : adapter(std::move(owned)), sequence(tokpick_llama_sequence(adapter.get())),
      ws(nullptr, tokpick_workspace_destroy), vocab(vocab), candidates_kept(candidates_kept),
      is_draft(is_draft), target(nullptr, tokpick_sampler_destroy) {
    tokpick_workspace *created;
    if (!adapter || tokpick_workspace_create(vocab, TOKPICK_ISA_AUTO, &created))
        throw std::bad_alloc();
    ws.reset(created);
}

/* The token depends only on the text, so a second step gives the same one. It is null on failure.
 */
scores slot::step(size_t count, bool asks_grammar) {
    row.mask = mask.empty() ? nullptr : mask.data();
    row.mask_words = mask.size();
    row.grammar = asks_grammar ? ask_grammar : nullptr;
    row.grammar_context = grammar;

    scores best(count);
    const tokpick_outputs outputs = best.outputs();
    const uint64_t seed = tokpick_sampler_params(sequence)->seed;
    if (row.mask)
        tokpick_sampler_reseed(sequence, tokpick_stream_seed(seed, 0), TOKPICK_FOLLOW_TEXT);
    tokpick_sampler_step(sequence, ws.get(), &row, &outputs);
    if (row.mask)
        tokpick_sampler_reseed(sequence, seed, TOKPICK_FOLLOW_TEXT);
    return best;
}

/* In one call, since the grammar walks its stacks anew in each. */
void slot::ask_about_all() {
    candidate_list all(vocab);
    for (size_t id = 0; id < vocab; id++)
        all[id].id = static_cast<llama_token>(id);
    llama_token_data_array questions = {all.data(), vocab, -1, false};
    trace_questions(vocab);
    llama_sampler_apply(grammar, &questions);
    mask.resize((vocab + 31) / 32);
    for (size_t id = 0; id < vocab; id++)
        mask[id / 32] |= static_cast<uint32_t>(all[id].logit != -INFINITY) << id % 32;
}

scores slot::draw(const tokpick_row &output, llama_sampler *request_grammar) {
    if (target) {
        row = output;
        row.length = std::min(row.length, target_vocab); /* a draft's may be padded further */
        tokpick_sampler_sample(target.get(), ws.get(), &row, &guess);
    }
    row = output;
    grammar = request_grammar;
    mask.clear();
    const bool grammar_first =
        grammar && needs_few_questions(*tokpick_sampler_params(sequence), candidates_kept > 0);
    scores best = step(candidates_kept, grammar_first);
    if (grammar && !grammar_first) {
        uint8_t is_legal = 0;
        if (best.token >= 0)
            ask_grammar(grammar, &best.token, 1, &is_legal);
        if (!is_legal) {
            ask_about_all();
            best = step(candidates_kept, false);
        }
    }
    if (best.token < 0)
        throw std::runtime_error(std::string("tokpick: ") + tokpick_last_error());
    return best;
}

/* llama.cpp itself puts this list to the grammar before it checks a draft against it. */
scores slot::list_all() {
    const tokpick_params &params = *tokpick_sampler_params(sequence);
    const auto top_k = static_cast<size_t>(params.top_k);
    return step(top_k > 0 ? std::min(top_k, vocab) : vocab,
                grammar && needs_few_questions(params, true));
}

} // namespace tokpick_hooks
