/* For head_speed.py: an output projection in ggml's types, whole and through the head of the
 * llama.cpp adapter. It lasts as long as the process. */
#include <chrono>
#include <cmath>
#include <map>
#include <optional>

#include "ggml-alloc.h"
#include "head/sketch.h"

using namespace tokpick_llama;

struct contest {
    ggml_tensor *product_of(const float *hidden, size_t count) {
        ggml_context *graph = threads.new_graph();
        ggml_tensor *states = ggml_new_tensor_2d(graph, GGML_TYPE_F32, weights->ne[0], count);
        ggml_tensor *product = ggml_mul_mat(graph, weights, states);
        logits.resize(std::max<size_t>(logits.size(), ggml_nelements(product)));
        states->data = const_cast<float *>(hidden);
        product->data = logits.data();
        return product;
    }

    ggml_tensor *weights = nullptr;
    model_threads threads;
    std::vector<float> logits;
    std::optional<sketch> head;
    std::map<size_t, std::vector<place_in_batch>> places; /* by the count of rows */
    tokpick_workspace *ws = nullptr;
};

extern "C" {

contest *open_projection(ggml_type type, const float *weights, int64_t vocab, int64_t width) {
    auto *self = new contest;
    ggml_context *context = ggml_init({ggml_tensor_overhead(), nullptr, true});
    self->weights = ggml_new_tensor_2d(context, type, width, vocab);
    ggml_backend_alloc_ctx_tensors_from_buft(context, ggml_backend_cpu_buffer_type());
    ggml_quantize_chunk(type, weights, self->weights->data, 0, vocab, width, nullptr);
    return self;
}

/* ggml's whole product. */
const float *multiply(contest *self, const float *hidden, size_t count) {
    self->threads.compute({self->product_of(hidden, count)});
    return self->logits.data();
}

/* Returns the sketch's bytes, or 0 on failure. */
size_t open_head(contest *self, const float *examples, size_t count, const char *isa_name) {
    tokpick_isa isa;
    if (tokpick_isa_from_name(isa_name, &isa) ||
        tokpick_workspace_create(self->weights->ne[1], isa, &self->ws))
        return 0;
    sketch &head = self->head.emplace(node_list{self->product_of(examples, 1)}, self->threads, isa);
    const tokpick_head_batch seen = {
        sizeof seen, TOKPICK_HEAD_UNBUILT, count, 0, examples, 0, 0, 0};
    tokpick_head_report(head.heads[0], &seen);
    head.build(INFINITY, "");
    while (!head.failure && tokpick_head_stats_of(head.heads[0]).built < 1) /* on a spare core */
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return head.failure ? 0 : tokpick_head_stats_of(head.heads[0]).sketch_bytes;
}

/* Draws a token for each of up to 16 rows, and returns whether that worked. `recipe` holds the
 * temperature, top-k, top-p and min-p. The first call for each count also runs the product. */
bool sample(contest *self, const float *hidden, size_t count, const double *recipe, uint64_t seed,
            int32_t *tokens) {
    sketch &head = *self->head;
    const size_t width = head.layer.width;
    std::vector<place_in_batch> &places = self->places[count];
    if (places.empty())
        places =
            head.layer.find_places({hidden, hidden + count * width}, multiply(self, hidden, count));
    std::vector<placed_state> states(places.size());
    for (size_t r = 0; r < states.size(); r++)
        states[r] = {hidden + r * width, width, places[r]};
    bool has_failed = states.empty() || !head.scan(std::move(states));

    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.order = TOKPICK_ORDER_LLAMA_CPP;
    params.temperature = recipe[0];
    params.top_k = static_cast<int64_t>(recipe[1]);
    params.top_p = recipe[2];
    params.min_p = recipe[3];
    for (size_t r = 0; r < count && !has_failed; r++) {
        params.seed = tokpick_stream_seed(seed, r);
        has_failed = tokpick_sample(self->ws, &head.rows[r], &params, 0, &tokens[r]);
    }
    return !has_failed && !tokpick_head_stats_of(head.heads[0]).stale;
}
}
