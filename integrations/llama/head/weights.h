/* A matrix's weights as floats, for any thread. ggml cannot give back those that it has repacked,
 * so they come from the model's file. */
#ifndef TOKPICK_LLAMA_WEIGHTS_H
#define TOKPICK_LLAMA_WEIGHTS_H

#include <fstream>
#include <mutex>
#include <string>
#include <vector>

#include "ggml-backend.h"

namespace tokpick_llama {

inline bool is_repacked(const ggml_tensor *matrix) {
    return !ggml_backend_buffer_is_host(matrix->buffer);
}

class weight_reader {
  public:
    /* Whether they can be read. `path` is the first part of the model. */
    bool open(const ggml_tensor *weights, const std::string &path);

    bool read(size_t token, float *out);

  private:
    bool find_in(const std::string &path);

    const ggml_tensor *matrix = nullptr;
    std::mutex turn;
    std::ifstream file;
    size_t start = 0, next_token = SIZE_MAX;
    std::vector<char> stored_row;
};

} // namespace tokpick_llama

#endif
