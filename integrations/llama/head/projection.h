/* The output projection at the end of llama.cpp's graph, for any few tokens and with ggml's bits.
 */
#ifndef TOKPICK_LLAMA_PROJECTION_H
#define TOKPICK_LLAMA_PROJECTION_H

#include <vector>

#include "threads.h"
#include "tokpick.h"

namespace tokpick_llama {

/* A product of weights and hidden states, and then the nodes that make logits of it. */
using node_list = std::vector<ggml_tensor *>;

bool is_cpu_matrix(const ggml_tensor *tensor);

/* The nodes that end in `logits`. There are none unless they only bias, scale and cap a product,
 * and unless its weights, states and logits all lie in the CPU's memory. */
node_list projection_nodes(ggml_tensor *logits);

/* ggml's choice of kernel, and so a logit's last bits, depend on these two. */
struct place_in_batch {
    uint32_t row, row_count;
};

/* A batch with one state in it, and zeros in its other rows. */
struct placed_state {
    placed_state() = default;
    placed_state(const float *state, size_t width, place_in_batch place);

    place_in_batch place = {0, 1};
    std::vector<float> batch;
};

class projection {
  public:
    projection(const node_list &nodes, model_threads &threads);

    bool is_that_of(const node_list &nodes) const;

    /* For each of these states, a place in the smallest batch that gives the bits of its `logits`,
     * which llama.cpp has computed. There are none if some state has no such place. */
    std::vector<place_in_batch> find_places(const std::vector<float> &states, const float *logits);

    /* The states as ggml's kernels see them, which is quantised if the weights are. */
    void round(std::vector<float> &states);

    void compute(const placed_state &state, const int32_t *ids, size_t count, float *logits);
    void compute_all(const placed_state &state, float *logits);

    /* The sizes, bias, cap and tolerance of a head whose weights are these times `scale`. */
    tokpick_head_params head_params() const;

    const ggml_tensor *const weights;
    const size_t vocab, width;
    float scale = 1;

  private:
    struct logit_op {
        ggml_op op;
        float scale;
        const float *bias;
    };

    struct range {
        size_t start, length;
    };

    size_t padded(size_t count) const;
    range range_in_place(const int32_t *ids, size_t count) const;
    void compute_piece(const placed_state &state, const int32_t *ids, size_t count, float *logits);
    float logit_of(float sum, size_t id) const;
    bool gives(const placed_state &state, const float *expected);
    bool find_place(const float *state, const float *expected, place_in_batch &place);

    const ggml_tensor product; /* a copy, for its options */
    std::vector<logit_op> ops;
    model_threads &threads;
    size_t interleaved = 1; /* tokens whose weights repacking has mixed, which are read together */

    /* For the head, the ops as soft_cap * tanh((scale * product + bias) / soft_cap). */
    float soft_cap = 0;
    std::vector<float> bias;

    std::vector<char> gathered;
    std::vector<float> products;
};

} // namespace tokpick_llama

#endif
