/* tokpick's head on a projection of ggml's: building its sketch, and making rows of it. */
#ifndef TOKPICK_LLAMA_SKETCH_H
#define TOKPICK_LLAMA_SKETCH_H

#include <atomic>
#include <thread>

#include "projection.h"
#include "weights.h"

namespace tokpick_llama {

inline double now() { return 1e-6 * static_cast<double>(ggml_time_us()); }

class sketch {
  public:
    /* A row of a scan takes 12 bytes a token, so a larger batch is scanned in parts. */
    static constexpr size_t LANES = 16;

    sketch(const node_list &nodes, model_threads &threads, tokpick_isa isa = TOKPICK_ISA_AUTO);
    ~sketch();

    /* For that long on the model's threads, or else to the end on a core that they leave free.
     * Returns how long the caller has waited. */
    double build(double seconds, const std::string &path);

    /* Gives each of these states a lane, in order. Their rows last until the next call. False
     * if there are none, for want of memory or of the weights. */
    bool scan(std::vector<placed_state> states);

    projection layer;
    tokpick_head *heads[LANES] = {}; /* the first owns the sketch, and the others come as needed */
    tokpick_row rows[LANES] = {};
    std::atomic<const char *> failure = nullptr; /* why there will never be a sketch */

  private:
    bool start_builder();
    void build_until(double deadline);

    /* The context of a head's callbacks. */
    struct lane {
        sketch *owner;
        placed_state state;
    } lanes[LANES] = {{this, {}}};

    model_threads &threads;
    weight_reader weights;
    bool has_weights = false;
    std::atomic<bool> is_cancelled = false;
    std::thread builder;
};

} // namespace tokpick_llama

#endif
