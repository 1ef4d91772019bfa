// Sampling from the hidden state.
#include "pool.h"
#include "rows.h"

#include <limits>

namespace {

using Vectors = py::array_t<float, py::array::c_style>;

// What a head's callbacks work with. It must outlive the heads that it is given to. For a head that
// has a tolerance, its function gives the logits of ids. Once that has failed, every logit is NaN.
struct Host : Callback {
    Host(py::handle count, uintptr_t openmp, py::object logits_of)
        : threads(as<unsigned>(count, "threads")), openmp(openmp) {
        require(threads > 0 && threads <= 1024, "threads must be from 1 to 1024");
        function = std::move(logits_of);
    }

    // Calls work(part) for each of `count` parts, on the host's threads.
    template <class Work> void for_each(size_t count, Work work) const {
        std::atomic<size_t> next = 0;
        run_on_threads(threads, openmp, [&] {
            for (size_t part; (part = next++) < count;)
                work(part);
        });
    }

    static void run(void *context, tokpick_task *task, void *job) {
        Host &host = *static_cast<Host *>(context);
        auto run_part = [&](size_t part) { task(job, part, host.threads); };
        if (host.function.is_none())
            return host.for_each(host.threads, run_part);
        host.is_split = true;
        host.for_each(host.threads, run_part);
        host.is_split = false;
        host.answer();
    }

    // The parts of a split task would queue for the GIL, and torch would give each one thread. So
    // they only leave their requests, and the caller's thread answers them all in one call.
    static void compute_logits(void *context, const float * /* hidden */, const int32_t *ids,
                               size_t count, float *logits) {
        Host &host = *static_cast<Host *>(context);
        std::lock_guard<std::mutex> lock(host.mutex);
        host.requests.push_back({ids, count, logits});
        if (!host.is_split)
            host.answer();
    }

    const unsigned threads;
    const uintptr_t openmp;

  private:
    struct Request {
        const int32_t *ids;
        size_t count;
        float *logits;
    };

    void answer() {
        if (!requests.empty())
            attempt([&] { ask_python(); });
        if (failure)
            for (const Request &each : requests)
                std::fill_n(each.logits, each.count, std::numeric_limits<float>::quiet_NaN());
        requests.clear();
    }

    void ask_python() const {
        Ids ids;
        for (const Request &each : requests)
            ids.insert(ids.end(), each.ids, each.ids + each.count);
        auto logits = Vectors::ensure(call(ids));
        require(logits && static_cast<size_t>(logits.size()) == ids.size(),
                "the host must give a float32 for each id");
        const float *next = logits.data();
        for (const Request &each : requests) {
            std::copy_n(next, each.count, each.logits);
            next += each.count;
        }
    }

    bool is_split = false;
    std::mutex mutex;
    std::vector<Request> requests;
};

// The arrays have their shapes. With a tolerance, each row's host computes its logits. Without one
// the head does, and the first two arrays must outlive it.
std::unique_ptr<Head> make_head(const py::array &weight, const std::optional<Vectors> &bias,
                                const std::optional<Vectors> &examples, Host &host,
                                std::optional<double> tolerance, double soft_cap,
                                uint64_t lifetime) {
    tokpick_head_params params = TOKPICK_HEAD_PARAMS_INIT;
    params.vocab = weight.shape(0);
    params.width = weight.shape(1);
    params.dtype = dtype_of(weight);
    params.weights = weight.data();
    params.stride = weight.strides(0);
    params.bias = bias ? bias->data() : nullptr;
    params.examples = examples ? examples->data() : nullptr;
    params.example_count = examples ? examples->shape(0) : 0;
    params.compute_logits = tolerance ? Host::compute_logits : nullptr;
    params.tolerance = tolerance.value_or(0);
    params.soft_cap = soft_cap;
    params.run = host.threads > 1 || tolerance ? Host::run : nullptr;
    params.context = &host;
    params.isa = chosen_isa;
    params.lifetime = lifetime;
    return Head::from<Head>([&](auto out) {
        WithoutGil released;
        return tokpick_head_create(&params, out);
    });
}

// A head of its own for one hidden state.
std::unique_ptr<Head> project(Head &self, const Vectors &hidden, Host &host) {
    auto own = Head::from<Head>(
        [&](auto out) { return tokpick_head_share(Head::View(self), &host, out); });
    check(tokpick_head_row(Head::Loan(*own), hidden.data(), &own->row));
    return own;
}

void write_logits(Head &self, Vectors &out) {
    Head::Loan head(self);
    float *to = out.mutable_data();
    const float *logits;
    WithoutGil released;
    if (tokpick_head_logits(head, &logits) == TOKPICK_OK)
        std::copy_n(logits, self.row.length, to);
}

// Builds a piece, and returns how much of the sketch is built.
double build(Head &self) {
    Head::View view(self); // any threads may build at once
    auto *head = const_cast<tokpick_head *>(static_cast<const tokpick_head *>(view));
    WithoutGil released;
    double built = 0;
    tokpick_head_build(head, &built);
    return built;
}

py::tuple plan(Head &self, size_t row_count, size_t full_rows) {
    tokpick_head_plan plan = tokpick_head_plan_for(Head::View(self), row_count, full_rows);
    return py::make_tuple(static_cast<int>(plan.verdict), plan.build_seconds);
}

void report(Head &self, int verdict, const Vectors &hidden, size_t full_rows, double seconds,
            double build_seconds) {
    tokpick_head_batch batch = TOKPICK_HEAD_BATCH_INIT;
    batch.verdict = static_cast<tokpick_head_verdict>(verdict);
    batch.row_count = hidden.shape(0);
    batch.full_rows = full_rows;
    batch.hidden = hidden.data();
    (verdict == TOKPICK_HEAD_SERVES ? batch.head_seconds : batch.product_seconds) = seconds;
    batch.build_seconds = build_seconds;
    check(tokpick_head_report(Head::Loan(self), &batch));
}

} // namespace

void bind_head(py::module_ &module) {
    py::class_<Host>(module, "Host")
        .def(py::init<py::handle, uintptr_t, py::object>())
        .def("check", &Host::raise_failure);
    py::class_<Head>(module, "Head")
        .def(py::init(&make_head))
        .def("project", project)
        .def("write_logits", write_logits)
        .def("build", build)
        .def("plan", plan)
        .def("report", report)
        .def("stats", [](Head &self) {
            tokpick_head_stats stats = tokpick_head_stats_of(Head::View(self));
            return py::make_tuple(stats.sketch_bytes, stats.computed, stats.stale != 0);
        });
}
