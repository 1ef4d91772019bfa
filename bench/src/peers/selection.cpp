// Ranked top-k with ids, in the three ways that the C++ library offers.
#include <algorithm>
#include <vector>

extern "C" {
#include "peers.h"
}

namespace {

struct Token {
    float logit;
    int32_t id;
    bool operator<(const Token &other) const { return logit > other.logit; }
};

std::vector<Token> tokens;

bool supports(const task *what) { return is_plain(what, THE_TOP_K); }

// Fills `tokens` with the row's first `count`, and returns the end of the best k.
std::vector<Token>::iterator fill(const job *work, size_t count) {
    const auto *logits = static_cast<const float *>(work->row.logits);
    tokens.resize(std::min(count, work->row.length));
    for (size_t id = 0; id < tokens.size(); id++)
        tokens[id] = {logits[id], static_cast<int32_t>(id)};
    return tokens.begin() + std::min<int64_t>(work->params.top_k, tokens.size());
}

void write_ids(job *work, std::vector<Token>::iterator end) {
    std::transform(tokens.begin(), end, work->ids, [](Token token) { return token.id; });
}

void by_nth_element(job *work) {
    auto end = fill(work, work->row.length);
    std::nth_element(tokens.begin(), end, tokens.end());
    std::sort(tokens.begin(), end);
    write_ids(work, end);
}

void by_partial_sort(job *work) {
    auto end = fill(work, work->row.length);
    std::partial_sort(tokens.begin(), end, tokens.end());
    write_ids(work, end);
}

// One pass over the row, in which most logits fail a single comparison.
void by_heap(job *work) {
    const auto *logits = static_cast<const float *>(work->row.logits);
    auto end = fill(work, work->params.top_k);
    std::make_heap(tokens.begin(), end);
    float threshold = tokens.front().logit;
    for (size_t id = tokens.size(); id < work->row.length; id++) {
        if (logits[id] > threshold) {
            std::pop_heap(tokens.begin(), end);
            tokens.back() = {logits[id], static_cast<int32_t>(id)};
            std::push_heap(tokens.begin(), end);
            threshold = tokens.front().logit;
        }
    }
    std::sort(tokens.begin(), end);
    write_ids(work, end);
}

AT_START void add() {
    peer_add("nth_element", supports, {nullptr, nullptr, by_nth_element, nullptr});
    peer_add("partial_sort", supports, {nullptr, nullptr, by_partial_sort, nullptr});
    peer_add("heap", supports, {nullptr, nullptr, by_heap, nullptr});
}

} // namespace
