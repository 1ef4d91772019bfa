#include "weights.h"

#include <cstring>
#include <utility>

#include "ggml-cpp.h"
#include "llama.h"

namespace tokpick_llama {

bool weight_reader::open(const ggml_tensor *weights, const std::string &path) {
    matrix = weights;
    stored_row.resize(matrix->nb[1]);
    return (matrix->type == GGML_TYPE_F32 || ggml_get_type_traits(matrix->type)->to_float) &&
           (!is_repacked(matrix) || find_in(path));
}

/* Also looks in the later parts of the same model. */
bool weight_reader::find_in(const std::string &path) {
    const gguf_context_ptr index(gguf_init_from_file(path.c_str(), {true, nullptr}));
    if (!index)
        return false;
    if (const int64_t id = gguf_find_tensor(index.get(), matrix->name); id >= 0) {
        start = gguf_get_data_offset(index.get()) + gguf_get_tensor_offset(index.get(), id);
        file.open(path, std::ios::binary);
        return file && gguf_get_tensor_type(index.get(), id) == matrix->type &&
               gguf_get_tensor_size(index.get(), id) == ggml_nbytes(matrix);
    }
    const int64_t part_key = gguf_find_key(index.get(), "split.no");
    const int64_t count_key = gguf_find_key(index.get(), "split.count");
    if (part_key < 0 || count_key < 0)
        return false;
    const int part = gguf_get_val_u16(index.get(), part_key);
    const int count = gguf_get_val_u16(index.get(), count_key);
    std::string prefix(path.size() + 1, 0), next = prefix;
    if (part + 1 >= count ||
        !llama_split_prefix(prefix.data(), prefix.size(), path.c_str(), part, count))
        return false;
    next.resize(static_cast<size_t>(
        llama_split_path(next.data(), next.size(), prefix.c_str(), part + 1, count)));
    return find_in(next);
}

/* If the file has changed, the exact logits leave their bounds, and the head goes stale. */
bool weight_reader::read(size_t token, float *out) {
    const char *row = static_cast<const char *>(matrix->data) + token * matrix->nb[1];
    std::unique_lock<std::mutex> lock(turn, std::defer_lock);
    if (is_repacked(matrix)) {
        lock.lock();
        if (std::exchange(next_token, token + 1) != token) /* seeking empties the stream's buffer */
            file.seekg(static_cast<std::streamoff>(start + token * stored_row.size()));
        if (!file.read(stored_row.data(), static_cast<std::streamsize>(stored_row.size())))
            return false;
        row = stored_row.data();
    }
    if (matrix->type == GGML_TYPE_F32)
        std::memcpy(out, row, matrix->nb[1]);
    else
        ggml_get_type_traits(matrix->type)->to_float(row, out, matrix->ne[0]);
    return true;
}

} // namespace tokpick_llama
