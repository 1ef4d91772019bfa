/* The output projection at the end of llama.cpp's graph, for any few tokens and with ggml's bits.
 */
#ifndef TOKPICK_LLAMA_PROJECTION_H
#define TOKPICK_LLAMA_PROJECTION_H

#include <string>
#include <vector>

#include "cpu.h"

namespace tokpick_hooks {

/* A product of weights and hidden states, and then the nodes that make logits of it. */
using node_list = std::vector<ggml_tensor *>;

/* The nodes that end in `logits`. There are none unless they only bias, scale and cap a product,
 * whose weights are in the CPU's memory. */
node_list projection_nodes(ggml_tensor *logits);

/* ggml's choice of kernel, and so a logit's last bits, depend on these two. */
struct place_in_batch {
    uint32_t row, row_count;
};

class projection {
  public:
    projection(const node_list &nodes, cpu_threads &threads);

    bool is_that_of(const node_list &nodes) const;

    /* Whether it gives the bits that llama.cpp has just computed in `nodes`. */
    bool reproduces(const node_list &nodes);

    /* Returns the state as ggml's kernels see it, which is quantised if the weights are. */
    const float *set_state(const float *state, place_in_batch where);

    void compute_all(float *logits);

    /* Repacked weights are read from the model's `file`. Throws std::domain_error on failure. */
    tokpick_head *create_head(const std::vector<float> &examples, const std::string &file);

    const size_t vocab, width, token_bytes;
    size_t interleaved = 1; /* tokens whose weights repacking has mixed, which are read together */

  private:
    struct logit_op {
        ggml_op op;
        float scale;
        const float *bias;
    };

    bool gives(const float *expected);
    const char *weights_of(size_t id) const;
    const float *multiply(const char *rows, size_t count);
    const float *multiply_in_place(size_t first, size_t end);
    void compute_scattered(const int32_t *ids, size_t count, float *logits);
    void compute(const int32_t *ids, size_t count, float *logits);
    float logit_of(float product, size_t id) const;
    void read_weights(size_t id, float *out) const;

    const ggml_tensor *weights;
    std::vector<logit_op> ops;
    cpu_threads &threads;

    place_in_batch place = {0, 1};
    std::vector<float> states; /* the batch's, with zeros for its other rows */
    std::vector<float> rounded_state;

    /* For the head, the ops as soft_cap * tanh((scale * product + bias) / soft_cap). */
    float scale = 1, soft_cap = 0;
    std::vector<float> bias;
    const char *plain_weights = nullptr; /* while the head is being made */
};

} // namespace tokpick_hooks

#endif
