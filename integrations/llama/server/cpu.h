/* Running work on the model's threads, and small graphs on any one of them, by ggml's public calls.
 */
#ifndef TOKPICK_LLAMA_CPU_H
#define TOKPICK_LLAMA_CPU_H

#include <vector>

#include "ggml-cpp.h"
#include "tokpick.h"

namespace tokpick_hooks {

class cpu_backend {
  public:
    cpu_backend(int thread_count, ggml_threadpool_t pool);

    /* For a new graph of a few tensors, whose data the caller provides. */
    ggml_context *new_graph();

    void compute(ggml_tensor *result, void *data);

  private:
    ggml_backend_ptr backend;
    ggml_context_ptr context;
};

/* What one thread needs to compute a graph alone. */
struct worker {
    cpu_backend backend{1, nullptr};
    std::vector<char> bytes;
    std::vector<float> floats;
};

class cpu_threads {
  public:
    /* Without a pool, ggml finds threads for each graph, as it then does for the model. */
    cpu_threads(int count, ggml_threadpool_t pool) : all(count, pool), workers(count) {}

    void run(tokpick_task *task, void *job);

    /* That of the calling thread, inside a task or outside. */
    worker &own();

  private:
    cpu_backend all;
    std::vector<worker> workers;
};

} // namespace tokpick_hooks

#endif
