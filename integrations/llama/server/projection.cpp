/* A few tokens' weights are copied side by side, and ggml multiplies them as it would the whole
 * matrix. Calling its dot product for each token would be simpler, but ggml has other kernels for
 * repacked weights and for batches, whose sums round differently. */
#include "projection.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <stdexcept>

#include "llama.h"

#ifdef __GNUC__
#define PREFETCH(address) __builtin_prefetch(address)
#else
#define PREFETCH(address) (void)(address)
#endif

namespace tokpick_hooks {
namespace {

/* ggml interleaves at most this many tokens, and picks kernels by their count modulo this. */
constexpr size_t TOKEN_TILE = 16;
constexpr size_t GATHERED_BYTES = 64 << 10; /* which stay in the cache until they are multiplied */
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

/* The bytes of a tensor in `file`, or in a later part of the same model. */
std::vector<char> read_tensor(const ggml_tensor *tensor, const std::string &file) {
    const gguf_context_ptr index(gguf_init_from_file(file.c_str(), {true, nullptr}));
    if (!index)
        return {};
    if (const int64_t id = gguf_find_tensor(index.get(), tensor->name); id >= 0) {
        std::vector<char> bytes(ggml_nbytes(tensor));
        std::ifstream stream(file, std::ios::binary);
        stream.seekg(static_cast<std::streamoff>(gguf_get_data_offset(index.get()) +
                                                 gguf_get_tensor_offset(index.get(), id)));
        if (!stream.read(bytes.data(), static_cast<std::streamsize>(bytes.size())))
            bytes.clear();
        return bytes;
    }
    const int64_t part_key = gguf_find_key(index.get(), "split.no");
    const int64_t count_key = gguf_find_key(index.get(), "split.count");
    if (part_key < 0 || count_key < 0)
        return {};
    const int part = gguf_get_val_u16(index.get(), part_key);
    const int count = gguf_get_val_u16(index.get(), count_key);
    std::string prefix(file.size() + 1, 0), next = prefix;
    if (part + 1 >= count ||
        !llama_split_prefix(prefix.data(), prefix.size(), file.c_str(), part, count))
        return {};
    next.resize(static_cast<size_t>(
        llama_split_path(next.data(), next.size(), prefix.c_str(), part + 1, count)));
    return read_tensor(tensor, next);
}

} // namespace

node_list projection_nodes(ggml_tensor *logits) {
    node_list nodes = {logits};
    const auto go_back = [&] { nodes.insert(nodes.begin(), nodes.front()->src[0]); };
    if (is_scaling(logits) && is_tanh(logits->src[0]))
        go_back(), go_back();
    while (is_scaling(nodes.front()) || is_biasing(nodes.front()))
        go_back();
    const ggml_tensor *product = nodes.front();
    const bool is_known = product->op == GGML_OP_MUL_MAT && ggml_is_matrix(product) &&
                          is_cpu_weight(product->src[0]) &&
                          product->src[1]->type == GGML_TYPE_F32 &&
                          ggml_is_contiguous(product->src[1]);
    return is_known ? nodes : node_list();
}

projection::projection(const node_list &nodes, cpu_threads &threads)
    : vocab(static_cast<size_t>(nodes[0]->ne[0])),
      width(static_cast<size_t>(nodes[0]->src[0]->ne[0])), token_bytes(nodes[0]->src[0]->nb[1]),
      weights(nodes[0]->src[0]), threads(threads), rounded_state(width) {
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

/* ---- Exact logits ---- */

const char *projection::weights_of(size_t id) const {
    return static_cast<const char *>(weights->data) + id * token_bytes;
}

/* Returns the products of the state and `count` tokens. More rows than that are read, so that ggml
 * meets the remainder that the whole vocabulary has: up to a tile more, but never past its end. */
const float *projection::multiply(const char *rows, size_t count) {
    const size_t padded = count + (vocab - count) % TOKEN_TILE;
    worker &own = threads.own();
    ggml_context *graph = own.backend.new_graph();
    const auto matrix = [&](ggml_type type, size_t row_count, const void *data) {
        ggml_tensor *made = ggml_new_tensor_2d(graph, type, weights->ne[0], int64_t(row_count));
        made->data = const_cast<void *>(data);
        return made;
    };
    ggml_tensor *some = matrix(weights->type, padded, rows);
    some->buffer = weights->buffer; /* these two tell ggml how the weights are packed */
    some->extra = weights->extra;
    own.floats.resize(std::max(own.floats.size(), padded * place.row_count));
    own.backend.compute(
        ggml_mul_mat(graph, some, matrix(GGML_TYPE_F32, place.row_count, states.data())),
        own.floats.data());
    return own.floats.data() + place.row * padded;
}

/* The products of the tokens from `first` to `end`. ggml has to begin at the start of a tile. */
const float *projection::multiply_in_place(size_t first, size_t end) {
    const size_t start = first - first % TOKEN_TILE;
    return multiply(weights_of(start), end - start) + (first - start);
}

float projection::logit_of(float product, size_t id) const {
    float logit = product;
    for (const logit_op &step : ops)
        logit = step.bias                  ? logit + step.bias[id]
                : step.op == GGML_OP_SCALE ? logit * step.scale
                                           : std::tanh(logit);
    return logit;
}

void projection::compute_scattered(const int32_t *ids, size_t count, float *logits) {
    const size_t group_bytes = interleaved * token_bytes;
    const auto group_of = [&](size_t i) { return weights_of(ids[i] / interleaved * interleaved); };
    const size_t most = std::min(GATHERED_BYTES / group_bytes + 1, vocab / interleaved);
    std::vector<char> &gathered = threads.own().bytes;
    gathered.resize(std::max(gathered.size(), most * group_bytes + TOKEN_TILE * token_bytes));
    for (size_t first = 0, fetched = 0; first < count; first += most) {
        const size_t end = std::min(first + most, count);
        for (size_t i = first; i < end; i++) {
            for (; fetched < std::min(i + FETCH_AHEAD, count); fetched++)
                for (size_t at = 0; at < token_bytes; at += CACHE_LINE)
                    PREFETCH(group_of(fetched) + at);
            std::memcpy(&gathered[(i - first) * group_bytes], group_of(i), group_bytes);
        }
        const float *products = multiply(gathered.data(), (end - first) * interleaved);
        for (size_t i = first; i < end; i++) {
            const auto id = static_cast<size_t>(ids[i]);
            logits[i] = logit_of(products[(i - first) * interleaved + id % interleaved], id);
        }
    }
}

/* Tokens that fill half of their range are quicker to multiply where they lie. */
void projection::compute(const int32_t *ids, size_t count, float *logits) {
    const auto [lowest, highest] = std::minmax_element(ids, ids + count);
    const size_t first = size_t(*lowest), end = size_t(*highest) + 1;
    if (2 * count * interleaved < end - first + first % TOKEN_TILE)
        return compute_scattered(ids, count, logits);
    const float *products = multiply_in_place(first, end);
    for (size_t i = 0; i < count; i++)
        logits[i] = logit_of(products[size_t(ids[i]) - first], size_t(ids[i]));
}

void projection::compute_all(float *logits) {
    std::pair<projection *, float *> job = {this, logits};
    threads.run(
        [](void *context, size_t thread, size_t thread_count) {
            const auto [self, all] = *static_cast<decltype(job) *>(context);
            const size_t first = self->vocab * thread / thread_count;
            const size_t end = self->vocab * (thread + 1) / thread_count;
            const float *products = self->multiply_in_place(first, end);
            for (size_t id = first; id < end; id++)
                all[id] = self->logit_of(products[id - first], id);
        },
        &job);
}

/* Quantised weights meet a state of 8-bit codes, in blocks of 256 for the K and I types, which
 * start with a float scale, and of 32 for the rest. ggml can decode only the latter. */
const float *projection::set_state(const float *state, place_in_batch where) {
    place = where;
    states.assign(place.row_count * width, 0);
    float *own_state = states.data() + place.row * width;
    std::copy_n(state, width, own_state);
    if (!ggml_is_quantized(weights->type))
        return own_state;

    constexpr size_t LONG_BLOCK = 256;
    const bool is_long = ggml_blck_size(weights->type) == LONG_BLOCK;
    const ggml_type coded = is_long ? GGML_TYPE_Q8_K : GGML_TYPE_Q8_0;
    worker &own = threads.own();
    ggml_context *graph = own.backend.new_graph();
    ggml_tensor *floats = ggml_new_tensor_1d(graph, GGML_TYPE_F32, weights->ne[0]);
    floats->data = own_state;
    own.bytes.resize(std::max(own.bytes.size(), 2 * width));
    own.backend.compute(ggml_cast(graph, floats, coded), own.bytes.data());
    if (!is_long)
        ggml_get_type_traits(coded)->to_float(own.bytes.data(), rounded_state.data(),
                                              weights->ne[0]);
    for (size_t first = 0; is_long && first < width; first += LONG_BLOCK) {
        const char *block = &own.bytes[ggml_row_size(coded, int64_t(first))];
        float unit;
        std::memcpy(&unit, block, sizeof unit);
        for (size_t j = 0; j < LONG_BLOCK; j++)
            rounded_state[first + j] = unit * float(static_cast<int8_t>(block[sizeof unit + j]));
    }
    return rounded_state.data();
}

/* ---- Checking against llama.cpp ---- */

/* Tries tokens that are scattered, and then some that are neighbours. */
bool projection::gives(const float *expected) {
    for (const size_t stride : {vocab / 97, size_t(1)}) {
        int32_t ids[97];
        float logits[97];
        for (size_t i = 0; i < std::size(ids); i++)
            ids[i] = static_cast<int32_t>(vocab - 1 - i * stride - i % 3);
        compute(ids, std::size(ids), logits);
        for (size_t i = 0; i < std::size(ids); i++)
            if (logits[i] != expected[ids[i]])
                return false;
    }
    return true;
}

/* ggml does not tell how many tokens it has interleaved, so each number is tried. */
bool projection::reproduces(const node_list &nodes) {
    const auto row_count = static_cast<uint32_t>(nodes[0]->ne[1]);
    const auto gives_every_row = [&] {
        for (uint32_t row = 0; row < row_count; row++) {
            set_state(static_cast<const float *>(nodes[0]->src[1]->data) + row * width,
                      {row, row_count});
            if (!gives(static_cast<const float *>(nodes.back()->data) + row * vocab))
                return false;
        }
        return true;
    };
    const size_t known = interleaved;
    for (; interleaved <= TOKEN_TILE && vocab % interleaved == 0; interleaved *= 2)
        if (gives_every_row())
            return true;
    interleaved = known;
    return false;
}

/* ---- The head ---- */

void projection::read_weights(size_t id, float *out) const {
    const char *row = plain_weights + id * token_bytes;
    if (weights->type == GGML_TYPE_F32)
        std::memcpy(out, row, token_bytes);
    else
        ggml_get_type_traits(weights->type)->to_float(row, out, weights->ne[0]);
    std::for_each(out, out + width, [this](float &weight) { weight *= scale; });
}

tokpick_head *projection::create_head(const std::vector<float> &examples, const std::string &file) {
    const bool is_repacked = !ggml_backend_buffer_is_host(weights->buffer);
    const std::vector<char> stored = is_repacked ? read_tensor(weights, file) : std::vector<char>();
    plain_weights = is_repacked ? stored.data() : weights_of(0);
    if (is_repacked && stored.empty())
        throw std::domain_error("its repacked weights cannot be read from the model's file");

    tokpick_head_params params = TOKPICK_HEAD_PARAMS_INIT;
    params.vocab = vocab;
    params.width = width;
    params.stride = token_bytes;
    params.bias = bias.empty() ? nullptr : bias.data();
    params.soft_cap = soft_cap;
    /* These types' kernels round the state, or sums of it, to 16 bits. */
    for (const ggml_type type : {GGML_TYPE_F16, GGML_TYPE_BF16, GGML_TYPE_Q4_1, GGML_TYPE_Q5_1})
        params.tolerance += weights->type == type ? 0x1p-8 : 0;
    params.examples = examples.data();
    params.example_count = examples.size() / width;
    params.context = this;
    params.read_weights = [](void *self, int32_t id, float *out) {
        static_cast<projection *>(self)->read_weights(static_cast<size_t>(id), out);
    };
    params.compute_logits = [](void *self, const float *, const int32_t *ids, size_t count,
                               float *logits) {
        static_cast<projection *>(self)->compute(ids, count, logits);
    };
    params.run = [](void *self, tokpick_task *task, void *job) {
        static_cast<projection *>(self)->threads.run(task, job);
    };
    tokpick_head *head;
    if (tokpick_head_create(&params, &head))
        throw std::domain_error(tokpick_last_error());
    return head;
}

} // namespace tokpick_hooks
