// Ranked top-k with ids by Highway's VQSelect and VQSort, on pairs of key and id.
#include <hwy/contrib/sort/vqsort.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

extern "C" {
#include "peers.h"
}

namespace {

std::vector<uint64_t> pairs;

bool supports(const task *what) { return is_plain(what, THE_TOP_K); }

void run(job *work) {
    size_t length = work->row.length, k = std::min<size_t>(work->params.top_k, length);
    const auto *logits = static_cast<const float *>(work->row.logits);
    pairs.resize(length);
    for (uint32_t id = 0; id < length; id++) {
        int32_t bits;
        std::memcpy(&bits, logits + id, sizeof bits);
        pairs[id] = uint64_t{static_cast<uint32_t>(bits ^ (bits >> 31 | INT32_MIN))} << 32 | id;
    }
    if (k < length)
        hwy::VQSelect(pairs.data(), length, k, hwy::SortDescending());
    hwy::VQSort(pairs.data(), k, hwy::SortDescending());
    std::copy_n(pairs.begin(), k, work->ids);
}

void start(peer *self, tokpick_isa isa) {
    if (isa == TOKPICK_ISA_AVX2)
        hwy::DisableTargets(HWY_AVX2 - 1); // better targets have lower bits
    static const std::string version = std::to_string(HWY_MAJOR) + "." + std::to_string(HWY_MINOR);
    self->version = version.c_str();
}

AT_START void add() {
    peer *highway = peer_add("highway", supports, {nullptr, nullptr, run, nullptr});
    highway->needs_vectors = true;
    highway->start = start;
}

} // namespace
