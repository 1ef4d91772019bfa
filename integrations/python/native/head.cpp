// Sampling from the hidden state.
#include "pool.h"
#include "rows.h"

#include <cstring>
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
                                const Vectors &examples, Host &host,
                                std::optional<double> tolerance, double soft_cap) {
    tokpick_head_params params = TOKPICK_HEAD_PARAMS_INIT;
    params.vocab = weight.shape(0);
    params.width = weight.shape(1);
    params.dtype = dtype_of(weight);
    params.weights = weight.data();
    params.stride = weight.strides(0);
    params.bias = bias ? bias->data() : nullptr;
    params.examples = examples.data();
    params.example_count = examples.shape(0);
    params.compute_logits = tolerance ? Host::compute_logits : nullptr;
    params.tolerance = tolerance.value_or(0);
    params.soft_cap = soft_cap;
    params.run = host.threads > 1 || tolerance ? Host::run : nullptr;
    params.context = &host;
    params.isa = chosen_isa;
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

// Each step is one to one, so a change to any one word changes the result. A plain sum would miss
// words that change places, and signs that flip in pairs.
uint64_t mixed(uint64_t state, uint64_t word) {
    state = (state ^ word) * 0x9e3779b97f4a7c15;
    return state ^ state >> 32;
}

// Several stretches at once keep more reads in flight, and hide the multiplication's latency.
uint64_t checksum_of(const char *bytes, size_t length) {
    constexpr size_t STRETCHES = 8, WORD = sizeof(uint64_t);
    const size_t stretch = length / (STRETCHES * WORD) * WORD;
    uint64_t states[STRETCHES] = {}, sum = 0;
    for (size_t at = 0; at < stretch; at += WORD)
        for (size_t s = 0; s < STRETCHES; s++) {
            uint64_t word;
            std::memcpy(&word, bytes + s * stretch + at, WORD);
            states[s] = mixed(states[s], word);
        }
    for (size_t at = STRETCHES * stretch; at < length; at++)
        sum = mixed(sum, static_cast<uint8_t>(bytes[at]));
    for (uint64_t each : states)
        sum = mixed(sum, each);
    return sum;
}

// Of a packed array, at the speed of memory. It is the same on any number of threads.
uint64_t checksum(const py::array &array, const Host &host) {
    require(array.flags() & py::array::c_style, "a checksum needs a packed array");
    static constexpr size_t PIECE = 1000000;
    const char *bytes = static_cast<const char *>(array.data());
    const size_t length = array.nbytes();
    std::atomic<uint64_t> total = 0;
    WithoutGil released;
    host.for_each((length + PIECE - 1) / PIECE, [&](size_t piece) {
        size_t at = piece * PIECE;
        total += mixed(at, checksum_of(bytes + at, std::min(PIECE, length - at)));
    });
    return total;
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
        .def("pays",
             [](Head &self, size_t rows, size_t computed) {
                 return tokpick_head_pays(Head::Loan(self), rows, computed) != 0;
             })
        .def("stats", [](Head &self) {
            tokpick_head_stats stats = tokpick_head_stats_of(Head::View(self));
            return py::make_tuple(stats.sketch_bytes, stats.computed, stats.stale != 0);
        });
    module.def("checksum", checksum);
}
