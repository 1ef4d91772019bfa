/* Small graphs on the model's threads, by ggml's public calls. No graph runs inside another, since
 * under --numa each one moves its threads to the nodes that their numbers stand for. */
#ifndef TOKPICK_LLAMA_THREADS_H
#define TOKPICK_LLAMA_THREADS_H

#include <initializer_list>

#include "ggml-cpp.h"

namespace tokpick_llama {

class model_threads {
  public:
    model_threads();

    /* For a new graph of a few tensors, whose data the caller provides. */
    ggml_context *new_graph();

    /* A node of that graph which calls part(thread, thread_count) on every thread. */
    template <typename Part> ggml_tensor *node_for(Part &part) {
        const auto call = [](ggml_tensor *, int thread, int thread_count, void *own) {
            (*static_cast<Part *>(own))(size_t(thread), size_t(thread_count));
        };
        return ggml_custom_4d(graph.get(), GGML_TYPE_F32, 1, 1, 1, 1, nullptr, 0, call,
                              GGML_N_TASKS_MAX, &part);
    }

    /* Each node is finished before the next begins. */
    void compute(std::initializer_list<ggml_tensor *> nodes);

    template <typename Part> void run(Part part) {
        new_graph();
        compute({node_for(part)});
    }

    /* Whether a thread that starts from the calling one could run beside all of these. */
    bool leave_a_core_free() const;

    size_t count = 1;
    ggml_threadpool_t pool = nullptr; /* without one, ggml finds threads as it does for the model */

  private:
    ggml_backend_ptr backend;
    ggml_context_ptr graph;
};

} // namespace tokpick_llama

#endif
