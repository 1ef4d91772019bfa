/* A few tokens' weights are copied side by side, and ggml multiplies them as it would the whole
 * matrix. Calling its dot product for each token would be simpler, but ggml has other kernels for
 * repacked weights and for batches, whose sums round differently. */
#include "projection.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "weights.h"

#ifdef __GNUC__
#define PREFETCH(address) __builtin_prefetch(address)
#else
#define PREFETCH(address) (void)(address)
#endif

namespace tokpick_llama {
namespace {

constexpr size_t MOST_INTERLEAVED = 16;
/* The tokens that each thread multiplies at once: a multiple of the first, and at most the second,
 * which stay in its cache from when they are copied. */
constexpr size_t LEAST_TOKENS = 64, MOST_TOKENS = 256;
constexpr size_t FETCH_AHEAD = 6, CACHE_LINE = 64;

bool is_cpu_weight(const ggml_tensor *tensor) {
    return tensor->buffer && ggml_is_contiguous(tensor) &&
           ggml_backend_buffer_get_usage(tensor->buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS &&
           (ggml_backend_buffer_is_host(tensor->buffer) ||
            std::strcmp(ggml_backend_buffer_name(tensor->buffer), "CPU_REPACK") == 0);
}

float op_parameter(const ggml_tensor *node, size_t index) {
    float value;
    std::memcpy(&value, node->op_params + index, sizeof value);
    return value;
}

bool is_scaling(const ggml_tensor *node) {
    return node->op == GGML_OP_SCALE && op_parameter(node, 0) > 0 && op_parameter(node, 1) == 0;
}

bool is_biasing(const ggml_tensor *node) {
    return node->op == GGML_OP_ADD && is_cpu_weight(node->src[1]) &&
           node->src[1]->type == GGML_TYPE_F32 && ggml_is_vector(node->src[1]) &&
           node->src[1]->ne[0] == node->ne[0];
}

bool is_tanh(const ggml_tensor *node) {
    return node->op == GGML_OP_UNARY && ggml_get_unary_op(node) == GGML_UNARY_OP_TANH;
}

} // namespace

bool is_cpu_matrix(const ggml_tensor *tensor) {
    return tensor->type == GGML_TYPE_F32 && ggml_is_matrix(tensor) && ggml_is_contiguous(tensor) &&
           tensor->buffer && ggml_backend_buffer_is_host(tensor->buffer);
}

node_list projection_nodes(ggml_tensor *logits) {
    node_list nodes = {logits};
    const auto go_back = [&] { nodes.insert(nodes.begin(), nodes.front()->src[0]); };
    if (is_scaling(logits) && is_tanh(logits->src[0]))
        go_back(), go_back();
    while (is_scaling(nodes.front()) || is_biasing(nodes.front()))
        go_back();
    const ggml_tensor *product = nodes.front();
    const bool is_known = product->op == GGML_OP_MUL_MAT && is_cpu_weight(product->src[0]) &&
                          is_cpu_matrix(product->src[1]) && is_cpu_matrix(product) &&
                          is_cpu_matrix(logits);
    return is_known ? nodes : node_list();
}

placed_state::placed_state(const float *state, size_t width, place_in_batch place)
    : place(place), batch(place.row_count * width) {
    std::copy_n(state, width, &batch[place.row * width]);
}

projection::projection(const node_list &nodes, model_threads &threads)
    : weights(nodes[0]->src[0]), vocab(size_t(weights->ne[1])), width(size_t(weights->ne[0])),
      product(*nodes[0]), threads(threads) {
    for (size_t i = 1; i < nodes.size(); i++) {
        logit_op step = {nodes[i]->op, 1, nullptr};
        if (step.op == GGML_OP_ADD) {
            step.bias = static_cast<const float *>(nodes[i]->src[1]->data);
            bias.resize(vocab);
            std::transform(bias.begin(), bias.end(), step.bias, bias.begin(), std::plus<>());
        } else if (step.op == GGML_OP_SCALE) {
            step.scale = op_parameter(nodes[i], 0);
            scale *= step.scale;
            for (float &each : bias)
                each *= step.scale;
            soft_cap = is_tanh(nodes[i - 1]) ? step.scale : 0;
        }
        ops.push_back(step);
    }
}

bool projection::is_that_of(const node_list &nodes) const {
    return nodes.size() == ops.size() + 1 && nodes[0]->src[0] == weights;
}

tokpick_head_params projection::head_params() const {
    tokpick_head_params params = TOKPICK_HEAD_PARAMS_INIT;
    params.vocab = vocab;
    params.width = width;
    params.bias = bias.empty() ? nullptr : bias.data();
    params.soft_cap = soft_cap;
    /* These types' kernels round the state, or sums of it, to 16 bits. With SME2, KleidiAI takes
     * F16's weights through bfloat16 as well as the state. */
    for (const ggml_type type : {GGML_TYPE_BF16, GGML_TYPE_Q4_1, GGML_TYPE_Q5_1})
        params.tolerance += weights->type == type ? 0x1p-8 : 0;
    params.tolerance += weights->type == GGML_TYPE_F16 ? 0x1p-7 + 0x1p-16 : 0;
    return params;
}

/* Quantised weights meet a state of 8-bit codes, in blocks of 256 for the K and I types, which
 * start with a float scale, and of 32 for the rest. ggml can decode only the latter. */
void projection::round(std::vector<float> &states) {
    if (!ggml_is_quantized(weights->type))
        return;
    constexpr size_t LONG_BLOCK = 256;
    const bool is_long = ggml_blck_size(weights->type) == LONG_BLOCK;
    const ggml_type coded = is_long ? GGML_TYPE_Q8_K : GGML_TYPE_Q8_0;
    const auto length = static_cast<int64_t>(states.size());
    std::vector<char> codes(ggml_row_size(coded, length));
    ggml_context *graph = threads.new_graph();
    ggml_tensor *floats = ggml_new_tensor_1d(graph, GGML_TYPE_F32, length);
    ggml_tensor *cast = ggml_cast(graph, floats, coded);
    floats->data = states.data();
    cast->data = codes.data();
    threads.compute({cast});
    if (!is_long)
        return ggml_get_type_traits(coded)->to_float(codes.data(), states.data(), length);
    for (size_t first = 0; first < states.size(); first += LONG_BLOCK) {
        const char *block = &codes[ggml_row_size(coded, int64_t(first))];
        float unit;
        std::memcpy(&unit, block, sizeof unit);
        for (size_t j = 0; j < LONG_BLOCK; j++)
            states[first + j] = unit * float(static_cast<int8_t>(block[sizeof unit + j]));
    }
}

/* ---- Exact logits ---- */

/* How many tokens to multiply for the sake of `count`, so that ggml picks the kernels that it picks
 * for the whole vocabulary. Some need a multiple of 4. With Arm's i8mm, another needs an even
 * count, both in all and in each chunk. Chunks are 16 long if there are four for each thread, and
 * if the count is at most 2 short of a multiple of 16. */
size_t projection::padded(size_t count) const {
    const size_t unit = LEAST_TOKENS * threads.count, shortfall = vocab % 2 ? 1 : vocab % 4;
    return (count + shortfall + unit - 1) / unit * unit - shortfall;
}

float projection::logit_of(float sum, size_t id) const {
    float logit = sum;
    for (const logit_op &step : ops)
        logit = step.bias                  ? logit + step.bias[id]
                : step.op == GGML_OP_SCALE ? logit * step.scale
                                           : std::tanh(logit);
    return logit;
}

/* Tokens that fill half of their range are quicker to multiply where they lie. The range is empty
 * if they do not, or if it would be padded past the last token. */
projection::range projection::range_in_place(const int32_t *ids, size_t count) const {
    const auto [lowest, highest] = std::minmax_element(ids, ids + count);
    const size_t start = size_t(*lowest) / interleaved * interleaved;
    const size_t length = size_t(*highest) + 1 - start;
    const bool fits = length <= 2 * count * interleaved && start + padded(length) <= vocab;
    return {start, fits ? length : 0};
}

/* One graph copies the weights if need be, multiplies them, and finishes the logits. */
void projection::compute_piece(const placed_state &state, const int32_t *ids, size_t count,
                               float *logits) {
    const range own = range_in_place(ids, count);
    const bool is_in_place = own.length > 0;
    const size_t start = own.start;
    const size_t multiplied = padded(is_in_place ? own.length : count * interleaved);
    const size_t token_bytes = weights->nb[1], group_bytes = interleaved * token_bytes;
    gathered.resize(std::max(gathered.size(), is_in_place ? 0 : multiplied * token_bytes));
    products.resize(std::max(products.size(), multiplied * state.place.row_count));

    char *const all = static_cast<char *>(weights->data);
    const auto group_of = [&](size_t i) {
        return all + size_t(ids[i]) / interleaved * group_bytes;
    };
    auto gather = [&](size_t thread, size_t thread_count) {
        const size_t end = is_in_place ? 0 : count * (thread + 1) / thread_count;
        for (size_t i = count * thread / thread_count, fetched = i; i < end; i++) {
            for (; fetched < std::min(i + FETCH_AHEAD, end); fetched++)
                for (size_t at = 0; at < token_bytes; at += CACHE_LINE)
                    PREFETCH(group_of(fetched) + at);
            std::memcpy(&gathered[i * group_bytes], group_of(i), group_bytes);
        }
    };
    auto finish = [&](size_t thread, size_t thread_count) {
        const float *sums = &products[state.place.row * multiplied];
        const size_t end = count * (thread + 1) / thread_count;
        for (size_t i = count * thread / thread_count; i < end; i++) {
            const auto id = static_cast<size_t>(ids[i]);
            const size_t at = is_in_place ? id - start : i * interleaved + id % interleaved;
            logits[i] = logit_of(sums[at], id);
        }
    };

    ggml_context *graph = threads.new_graph();
    const auto matrix = [&](ggml_type type, size_t row_count, const void *data) {
        ggml_tensor *made = ggml_new_tensor_2d(graph, type, weights->ne[0], int64_t(row_count));
        made->data = const_cast<void *>(data);
        return made;
    };
    ggml_tensor *some = matrix(weights->type, multiplied,
                               is_in_place ? all + start * token_bytes : gathered.data());
    some->buffer = weights->buffer; /* these two tell ggml how the weights are packed */
    some->extra = weights->extra;
    ggml_tensor *multiply =
        ggml_mul_mat(graph, some, matrix(GGML_TYPE_F32, state.place.row_count, state.batch.data()));
    std::memcpy(multiply->op_params, product.op_params, sizeof product.op_params);
    multiply->data = products.data();
    threads.compute({threads.node_for(gather), multiply, threads.node_for(finish)});
}

void projection::compute(const placed_state &state, const int32_t *ids, size_t count,
                         float *logits) {
    const size_t most = MOST_TOKENS * threads.count - MOST_INTERLEAVED;
    /* Nothing is copied for a long run, so only its end has to be cut off. */
    size_t first = count > most && range_in_place(ids, count - most).length > 0 ? count - most : 0;
    if (first > 0)
        compute_piece(state, ids, first, logits);
    for (; first < count; first += most)
        compute_piece(state, ids + first, std::min(most, count - first), logits + first);
}

void projection::compute_all(const placed_state &state, float *logits) {
    std::vector<int32_t> ids(vocab);
    std::iota(ids.begin(), ids.end(), 0);
    compute(state, ids.data(), vocab, logits);
}

/* ---- Checking against llama.cpp ---- */

/* Tries tokens that are scattered up to the last, and then some that are neighbours. */
bool projection::gives(const placed_state &state, const float *expected) {
    int32_t ids[97];
    float logits[std::size(ids)];
    for (const size_t end : {vocab, std::min(vocab, 3 * std::size(ids) / 2)}) {
        for (size_t i = 0; i < std::size(ids); i++)
            ids[i] = static_cast<int32_t>(end - 1 - i * end / std::size(ids));
        compute(state, ids, std::size(ids), logits);
        for (size_t i = 0; i < std::size(ids); i++)
            if (logits[i] != expected[ids[i]])
                return false;
    }
    return true;
}

/* A logit costs in proportion to the rows of its batch, zeros included, so the least is sought.
 * With repacked weights, whole groups of four states are quantised by other code, which differs
 * too seldom for a trial to show. */
bool projection::find_place(const float *state, const float *expected, place_in_batch &place) {
    const bool is_in_group = is_repacked(weights) && place.row < place.row_count / 4 * 4;
    for (uint32_t size = is_in_group ? 4 : 1; size < place.row_count; size *= 2)
        if (gives({state, width, {place.row % size, size}}, expected))
            return place = {place.row % size, size}, true;
    return gives({state, width, place}, expected);
}

/* ggml does not tell how many tokens it has interleaved, so each number is tried. */
std::vector<place_in_batch> projection::find_places(const std::vector<float> &states,
                                                    const float *logits) {
    const size_t known = interleaved;
    const auto row_count = static_cast<uint32_t>(states.size() / width);
    for (; interleaved <= MOST_INTERLEAVED && vocab % interleaved == 0; interleaved *= 2) {
        std::vector<place_in_batch> places;
        for (uint32_t row = 0; row < row_count && places.size() == row; row++)
            if (place_in_batch place = {row, row_count};
                find_place(&states[row * width], logits + row * vocab, place))
                places.push_back(place);
        if (places.size() == row_count)
            return places;
    }
    interleaved = known;
    return {};
}

} // namespace tokpick_llama
