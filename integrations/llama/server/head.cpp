/* llama.cpp shows each node of its graph to a callback before it computes it. When the logits' turn
 * comes and the head should pay, the callback marks the projection's nodes as not to be computed,
 * and afterwards writes each hidden state at the start of its row of logits. llama.cpp then copies
 * and orders the rows as ever, and whoever takes one finds there all that it needs: tokpick samples
 * from the state, and any other reader gets the projection late, in place. */
#include "head.h"

#include <array>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

#include "common.h"
#include "hooks.h"
#include "projection.h"
#include "trace.h"

namespace tokpick_hooks {
namespace {

/* From four rows on, ggml's kernels for repacked weights quantise the states in another way. */
constexpr size_t MOST_ROWS = 3;
/* Below these the gain is under 2%: the projection's part of the model's bytes, and its bits. */
constexpr double LEAST_SHARE = 0.04, LEAST_BITS = 4;

constexpr size_t EXAMPLE_COUNT = 16, TOKENS_IN_EXAMPLE = 3;
constexpr const char *EXAMPLE_TEXT =
    "Before the rain came, Maria counted 27 boats in the harbour and wrote to her brother. Why "
    "does ice float? Water expands as it freezes.\n\ndef area(radius):\n    return 3.14 * radius "
    "** 2\n\nThank you! Here is a short list of things to pack: a map, two apples and a coat.";

/* The start of a row that was skipped. The hidden state follows. */
struct skipped_row {
    static constexpr uint64_t MARK = 0x7ff0c0de7ff7091c; /* two NaNs that no arithmetic gives */
    uint64_t mark;
    place_in_batch place;
};
constexpr size_t STATE_OFFSET = sizeof(skipped_row) / sizeof(float);

std::optional<place_in_batch> place_if_skipped(const float *row) {
    skipped_row start;
    std::memcpy(&start, row, sizeof start);
    return start.mark == skipped_row::MARK ? std::optional(start.place) : std::nullopt;
}

class model_head {
  public:
    model_head(llama_context *context, ggml_threadpool_t pool)
        : context(context), threads(llama_n_threads(context), pool),
          vocab(llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)))) {}

    /* Returns the sketch's bytes. Throws std::domain_error if the model gets no head. */
    size_t build(const std::string &file) {
        std::vector<llama_token> text = common_tokenize(context, EXAMPLE_TEXT, true);
        for (size_t i = 0; i < EXAMPLE_COUNT && (i + 1) * TOKENS_IN_EXAMPLE <= text.size(); i++) {
            decode(&text[i * TOKENS_IN_EXAMPLE]);
            check_projection();
        }
        check_projection();
        head.reset(layer->create_head(std::exchange(examples, {}), file));
        if (!tokpick_head_pays(head.get(), 1, 0))
            throw std::domain_error("it would be no quicker than the projection");
        return tokpick_head_stats_of(head.get()).sketch_bytes;
    }

    /* Whether `after` is to be called once the node's turn has passed. */
    bool before(ggml_tensor *node) {
        if (output && (node->src[0] == output || node->src[1] == output) && is_logits(output))
            serve_backend_sampler();
        if (!is_logits(node))
            return false;
        output = node;
        nodes = projection_nodes(node);
        const auto row_count = static_cast<size_t>(node->ne[1]);
        const bool is_wanted = row_count > 0 && (!head || pays_for(row_count)) && !nodes.empty() &&
                               (!layer || layer->is_that_of(nodes));
        is_skipping = is_wanted && head && has_same_bits[row_count].has_value();
        /* llama.cpp reuses its graphs, so each step says which it is. */
        for (ggml_tensor *each : nodes)
            each->flags = is_skipping ? each->flags & ~GGML_TENSOR_FLAG_COMPUTE
                                      : each->flags | GGML_TENSOR_FLAG_COMPUTE;
        return is_wanted;
    }

    void after() {
        if (is_skipping)
            return leave_states();
        if (!layer && static_cast<size_t>(vocab) >= STATE_OFFSET + size_t(states()->ne[0]))
            layer.emplace(nodes, threads);
        std::optional<bool> &is_same = has_same_bits[static_cast<size_t>(output->ne[1])];
        if (layer && !is_same)
            is_same = layer->reproduces(nodes);
        if (!head)
            append_states(examples);
    }

    void complete(float *row) {
        were_all_needed = true;
        if (const auto place = place_if_skipped(row)) {
            layer->set_state(row + STATE_OFFSET, *place);
            layer->compute_all(row);
        }
    }

    void sample_from_state(const float *row, place_in_batch place, tokpick_row *out) {
        count_computed();
        tokpick_head_row(head.get(), layer->set_state(row + STATE_OFFSET, place), out);
        has_uncounted_row = true;
    }

    llama_context *const context;

  private:
    bool is_logits(const ggml_tensor *node) const {
        return node->ne[0] == vocab && std::strcmp(node->name, "result_output") == 0;
    }

    const ggml_tensor *states() const { return nodes[0]->src[1]; }

    void append_states(std::vector<float> &to) const {
        const auto *first = static_cast<const float *>(states()->data);
        to.insert(to.end(), first, first + ggml_nelements(states()));
    }

    /* These two calls are in every release that the hooks fit, which their successors are not. */
    void decode(llama_token *tokens) const {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
        if (llama_decode(context, llama_batch_get_one(tokens, TOKENS_IN_EXAMPLE)) != 0)
            throw std::domain_error("the model did not take a text");
#pragma GCC diagnostic pop
    }

    void check_projection() const {
        if (!layer || !has_same_bits[1].value_or(false))
            throw std::domain_error("the projection is not in the CPU's memory, has a LoRA, or is "
                                    "of a kind that tokpick does not know");
        const auto bytes = static_cast<double>(layer->vocab * layer->token_bytes);
        if (bytes < LEAST_SHARE * static_cast<double>(llama_model_size(llama_get_model(context))) ||
            8 * bytes <= LEAST_BITS * static_cast<double>(layer->vocab * layer->width))
            throw std::domain_error("the projection is too small a part of the model's work");
    }

    void count_computed() {
        if (!std::exchange(has_uncounted_row, false))
            return;
        const tokpick_head_stats stats = tokpick_head_stats_of(head.get());
        trace_head(stats.computed);
        if (stats.stale)
            LOG_WRN("tokpick: the head is off from now on, since a logit lay outside its bounds\n");
        computed += std::min(stats.computed * layer->interleaved, layer->vocab);
        sampled_rows++;
    }

    /* A request that needed every logit at the last step will most likely need them at this one. */
    bool pays_for(size_t row_count) {
        count_computed();
        const size_t mean_computed = sampled_rows ? computed / sampled_rows : 0;
        computed = sampled_rows = 0;
        const bool pays = tokpick_head_pays(head.get(), row_count, mean_computed);
        return !std::exchange(were_all_needed, false) && pays && row_count <= MOST_ROWS &&
               has_same_bits[row_count].value_or(true);
    }

    /* The states are copied first, since the logits may have been given their memory. */
    void leave_states() {
        std::vector<float> copied;
        append_states(copied);
        const auto row_count = static_cast<uint32_t>(output->ne[1]);
        for (uint32_t row = 0; row < row_count; row++) {
            float *to = static_cast<float *>(output->data) + row * layer->vocab;
            const skipped_row start = {skipped_row::MARK, {row, row_count}};
            std::memcpy(to, &start, sizeof start);
            std::copy_n(&copied[row * layer->width], layer->width, to + STATE_OFFSET);
        }
    }

    /* The graph goes on from the logits, and that part has not been computed yet. */
    void serve_backend_sampler() {
        were_all_needed = true;
        for (int64_t row = 0; is_skipping && row < output->ne[1]; row++)
            complete(static_cast<float *>(output->data) + row * vocab);
        is_skipping = false;
    }

    cpu_threads threads;
    const int64_t vocab;
    std::optional<projection> layer;
    std::vector<float> examples;
    std::unique_ptr<tokpick_head, void (*)(tokpick_head *)> head = {nullptr, tokpick_head_destroy};

    /* For each count of rows: the first such batch is computed in full, and compared. */
    std::array<std::optional<bool>, MOST_ROWS + 1> has_same_bits;

    ggml_tensor *output = nullptr; /* of the latest graph */
    node_list nodes;
    bool is_skipping = false;

    /* What has been asked of that graph's rows. */
    bool were_all_needed = false, has_uncounted_row = false;
    size_t computed = 0, sampled_rows = 0;
};

/* A server has one model, and decodes and samples on one thread. */
std::unique_ptr<model_head> current;
const char *obstacle;
std::pair<llama_context *, ggml_threadpool_t> first_pool;

bool on_node(ggml_tensor *node, bool is_before, void *) {
    if (is_before)
        return current && current->before(node);
    current->after();
    return true;
}

/* The callback makes llama.cpp wait for each backend in turn, which would slow a GPU. */
const char *obstacle_in(const common_params &params) {
    const char *setting = std::getenv("TOKPICK_HEAD");
    const bool has_no_device = !params.devices.empty() && !params.devices[0];
    if (setting && std::strcmp(setting, "0") == 0)
        return "TOKPICK_HEAD=0";
    if (params.n_gpu_layers != 0 && !has_no_device && llama_supports_gpu_offload())
        return "the model may run on a GPU";
    if (params.embedding || params.sampling.backend_sampling || params.cb_eval)
        return "the server gives embeddings, or samples on the backend";
    return nullptr;
}

} // namespace

void watch_graphs(common_params &params) {
    first_pool = {};
    obstacle = obstacle_in(params);
    if (is_enabled() && !obstacle)
        params.cb_eval = on_node;
}

void stop_watching(common_params &params) {
    if (params.cb_eval == on_node)
        params.cb_eval = nullptr;
}

void open_head(llama_context *context, const common_params &params, bool speaks) {
    if (!is_enabled())
        return;
    const int64_t start = ggml_time_us();
    try {
        if (obstacle)
            throw std::domain_error(obstacle);
        const llama_model *model = llama_get_model(context);
        if (speaks || llama_model_has_encoder(model) || !llama_get_memory(context) ||
            llama_vocab_type(llama_model_get_vocab(model)) == LLAMA_VOCAB_TYPE_NONE)
            throw std::domain_error("the model is not a plain decoder of text");
        current = std::make_unique<model_head>(
            context, first_pool.first == context ? first_pool.second : nullptr);
        const size_t bytes = current->build(params.model.path);
        ANNOUNCE("tokpick: the head is on, and took %.1f MB and %.2f s\n",
                 1e-6 * static_cast<double>(bytes),
                 1e-6 * static_cast<double>(ggml_time_us() - start));
    } catch (const std::exception &reason) {
        LOG_INF("tokpick: the head is off: %s\n", reason.what());
        close_head();
    }
    if (!obstacle) {
        llama_memory_clear(llama_get_memory(context), true);
        llama_perf_context_reset(context);
    }
}

void close_head() { current.reset(); }

void attach_threads(llama_context *context, ggml_threadpool_t pool, ggml_threadpool_t batch_pool) {
    if (!first_pool.first)
        first_pool = {context, pool};
    llama_attach_threadpool(context, pool, batch_pool);
}

float *get_logits(llama_context *context, int32_t index) {
    float *row = llama_get_logits_ith(context, index);
    if (row && current && current->context == context &&
        !llama_get_sampled_logits_ith(context, index))
        current->complete(row);
    return row;
}

tokpick_row output_row(llama_context *context, int32_t index, size_t vocab, bool needs_all) {
    float *logits = llama_get_sampled_logits_ith(context, index)
                        ? nullptr
                        : llama_get_logits_ith(context, index);
    tokpick_row row = tokpick_row_f32(logits, vocab);
    if (!logits || !current || current->context != context)
        return row;
    if (needs_all)
        current->complete(logits);
    else if (const auto place = place_if_skipped(logits))
        current->sample_from_state(logits, *place, &row);
    return row;
}

} // namespace tokpick_hooks
