// Sampling from the hidden state.
#include "pool.h"
#include "rows.h"

#include <cstring>
#include <limits>

namespace {

using Vectors = py::array_t<float, py::array::c_style>;

// What a head's callbacks work with. It must outlive the heads that it is given to.
struct Host {
    unsigned threads = 1;
    uintptr_t openmp = 0;
    py::object logits_of;       // from ids to their logits, for a head that has a tolerance
    std::exception_ptr failure; // of logits_of, after which every logit is NaN

    static void run(void *context, tokpick_task *task, void *job) {
        Host &host = *static_cast<Host *>(context);
        struct Parts {
            tokpick_task *task;
            void *job;
            size_t count;
            std::atomic<size_t> next;
        } parts{task, job, host.threads, 0};
        auto take_parts = [](void *data) {
            Parts &self = *static_cast<Parts *>(data);
            for (size_t part; (part = self.next++) < self.count;)
                self.task(self.job, part, self.count);
        };
        if (host.logits_of.is_none())
            return run_on_threads(take_parts, &parts, host.threads, host.openmp);
        host.is_split = true;
        run_on_threads(take_parts, &parts, host.threads, host.openmp);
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

  private:
    struct Request {
        const int32_t *ids;
        size_t count;
        float *logits;
    };

    void answer() {
        if (!requests.empty() && !failure) {
            WithGil held;
            try {
                ask_python();
            } catch (const std::exception &) { // it must not unwind through C
                failure = std::current_exception();
            }
        }
        if (failure)
            for (const Request &each : requests)
                std::fill_n(each.logits, each.count, std::numeric_limits<float>::quiet_NaN());
        requests.clear();
    }

    void ask_python() const {
        Ids ids;
        for (const Request &each : requests)
            ids.insert(ids.end(), each.ids, each.ids + each.count);
        auto count = static_cast<py::ssize_t>(ids.size());
        auto logits = Vectors::ensure(call_python(logits_of, py::array(count, ids.data())));
        require(logits && logits.size() == count, "the host must give a float32 for each id");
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

std::unique_ptr<Host> make_host(py::handle threads, uintptr_t openmp, py::object logits_of) {
    auto host = std::make_unique<Host>();
    host->threads = as<unsigned>(threads, "threads");
    require(host->threads > 0 && host->threads <= 1024, "threads must be from 1 to 1024");
    host->openmp = openmp;
    host->logits_of = std::move(logits_of);
    return host;
}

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
uint64_t checksum(const py::array &array, Host &host) {
    require(array.flags() & py::array::c_style, "a checksum needs a packed array");
    static constexpr size_t PIECE = 1000000;
    struct Sum {
        const char *bytes;
        size_t length;
        std::atomic<uint64_t> total;
    } sum{static_cast<const char *>(array.data()), static_cast<size_t>(array.nbytes()), 0};
    auto add_pieces = [](void *job, size_t thread, size_t thread_count) {
        Sum &self = *static_cast<Sum *>(job);
        for (size_t at = thread * PIECE; at < self.length; at += thread_count * PIECE)
            self.total +=
                mixed(at, checksum_of(self.bytes + at, std::min(PIECE, self.length - at)));
    };
    WithoutGil released;
    Host::run(&host, add_pieces, &sum);
    return sum.total;
}

} // namespace

void bind_head(py::module_ &module) {
    py::class_<Host>(module, "Host").def(py::init(&make_host)).def("check", [](Host &self) {
        if (self.failure)
            std::rethrow_exception(self.failure);
    });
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
