/* tokpick's head on a projection of ggml's: building its sketch, and making rows of it. */
#ifndef TOKPICK_LLAMA_SKETCH_H
#define TOKPICK_LLAMA_SKETCH_H

#include <atomic>
#include <deque>
#include <memory>
#include <thread>

#include "projection.h"
#include "weights.h"

namespace tokpick_llama {

class sketch {
  public:
    /* Each row that is open takes 16 bytes a token, so a larger batch is scanned in parts. */
    static constexpr size_t MOST_ROWS = 16;

    sketch(const node_list &nodes, model_threads &threads);
    ~sketch();

    /* For that long on the model's threads, or else to the end on a core that they leave free. */
    void build(double seconds, const std::string &path);

    /* Scans for these states at once. Their rows last until the next call. */
    std::vector<tokpick_row> open_rows(std::vector<placed_state> states);

    tokpick_head *head() const { return root.head.get(); }
    tokpick_head *head_of_row(size_t row) const { return lanes[row].head.get(); }

    projection layer;
    std::atomic<const char *> failure = nullptr; /* why there will never be a sketch */

  private:
    /* The context of one row's callbacks. */
    struct lane {
        sketch *owner;
        placed_state state = {};
        std::unique_ptr<tokpick_head, void (*)(tokpick_head *)> head = {nullptr,
                                                                        tokpick_head_destroy};
    };

    bool build_piece();

    model_threads &threads;
    weight_reader weights;
    lane root = {this};
    std::deque<lane> lanes; /* which share the root's sketch */
    bool has_weights = false, is_scanning = false;
    std::atomic<bool> is_cancelled = false;
    std::thread builder;
};

} // namespace tokpick_llama

#endif
