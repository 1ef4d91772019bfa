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
#include <set>
#include <utility>

#include "sketch.h"

namespace tokpick_llama {
namespace {

/* The start of a row that was skipped. The hidden state follows. */
struct skipped_row {
    static constexpr uint64_t MARK = 0x7ff0c0de7ff7091c; /* two NaNs that no arithmetic gives */
    uint64_t mark;
    place_in_batch place;
};
constexpr size_t STATE_OFFSET = sizeof(skipped_row) / sizeof(float);

/* None if the row was not skipped. */
std::optional<place_in_batch> place_of(const float *logits) {
    skipped_row start;
    std::memcpy(&start, logits, sizeof start);
    const bool is_marked =
        start.mark == skipped_row::MARK && start.place.row < start.place.row_count;
    return is_marked ? std::optional(start.place) : std::nullopt;
}

bool is_logits(const ggml_tensor *node) {
    return node && std::strcmp(node->name, "result_output") == 0;
}

size_t vocab_of(const llama_context *context) {
    return size_t(llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context))));
}

/* Its base only lets the sampler call it. Its functions are in the order of a step. */
struct context_head : tokpick_llama_head {
    explicit context_head(const char *path)
        : tokpick_llama_head{tokpick_llama_head_row, tokpick_llama_head_done}, path(path) {}

    /* ---- While the graph runs ---- */

    /* Returns whether to pause once the node's turn has passed. */
    bool before(ggml_tensor *node) {
        if (ggml_is_empty(node))
            return false;
        for (const ggml_tensor *input : {node->src[0], node->src[1]})
            if (is_logits(input) && batch.row_count > 0 && !is_read_in_graph)
                complete_in_graph(input);
        if (is_logits(node))
            return follow_plan(node);
        return !is_paused && states_name == node->name && is_cpu_matrix(node);
    }

    /* The logits may be given the states' memory, so those are copied. */
    void after_states(const ggml_tensor *node) {
        report_batch(); /* while its states are still here */
        states_node = node;
        const auto *first = static_cast<const float *>(node->data);
        states.assign(first, first + ggml_nelements(node));
        started = now();
    }

    /* Returns whether this graph is a batch of the head's. The states come before the nodes that
     * tell what they are, so each graph gives their name for the next. */
    bool follow_plan(ggml_tensor *logits) {
        const ggml_tensor *copied = std::exchange(states_node, nullptr);
        const auto row_count = static_cast<size_t>(logits->ne[1]);
        report_batch(); /* in case this graph had no first pause */
        nodes = projection_nodes(logits);
        skip_nodes(false); /* in case a step that skipped them was aborted */
        obstacle = is_paused ? obstacle : find_obstacle(row_count);
        if (is_paused || obstacle)
            return false;
        states_name = nodes[0]->src[1]->name;
        if (nodes[0]->src[1] != copied)
            return false;

        const tokpick_head_plan plan =
            tokpick_head_plan_for(sketched->heads[0], row_count, full_rows_of(row_count));
        build_seconds = plan.build_seconds;
        is_new_size = plan.verdict == TOKPICK_HEAD_SERVES && !places.count(row_count);
        batch.row_count = row_count;
        batch.verdict = is_new_size ? TOKPICK_HEAD_TRIAL : plan.verdict;
        skip_nodes(batch.verdict == TOKPICK_HEAD_SERVES);
        return true;
    }

    const char *find_obstacle(size_t row_count) {
        if (!sketched && !nodes.empty())
            sketched.emplace(nodes, threads);
        if (nodes.empty() || !layer().is_that_of(nodes) ||
            layer().vocab < STATE_OFFSET + layer().width)
            return "the projection is not on the CPU, has a LoRA, or is of an unknown kind";
        if (places.count(row_count) && places[row_count].empty())
            return "tokpick cannot reproduce the projection's bits for this many rows";
        return sketched->failure;
    }

    void skip_nodes(bool skips) {
        for (ggml_tensor *each : nodes)
            each->flags = skips ? each->flags & ~GGML_TENSOR_FLAG_COMPUTE
                                : each->flags | GGML_TENSOR_FLAG_COMPUTE;
    }

    void after_logits(float *logits) {
        if (batch.verdict == TOKPICK_HEAD_SERVES)
            return leave_states_in(logits);
        batch.product_seconds = now() - started;
        if (is_new_size)
            places[batch.row_count] = layer().find_places(states, logits);
        if (build_seconds > 0)
            batch.build_seconds = sketched->build(build_seconds, path);
    }

    void leave_states_in(float *logits) {
        skip_nodes(false); /* llama.cpp reuses its graphs */
        for (size_t row = 0; row < batch.row_count; row++, logits += layer().vocab) {
            const skipped_row start = {skipped_row::MARK, places[batch.row_count][row]};
            std::memcpy(logits, &start, sizeof start);
            std::copy_n(&states[row * layer().width], layer().width, logits + STATE_OFFSET);
        }
    }

    /* The graph goes on from the logits, as to a sampler on the backend, but has yet to. */
    void complete_in_graph(const ggml_tensor *logits) {
        is_read_in_graph = true;
        for (size_t row = 0; row < size_t(logits->ne[1]); row++)
            complete(static_cast<float *>(logits->data) + row * layer().vocab);
    }

    void complete(float *logits) {
        if (const auto place = place_of(logits))
            layer().compute_all({logits + STATE_OFFSET, layer().width, *place}, logits);
    }

    /* ---- When the host takes an output ---- */

    /* This starts the clock. */
    tokpick_row take(llama_context *context, int32_t index, bool needs_all) {
        float *logits = llama_get_logits_ith(context, index);
        const tokpick_row whole = tokpick_row_f32(logits, vocab_of(context));
        clock = nullptr;
        if (!logits || !sketched || whole.length != layer().vocab)
            return whole;
        started = now();
        threads.count = static_cast<size_t>(std::max(llama_n_threads(context), 1));
        if (!is_paused) {
            taken.insert(logits);
            if (needs_all)
                taken_whole.insert(logits);
            lately_taken = taken.size(), lately_full = taken_whole.size();
        }
        if (needs_all || !place_of(logits) ||
            !(lanes.count(logits) || scan_around(context, logits))) {
            clock = &batch.product_seconds;
            complete(logits);
            return whole;
        }
        clock = &batch.head_seconds;
        latest_lane = lanes.at(logits);
        return sketched->rows[latest_lane];
    }

    /* One scan serves this output and its neighbours, whichever graphs they came from. The last
     * output's address is not known if a sampler on the backend has it. */
    bool scan_around(llama_context *context, const float *logits) {
        const size_t vocab = layer().vocab, span = sketch::LANES * vocab;
        const float *all = llama_get_logits(context);
        const float *first = all + static_cast<size_t>(logits - all) / span * span;
        const float *last =
            llama_get_sampled_logits_ith(context, -1) ? logits : llama_get_logits_ith(context, -1);
        std::vector<placed_state> found;
        lanes.clear();
        for (size_t at = 0; at < span && first + at <= last; at += vocab)
            if (const auto place = place_of(first + at)) {
                lanes[first + at] = found.size();
                found.emplace_back(first + at + STATE_OFFSET, layer().width, *place);
            }
        if (!sketched->scan(std::move(found)))
            lanes.clear();
        return !lanes.empty();
    }

    void stop_clock() {
        if (double *seconds = std::exchange(clock, nullptr))
            *seconds += now() - started;
    }

    /* ---- When the next graph runs ---- */

    /* Nothing is reported, and so nothing built or skipped, for a host that has taken no row. */
    void report_batch() {
        if (std::exchange(is_read_in_graph, false))
            lately_full = lately_taken;
        if (lately_taken > 0 && batch.row_count > 0) {
            /* A decode may have had several graphs, whose rows were all taken after the last. */
            batch.head_seconds *=
                double(batch.row_count) / double(std::max(batch.row_count, taken.size()));
            batch.full_rows = full_rows_of(batch.row_count);
            batch.hidden = states.data();
            tokpick_head_report(sketched->heads[0], &batch);
        }
        batch = TOKPICK_HEAD_BATCH_INIT;
        clock = nullptr;
        taken.clear();
        taken_whole.clear();
        lanes.clear();
    }

    /* Requests that needed every logit at one step will most likely need them at the next. */
    size_t full_rows_of(size_t row_count) const {
        return lately_full > 0 ? (row_count * lately_full + lately_taken - 1) / lately_taken : 0;
    }

    projection &layer() { return sketched->layer; }

    const std::string path;
    model_threads threads;
    std::optional<sketch> sketched;
    const char *obstacle = nullptr;
    bool is_paused = false;

    /* The first batch of each size is computed in full, to find where in a smaller batch each row
     * gets the same bits. A size has no places if that failed. */
    std::map<size_t, std::vector<place_in_batch>> places;

    /* The latest graph. */
    std::string states_name;
    const ggml_tensor *states_node = nullptr;
    std::vector<float> states;
    node_list nodes;
    tokpick_head_batch batch = TOKPICK_HEAD_BATCH_INIT; /* of no rows, if it is not the head's */
    bool is_new_size = false, is_read_in_graph = false;
    double build_seconds = 0, started = 0, *clock = nullptr;

    /* Its outputs, by their address: those taken, those that needed every logit, and those scanned.
     */
    std::set<const float *> taken, taken_whole;
    std::map<const float *, size_t> lanes;
    size_t latest_lane = 0, lately_taken = 0, lately_full = 0;
};

context_head &self(tokpick_llama_head *head) { return *static_cast<context_head *>(head); }

bool on_node(ggml_tensor *node, bool is_before, void *context) {
    context_head &head = *static_cast<context_head *>(context);
    if (is_before)
        return head.before(node);
    if (is_logits(node))
        head.after_logits(static_cast<float *>(node->data));
    else
        head.after_states(node);
    return true;
}

} // namespace
} // namespace tokpick_llama

using namespace tokpick_llama;

tokpick_status tokpick_llama_head_create(const char *path, llama_context_params *params,
                                         tokpick_llama_head **out) try {
    if (out)
        *out = nullptr;
    if (!out || !path || !params || params->cb_eval)
        return TOKPICK_BAD_ARGUMENT;
    auto *head = new context_head(path);
    params->cb_eval = on_node;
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
    if (head && !llama_get_sampled_logits_ith(context, index)) {
        self(head).take(context, index, true);
        self(head).stop_clock();
    }
    return llama_get_logits_ith(context, index);
}

tokpick_row tokpick_llama_head_row(tokpick_llama_head *head, llama_context *context, int32_t index,
                                   const tokpick_params *params, const tokpick_outputs *outputs) {
    if (llama_get_sampled_logits_ith(context, index))
        return tokpick_row_f32(nullptr, vocab_of(context));
    if (!head)
        return tokpick_row_f32(llama_get_logits_ith(context, index), vocab_of(context));
    return self(head).take(context, index, params && tokpick_needs_all_logits(params, outputs));
}

void tokpick_llama_head_done(tokpick_llama_head *head) {
    if (head)
        self(head).stop_clock();
}

tokpick_head_stats tokpick_llama_head_stats(const tokpick_llama_head *head) {
    const auto *own = static_cast<const context_head *>(head);
    if (!own || !own->sketched || !own->sketched->heads[0])
        return {};
    tokpick_head_stats stats = tokpick_head_stats_of(own->sketched->heads[own->latest_lane]);
    const tokpick_head_batch &latest = own->batch; /* which only its report would count */
    if (own->lately_taken > 0 && latest.verdict != TOKPICK_HEAD_SERVES) {
        stats.steps[TOKPICK_HEAD_NEEDS_ALL] += own->full_rows_of(latest.row_count);
        stats.steps[latest.verdict] += latest.row_count - own->full_rows_of(latest.row_count);
    }
    return stats;
}

const char *tokpick_llama_head_obstacle(const tokpick_llama_head *head) {
    return head ? static_cast<const context_head *>(head)->obstacle : nullptr;
}
