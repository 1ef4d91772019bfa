#include "cpu.h"

#include <stdexcept>

namespace tokpick_hooks {
namespace {

constexpr size_t MOST_TENSORS = 4;

thread_local size_t thread_number;

/* ggml may load its CPU backend at run time, so that one's own calls are found by name. */
template <typename Value> void set_option(ggml_backend_t backend, const char *call, Value value) {
    ggml_backend_reg_t library = ggml_backend_dev_backend_reg(ggml_backend_get_device(backend));
    if (void *found = ggml_backend_reg_get_proc_address(library, call))
        reinterpret_cast<void (*)(ggml_backend_t, Value)>(found)(backend, value);
}

} // namespace

cpu_backend::cpu_backend(int thread_count, ggml_threadpool_t pool)
    : backend(ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr)),
      context(ggml_init(
          {MOST_TENSORS * ggml_tensor_overhead() + ggml_graph_overhead_custom(MOST_TENSORS, false),
           nullptr, true})) {
    if (!backend || !context)
        throw std::bad_alloc();
    set_option(backend.get(), "ggml_backend_set_n_threads", thread_count);
    set_option(backend.get(), "ggml_backend_cpu_set_threadpool", pool);
}

ggml_context *cpu_backend::new_graph() {
    ggml_reset(context.get());
    return context.get();
}

void cpu_backend::compute(ggml_tensor *result, void *data) {
    result->data = data;
    ggml_cgraph *graph = ggml_new_graph_custom(context.get(), MOST_TENSORS, false);
    ggml_build_forward_expand(graph, result);
    const ggml_status status = ggml_backend_graph_compute(backend.get(), graph);
    GGML_ASSERT(status == GGML_STATUS_SUCCESS);
}

void cpu_threads::run(tokpick_task *task, void *job) {
    if (workers.size() == 1)
        return task(job, 0, 1);
    std::pair<tokpick_task *, void *> call = {task, job};
    const auto run_part = [](ggml_tensor *, int thread, int thread_count, void *context) {
        const auto [own_task, own_job] = *static_cast<decltype(call) *>(context);
        thread_number = static_cast<size_t>(thread);
        own_task(own_job, thread_number, static_cast<size_t>(thread_count));
    };
    float unused;
    all.compute(ggml_custom_4d(all.new_graph(), GGML_TYPE_F32, 1, 1, 1, 1, nullptr, 0, run_part,
                               GGML_N_TASKS_MAX, &call),
                &unused);
}

worker &cpu_threads::own() { return workers[thread_number]; }

} // namespace tokpick_hooks
