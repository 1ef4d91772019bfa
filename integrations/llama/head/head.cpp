/* llama.cpp shows each node of its graph to a callback before it computes it, and pauses after the
 * nodes that the callback wants. This one pauses twice: at the hidden states, and at the logits.
 * Between the two it follows tokpick's plan. Either the projection runs, and is timed. Or its nodes
 * are marked as not to be computed, and each hidden state is written at the start of its row of
 * logits. llama.cpp then copies and orders the rows as ever, and whoever takes one finds there all
 * that it needs: tokpick samples from the state, and any other reader gets the projection late. */
#include "../tokpick_llama_source.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <utility>

#include "sketch.h"

namespace tokpick_llama {
namespace {

double now() { return 1e-6 * static_cast<double>(ggml_time_us()); }

/* The start of a row that was skipped. The hidden state follows. */
struct skipped_row {
    static constexpr uint64_t MARK = 0x7ff0c0de7ff7091c; /* two NaNs that no arithmetic gives */
    uint64_t mark;
    place_in_batch place;
};
constexpr size_t STATE_OFFSET = sizeof(skipped_row) / sizeof(float);

bool is_logits(const ggml_tensor *node) { return std::strcmp(node->name, "result_output") == 0; }

class context_head : public tokpick_llama_head {
  public:
    explicit context_head(const char *path)
        : tokpick_llama_head{tokpick_llama_head_row, tokpick_llama_head_done}, path(path) {}

    /* ---- While the graph runs ---- */

    /* Whether `after` is to be called once the node's turn has passed. */
    bool wants(ggml_tensor *node) {
        if (ggml_is_empty(node))
            return false;
        if (output && (node->src[0] == output || node->src[1] == output) && is_logits(output))
            serve_later_nodes();
        return is_logits(node) ? begin_batch(node) : !is_paused && states_name == node->name;
    }

    void after(ggml_tensor *node) {
        if (!is_logits(node))
            return keep_states(node);
        if (batch.verdict == TOKPICK_HEAD_SERVES)
            return leave_states();
        batch.product_seconds = now() - started;
        if (is_comparing)
            places[batch.row_count] = layer().find_places(states, static_cast<float *>(node->data));
        if (build_seconds > 0) {
            started = now();
            sketched->build(build_seconds, path);
            batch.build_seconds = now() - started;
        }
    }

    /* ---- Afterwards ---- */

    /* Starts the clock, and returns the output's place in llama.cpp's buffer. */
    float *take(llama_context *context, int32_t index, bool needs_all) {
        float *logits = llama_get_logits_ith(context, index);
        clock = nullptr;
        if (!logits || !sketched || vocab_of(context) != layer().vocab)
            return logits;
        started = now();
        host = context;
        threads.count = static_cast<size_t>(std::max(llama_n_threads(context), 1));
        if (needs_all)
            complete(logits);
        else
            taken.emplace(logits, false);
        clock = state_in(logits) ? &batch.head_seconds : &batch.product_seconds;
        return logits;
    }

    tokpick_row row_of(float *logits, size_t vocab) {
        if (clock == &batch.head_seconds) {
            if (!opened.count(logits))
                open_rows_around(logits);
            if (const auto found = opened.find(logits); found != opened.end()) {
                latest = sketched->head_of_row(found->second);
                return rows[found->second];
            }
            complete(logits);
        }
        return tokpick_row_f32(logits, vocab);
    }

    void stop_clock() {
        if (clock)
            *clock += now() - started;
        clock = nullptr;
    }

    tokpick_head_stats stats() const {
        if (!sketched || !sketched->head())
            return {};
        tokpick_head_stats all = tokpick_head_stats_of(latest ? latest : sketched->head());
        if (host && batch.verdict != TOKPICK_HEAD_SERVES) /* which only its report would count */
            all.steps[batch.verdict] += batch.row_count;
        return all;
    }

    static size_t vocab_of(const llama_context *context) {
        return size_t(llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context))));
    }

    model_threads threads;
    const char *obstacle = nullptr;
    bool is_paused = false;

  private:
    projection &layer() { return sketched->layer; }

    /* The logits may be given the states' memory, so those are copied. */
    void keep_states(const ggml_tensor *node) {
        report_batch();
        output = nullptr;
        states_node = is_cpu_matrix(node) ? node : nullptr;
        if (states_node) {
            const auto *first = static_cast<const float *>(node->data);
            states.assign(first, first + ggml_nelements(node));
        }
        started = now();
    }

    /* The states come before the nodes that tell what they are, so each graph gives their name for
     * the next. */
    bool begin_batch(ggml_tensor *logits) {
        const ggml_tensor *kept = std::exchange(states_node, nullptr);
        output = nullptr;
        nodes = projection_nodes(logits);
        mark_nodes(true); /* in case a step that skipped them was aborted */
        if (is_paused)
            return report_batch(), false;
        obstacle = find_obstacle(static_cast<size_t>(logits->ne[1]));
        if (obstacle)
            return false;
        states_name = nodes[0]->src[1]->name;
        if (nodes[0]->src[1] != kept)
            return false;

        output = logits;
        batch.row_count = static_cast<size_t>(logits->ne[1]);
        const tokpick_head_plan plan =
            tokpick_head_plan_for(sketched->head(), batch.row_count, full_rows_of(batch.row_count));
        /* The first batch of each size is computed in full, to see how to get its bits. */
        is_comparing = plan.verdict == TOKPICK_HEAD_SERVES && !places.count(batch.row_count);
        batch.verdict = is_comparing ? TOKPICK_HEAD_TRIAL : plan.verdict;
        build_seconds = plan.build_seconds;
        mark_nodes(batch.verdict != TOKPICK_HEAD_SERVES);
        return true;
    }

    void mark_nodes(bool are_computed) {
        for (ggml_tensor *each : nodes)
            each->flags = are_computed ? each->flags | GGML_TENSOR_FLAG_COMPUTE
                                       : each->flags & ~GGML_TENSOR_FLAG_COMPUTE;
    }

    const char *find_obstacle(size_t row_count) {
        if (!sketched && !nodes.empty())
            sketched.emplace(nodes, threads);
        if (nodes.empty() || !layer().is_that_of(nodes) ||
            layer().vocab < STATE_OFFSET + layer().width)
            return "the projection is not on the CPU, has a LoRA, or is of an unknown kind";
        if (const auto found = places.find(row_count);
            found != places.end() && found->second.empty())
            return "tokpick cannot reproduce the projection's bits for this many rows";
        return sketched->failure;
    }

    void leave_states() {
        mark_nodes(true); /* llama.cpp reuses its graphs */
        const auto row_count = static_cast<uint32_t>(batch.row_count);
        for (uint32_t row = 0; row < row_count; row++) {
            float *to = static_cast<float *>(output->data) + row * layer().vocab;
            const skipped_row start = {skipped_row::MARK, {row, row_count}};
            std::memcpy(to, &start, sizeof start);
            std::copy_n(&states[row * layer().width], layer().width, to + STATE_OFFSET);
        }
    }

    /* The graph goes on from the logits, as to a sampler on the backend, and has not yet done so.
     */
    void serve_later_nodes() {
        for (size_t row = 0; row < batch.row_count; row++)
            complete(static_cast<float *>(output->data) + row * layer().vocab);
        output = nullptr;
        has_later_nodes = true;
    }

    std::optional<placed_state> state_in(const float *logits) {
        skipped_row start;
        std::memcpy(&start, logits, sizeof start);
        const auto found = places.find(start.place.row_count);
        if (start.mark != skipped_row::MARK || found == places.end() ||
            start.place.row >= found->second.size())
            return std::nullopt;
        return placed_state(logits + STATE_OFFSET, layer().width, found->second[start.place.row]);
    }

    void complete(float *logits) {
        taken[logits] = true;
        if (const auto state = state_in(logits))
            layer().compute_all(*state, logits);
    }

    /* One scan serves this output and its neighbours, whichever graphs they came from. */
    void open_rows_around(const float *logits) {
        const size_t vocab = layer().vocab, span = sketch::MOST_ROWS * vocab;
        const float *all = llama_get_logits(host);
        const float *first = all + static_cast<size_t>(logits - all) / span * span;
        const float *last =
            llama_get_sampled_logits_ith(host, -1) ? logits : llama_get_logits_ith(host, -1);
        std::vector<placed_state> found;
        opened.clear();
        for (size_t at = 0; at < span && first + at <= last; at += vocab)
            if (auto state = state_in(first + at)) {
                opened[first + at] = found.size();
                found.push_back(std::move(*state));
            }
        rows = sketched->open_rows(std::move(found));
        if (rows.empty())
            opened.clear();
    }

    /* Requests that needed every logit at one step will most likely need them at the next. */
    size_t full_rows_of(size_t row_count) const {
        return (row_count * lately_full + lately_taken - 1) / lately_taken;
    }

    /* Nothing is reported, and so nothing built or skipped, for a host that has taken no row. */
    void report_batch() {
        if (!taken.empty()) {
            lately_taken = taken.size();
            lately_full = size_t(std::count_if(taken.begin(), taken.end(),
                                               [](const auto &row) { return row.second; }));
        }
        if (std::exchange(has_later_nodes, false))
            lately_full = lately_taken;
        if (host && batch.row_count > 0) {
            /* A decode may have had several graphs, whose rows were all taken after the last. */
            batch.head_seconds *=
                double(batch.row_count) / double(std::max(batch.row_count, taken.size()));
            batch.full_rows = full_rows_of(batch.row_count);
            batch.hidden = states.data();
            tokpick_head_report(sketched->head(), &batch);
        }
        batch = TOKPICK_HEAD_BATCH_INIT;
        clock = nullptr;
        taken.clear();
        opened.clear();
    }

    const std::string path;
    llama_context *host = nullptr;
    std::optional<sketch> sketched;
    std::map<size_t, std::vector<place_in_batch>> places; /* by the count of rows */
    std::optional<std::string> states_name;

    /* The latest graph. */
    const ggml_tensor *states_node = nullptr;
    ggml_tensor *output = nullptr;
    node_list nodes;
    std::vector<float> states;
    tokpick_head_batch batch = TOKPICK_HEAD_BATCH_INIT;
    bool is_comparing = false, has_later_nodes = false;
    double build_seconds = 0, started = 0, *clock = nullptr;

    /* Its outputs, by their address: whether each needed every logit, and its place in `rows`. */
    std::map<const float *, bool> taken;
    std::map<const float *, size_t> opened;
    std::vector<tokpick_row> rows;
    const tokpick_head *latest = nullptr;
    size_t lately_taken = 1, lately_full = 0;
};

context_head &self(tokpick_llama_head *head) { return *static_cast<context_head *>(head); }

bool on_node(ggml_tensor *node, bool is_before, void *head) {
    if (is_before)
        return static_cast<context_head *>(head)->wants(node);
    static_cast<context_head *>(head)->after(node);
    return true;
}

} // namespace
} // namespace tokpick_llama

using tokpick_llama::context_head, tokpick_llama::self;

tokpick_status tokpick_llama_head_create(const char *path, llama_context_params *params,
                                         tokpick_llama_head **out) try {
    if (out)
        *out = nullptr;
    if (!out || !path || !params || params->cb_eval)
        return TOKPICK_BAD_ARGUMENT;
    auto *head = new context_head(path);
    params->cb_eval = tokpick_llama::on_node;
    params->cb_eval_user_data = head;
    *out = head;
    return TOKPICK_OK;
} catch (const std::bad_alloc &) {
    return TOKPICK_OUT_OF_MEMORY;
}

void tokpick_llama_head_destroy(tokpick_llama_head *head) {
    delete static_cast<context_head *>(head);
}

void tokpick_llama_head_use_threadpool(tokpick_llama_head *head, ggml_threadpool_t pool) {
    if (head)
        self(head).threads.pool = pool;
}

void tokpick_llama_head_pause(tokpick_llama_head *head, bool is_paused) {
    if (head)
        self(head).is_paused = is_paused;
}

float *tokpick_llama_head_logits(tokpick_llama_head *head, llama_context *context, int32_t index) {
    if (!head || llama_get_sampled_logits_ith(context, index))
        return llama_get_logits_ith(context, index);
    float *logits = self(head).take(context, index, true);
    self(head).stop_clock();
    return logits;
}

tokpick_row tokpick_llama_head_row(tokpick_llama_head *head, llama_context *context, int32_t index,
                                   const tokpick_params *params, const tokpick_outputs *outputs) {
    const size_t vocab = context_head::vocab_of(context);
    if (llama_get_sampled_logits_ith(context, index))
        return tokpick_row_f32(nullptr, vocab);
    if (!head)
        return tokpick_row_f32(llama_get_logits_ith(context, index), vocab);
    const bool needs_all = params && tokpick_needs_all_logits(params, outputs);
    return self(head).row_of(self(head).take(context, index, needs_all), vocab);
}

void tokpick_llama_head_done(tokpick_llama_head *head) {
    if (head)
        self(head).stop_clock();
}

tokpick_head_stats tokpick_llama_head_stats(const tokpick_llama_head *head) {
    return head ? static_cast<const context_head *>(head)->stats() : tokpick_head_stats{};
}

const char *tokpick_llama_head_obstacle(const tokpick_llama_head *head) {
    return head ? static_cast<const context_head *>(head)->obstacle : nullptr;
}
