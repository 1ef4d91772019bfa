// Sampling from the hidden state.
#include "pool.h"
#include "rows.h"

#include <limits>
#include <utility>

namespace {

using Vectors = py::array_t<float, py::array::c_style>;

// How many threads, and the address of their OpenMP runtime or 0.
using Team = std::pair<unsigned, uintptr_t>;

// What a head's callbacks work with. For a head that has a tolerance, its function gives the logits
// of ids. Once that has failed, every logit is NaN.
struct Host : Callback {
    void set_team(Team team) {
        require(team.first > 0 && team.first <= 1024, "threads must be from 1 to 1024");
        std::tie(threads, openmp) = team;
    }

    // A thread that is late takes no part, so each goes on until none is left.
    static void run(void *context, tokpick_task *task, void *job) {
        const Host &host = *static_cast<Host *>(context);
        std::atomic<size_t> next = 0;
        run_on_threads(host.threads, host.openmp, [&] {
            for (size_t part; (part = next++) < host.threads;)
                task(job, part, host.threads);
        });
    }

    static void compute_logits(void *context, const float * /* hidden */, const int32_t *ids,
                               size_t count, float *logits) {
        Host &host = *static_cast<Host *>(context);
        std::fill_n(logits, count, std::numeric_limits<float>::quiet_NaN());
        host.attempt([&] {
            auto given = Vectors::ensure(host.call(Ids(ids, ids + count)));
            require(given && static_cast<size_t>(given.size()) == count,
                    "the host must give a float32 for each id");
            std::copy_n(given.data(), count, logits);
        });
    }

    unsigned threads = 1;
    uintptr_t openmp = 0;
};

// The head that owns the sketch. It is given no row, so any threads may use it, but only one at a
// time may plan or report.
struct Sketch {
    ~Sketch() { tokpick_head_destroy(head); }

    tokpick_head *head = nullptr;
    Host host;
    py::object weight, bias;
};

// A head for one hidden state at a time. Its sketch must outlive it.
struct Row : Head {
    std::unique_ptr<Host> host;
};

// The arrays have their shapes. With a tolerance, each row's function computes its logits, and the
// caller answers for the weights' lifetime.
std::unique_ptr<Sketch> make_sketch(const py::array &weight, const std::optional<Vectors> &bias,
                                    const std::optional<Vectors> &examples, Team team,
                                    std::optional<double> tolerance, double soft_cap,
                                    uint64_t lifetime) {
    auto sketch = std::make_unique<Sketch>();
    sketch->host.set_team(team);
    if (!tolerance)
        sketch->weight = weight;
    sketch->bias = py::cast(bias);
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
    params.has_threaded_logits = tolerance.has_value();
    params.tolerance = tolerance.value_or(0);
    params.soft_cap = soft_cap;
    params.run = Host::run;
    params.context = &sketch->host;
    params.isa = chosen_isa;
    params.lifetime = lifetime;
    tokpick_status status;
    {
        WithoutGil released;
        status = tokpick_head_create(&params, &sketch->head);
    }
    check(status);
    return sketch;
}

std::unique_ptr<Row> new_row(const Sketch &self) {
    auto host = std::make_unique<Host>();
    auto row =
        Row::from<Row>([&](auto out) { return tokpick_head_share(self.head, host.get(), out); });
    row->host = std::move(host);
    return row;
}

// Builds a piece on each thread, and returns how much of the sketch is built.
double build(Sketch &self, Team team) {
    WithoutGil released;
    std::atomic<bool> has_failed = false;
    run_on_threads(team.first, team.second, [&] {
        if (double built; tokpick_head_build(self.head, &built))
            has_failed = true;
    });
    if (has_failed)
        throw std::bad_alloc();
    return tokpick_head_stats_of(self.head).built;
}

py::tuple plan(const Sketch &self, size_t row_count) {
    tokpick_head_plan plan = tokpick_head_plan_for(self.head, row_count, 0);
    return py::make_tuple(static_cast<int>(plan.verdict), plan.build_seconds);
}

void report(Sketch &self, int verdict, const Vectors &hidden, double seconds,
            double build_seconds) {
    tokpick_head_batch batch = TOKPICK_HEAD_BATCH_INIT;
    batch.verdict = static_cast<tokpick_head_verdict>(verdict);
    batch.row_count = hidden.shape(0);
    batch.hidden = hidden.data();
    (verdict == TOKPICK_HEAD_SERVES ? batch.head_seconds : batch.product_seconds) = seconds;
    batch.build_seconds = build_seconds;
    check(tokpick_head_report(self.head, &batch));
}

// Gives each row its state, and its function if there are any. Several rows share a scan. One is
// not scanned yet, since a mask or a call's parameters may make that needless.
void project(const std::vector<Row *> &rows, const Vectors &hidden, Team team,
             const std::vector<py::object> &functions) {
    std::list<Head::Loan> loans;
    std::vector<tokpick_head *> heads;
    for (size_t r = 0; r < rows.size(); r++) {
        heads.push_back(loans.emplace_back(*rows[r]));
        rows[r]->host->set_team(team);
        rows[r]->host->function = functions.empty() ? py::object() : functions.at(r);
    }
    std::vector<tokpick_row> made(rows.size());
    const float *states = hidden.data();
    tokpick_status status = TOKPICK_OK;
    if (!rows.empty()) {
        WithoutGil released;
        status = rows.size() == 1
                     ? tokpick_head_row(heads[0], states, made.data())
                     : tokpick_head_rows(heads.data(), heads.size(), states, made.data());
    }
    check(status);
    for (size_t r = 0; r < rows.size(); r++)
        rows[r]->row = made[r];
}

// Lets go of the rows' functions, and raises what one of them could not raise through C.
void release(const std::vector<Row *> &rows) {
    Callback first;
    for (Row *row : rows) {
        row->host->function = py::object();
        std::exception_ptr failure = std::exchange(row->host->failure, nullptr);
        first.failure = first.failure ? first.failure : failure;
    }
    first.raise_failure();
}

void write_logits(Row &self, Vectors &out) {
    Head::Loan head(self);
    float *to = out.mutable_data();
    const float *logits;
    WithoutGil released;
    if (tokpick_head_logits(head, &logits) == TOKPICK_OK)
        std::copy_n(logits, self.row.length, to);
}

py::dict steps_of(const tokpick_head_stats &stats) {
    py::dict steps;
    for (size_t verdict = 0; verdict < TOKPICK_HEAD_VERDICTS; verdict++)
        steps[stats.verdict_names[verdict]] = stats.steps[verdict];
    return steps;
}

} // namespace

void bind_head(py::module_ &module) {
    py::class_<tokpick_head_stats>(module, "Stats")
        .def_readonly("sketch_bytes", &tokpick_head_stats::sketch_bytes)
        .def_readonly("stale", &tokpick_head_stats::stale)
        .def_readonly("built", &tokpick_head_stats::built)
        .def_property_readonly("steps", steps_of);
    py::class_<Head>(module, "Head").def("computed", [](Head &self) {
        return tokpick_head_stats_of(Head::View(self)).computed;
    });
    py::class_<Row, Head>(module, "Row").def("write_logits", write_logits);
    py::class_<Sketch>(module, "Sketch")
        .def(py::init(&make_sketch))
        .def("new_row", new_row, py::keep_alive<0, 1>())
        .def("build", build)
        .def("plan", plan)
        .def("report", report)
        .def("stats", [](const Sketch &self) { return tokpick_head_stats_of(self.head); });
    module.def("project", project);
    module.def("release", release);
}
