#include "sketch.h"

#include <algorithm>
#include <cmath>
#include <system_error>

namespace tokpick_llama {

constexpr const char *UNREADABLE = "the projection's weights cannot be read back";

sketch::sketch(const node_list &nodes, model_threads &threads, tokpick_isa isa)
    : layer(nodes, threads), threads(threads) {
    tokpick_head_params params = layer.head_params();
    params.isa = isa;
    params.context = lanes;
    params.read_weights = [](void *context, int32_t token, float *out) {
        sketch &self = *static_cast<lane *>(context)->owner;
        if (!self.weights.read(static_cast<size_t>(token), out))
            self.failure = UNREADABLE;
        if (const float scale = self.layer.scale; scale != 1)
            std::for_each(out, out + self.layer.width, [scale](float &each) { each *= scale; });
    };
    params.compute_logits = [](void *context, const float *, const int32_t *ids, size_t count,
                               float *logits) {
        const lane &own = *static_cast<lane *>(context);
        own.owner->layer.compute(own.state, ids, count, logits);
    };
    params.has_threaded_logits = 1; /* they are a graph, which ggml splits */
    params.run = [](void *context, tokpick_task *task, void *job) {
        static_cast<lane *>(context)->owner->threads.run(
            [=](size_t thread, size_t count) { task(job, thread, count); });
    };
    if (tokpick_head_create(&params, heads))
        failure = tokpick_last_error();
}

sketch::~sketch() {
    is_cancelled = true;
    if (builder.joinable())
        builder.join();
    std::for_each(std::rbegin(heads), std::rend(heads), tokpick_head_destroy);
}

void sketch::build_until(double deadline) {
    double built;
    do {
        if (tokpick_head_build(heads[0], &built))
            failure = tokpick_last_error();
    } while (built < 1 && !failure && !is_cancelled && now() < deadline);
}

bool sketch::start_builder() try {
    if (threads.leave_a_core_free())
        builder = std::thread(&sketch::build_until, this, INFINITY);
    return builder.joinable();
} catch (const std::system_error &) { /* as at a container's limit of threads */
    return false;
}

double sketch::build(double seconds, const std::string &path) {
    const double started = now();
    has_weights = has_weights || weights.open(layer.weights, path);
    if (!has_weights)
        failure = UNREADABLE;
    else if (!builder.joinable() && !start_builder())
        threads.run([&](size_t, size_t) { build_until(started + seconds); });
    return now() - started;
}

bool sketch::scan(std::vector<placed_state> states) {
    std::vector<float> hidden;
    for (size_t i = 0; i < states.size(); i++) {
        if (!heads[i] && tokpick_head_share(heads[0], &lanes[i], &heads[i]))
            return false;
        const float *own = &states[i].batch[states[i].place.row * layer.width];
        hidden.insert(hidden.end(), own, own + layer.width);
        lanes[i] = {this, std::move(states[i])};
    }
    layer.round(hidden);
    return !tokpick_head_rows(heads, states.size(), hidden.data(), rows) && !failure;
}

} // namespace tokpick_llama
