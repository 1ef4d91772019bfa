#include "sketch.h"

#include <algorithm>

namespace tokpick_llama {

sketch::sketch(const node_list &nodes, model_threads &threads)
    : layer(nodes, threads), threads(threads) {
    tokpick_head_params params = layer.head_params();
    params.context = &root;
    params.read_weights = [](void *context, int32_t token, float *out) {
        sketch &self = *static_cast<lane *>(context)->owner;
        self.weights.read(static_cast<size_t>(token), out);
        if (const float scale = self.layer.scale; scale != 1)
            std::for_each(out, out + self.layer.width, [scale](float &each) { each *= scale; });
    };
    params.compute_logits = [](void *context, const float *, const int32_t *ids, size_t count,
                               float *logits) {
        const lane &own = *static_cast<lane *>(context);
        own.owner->layer.compute(own.state, ids, count, logits);
    };
    /* Only the scan is split here. The exact logits are a graph, which ggml splits. */
    params.run = [](void *context, tokpick_task *task, void *job) {
        sketch &self = *static_cast<lane *>(context)->owner;
        if (self.is_scanning)
            self.threads.run([=](size_t thread, size_t count) { task(job, thread, count); });
        else
            task(job, 0, 1);
    };
    tokpick_head *created;
    if (tokpick_head_create(&params, &created))
        failure = tokpick_last_error();
    root.head.reset(created);
}

sketch::~sketch() {
    is_cancelled = true;
    if (builder.joinable())
        builder.join();
}

/* Whether there is more to do. */
bool sketch::build_piece() {
    double built = 0;
    if (tokpick_head_build(head(), &built))
        failure = tokpick_last_error();
    return built < 1 && !failure && !is_cancelled;
}

void sketch::build(double seconds, const std::string &path) {
    const int64_t deadline = ggml_time_us() + static_cast<int64_t>(1e6 * seconds);
    if (builder.joinable())
        return;
    has_weights = has_weights || weights.open(layer.weights, path);
    if (!has_weights)
        failure = "the projection's weights cannot be read back";
    else if (threads.leave_a_core_free())
        builder = std::thread([this] {
            while (build_piece()) {
            }
        });
    else
        threads.run([&](size_t, size_t) {
            while (build_piece() && ggml_time_us() < deadline) {
            }
        });
}

std::vector<tokpick_row> sketch::open_rows(std::vector<placed_state> states) {
    std::vector<tokpick_head *> heads;
    std::vector<float> hidden;
    for (placed_state &state : states) {
        if (heads.size() == lanes.size()) {
            tokpick_head *shared;
            if (tokpick_head_share(head(), &lanes.emplace_back(lane{this}), &shared))
                return lanes.pop_back(), std::vector<tokpick_row>();
            lanes.back().head.reset(shared);
        }
        const float *own = &state.batch[state.place.row * layer.width];
        hidden.insert(hidden.end(), own, own + layer.width);
        lanes[heads.size()].state = std::move(state);
        heads.push_back(head_of_row(heads.size()));
    }
    layer.round(hidden);
    std::vector<tokpick_row> rows(heads.size());
    is_scanning = true;
    if (tokpick_head_rows(heads.data(), heads.size(), hidden.data(), rows.data()))
        rows.clear();
    is_scanning = false;
    return rows;
}

} // namespace tokpick_llama
