#include "threads.h"

#include <new>
#include <thread>

#ifdef __linux__
#include <sched.h>
#endif

namespace tokpick_llama {
namespace {

constexpr size_t MOST_TENSORS = 8;

/* ggml may load its CPU backend at run time, so that one's own calls are found by name. */
template <typename Value> void set_option(ggml_backend_t backend, const char *call, Value value) {
    ggml_backend_reg_t library = ggml_backend_dev_backend_reg(ggml_backend_get_device(backend));
    if (void *found = ggml_backend_reg_get_proc_address(library, call))
        reinterpret_cast<void (*)(ggml_backend_t, Value)>(found)(backend, value);
}

} // namespace

model_threads::model_threads()
    : backend(ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr)),
      graph(ggml_init(
          {MOST_TENSORS * ggml_tensor_overhead() + ggml_graph_overhead_custom(MOST_TENSORS, false),
           nullptr, true})) {
    if (!backend || !graph)
        throw std::bad_alloc();
}

ggml_context *model_threads::new_graph() {
    ggml_reset(graph.get());
    return graph.get();
}

void model_threads::compute(std::initializer_list<ggml_tensor *> nodes) {
    ggml_cgraph *order = ggml_new_graph_custom(graph.get(), MOST_TENSORS, false);
    for (ggml_tensor *node : nodes)
        ggml_build_forward_expand(order, node);
    set_option(backend.get(), "ggml_backend_set_n_threads", static_cast<int>(count));
    set_option(backend.get(), "ggml_backend_cpu_set_threadpool", pool);
    const ggml_status status = ggml_backend_graph_compute(backend.get(), order);
    GGML_ASSERT(status == GGML_STATUS_SUCCESS);
}

bool model_threads::leave_a_core_free() const {
#ifdef __linux__
    /* A new thread inherits this mask, which a container or --cpu-mask may have narrowed. */
    if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return static_cast<size_t>(CPU_COUNT(&allowed)) > count;
#endif
    return std::thread::hardware_concurrency() > count;
}

} // namespace tokpick_llama
