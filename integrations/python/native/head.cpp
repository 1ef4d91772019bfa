// Sampling from the hidden state.
#include "pool.h"
#include "rows.h"

namespace {

// The threads that a head's work is split among. It must outlive the heads that it is given to.
struct Team {
    unsigned threads;
    uintptr_t openmp;

    static void run(void *context, tokpick_task *task, void *job) {
        const Team &team = *static_cast<const Team *>(context);
        struct Parts {
            tokpick_task *task;
            void *job;
            size_t count;
            std::atomic<size_t> next;
        } parts{task, job, team.threads, 0};
        auto take_parts = [](void *data) {
            Parts &self = *static_cast<Parts *>(data);
            for (size_t part; (part = self.next++) < self.count;)
                self.task(self.job, part, self.count);
        };
        run_on_threads(take_parts, &parts, team.threads, team.openmp);
    }
};

using Vectors = py::array_t<float, py::array::c_style>;

// The arrays have their shapes, and the first two must outlive the head.
std::unique_ptr<Head> make_head(const py::array &weight, const std::optional<Vectors> &bias,
                                const Vectors &examples, Team &team) {
    tokpick_head_params params = TOKPICK_HEAD_PARAMS_INIT;
    params.vocab = weight.shape(0);
    params.width = weight.shape(1);
    params.dtype = dtype_of(weight);
    params.weights = weight.data();
    params.stride = weight.strides(0);
    params.bias = bias ? bias->data() : nullptr;
    params.examples = examples.data();
    params.example_count = examples.shape(0);
    params.run = team.threads > 1 ? Team::run : nullptr;
    params.context = &team;
    params.isa = chosen_isa;
    return Head::from<Head>([&](auto out) {
        WithoutGil released;
        return tokpick_head_create(&params, out);
    });
}

// A head of its own for one hidden state.
std::unique_ptr<Head> project(Head &self, const Vectors &hidden, Team &team) {
    auto own = Head::from<Head>(
        [&](auto out) { return tokpick_head_share(Head::View(self), &team, out); });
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

} // namespace

void bind_head(py::module_ &module) {
    py::class_<Team>(module, "Team").def(py::init([](py::handle threads, uintptr_t openmp) {
        auto count = as<unsigned>(threads, "threads");
        require(count > 0 && count <= 1024, "threads must be from 1 to 1024");
        return Team{count, openmp};
    }));
    py::class_<Head>(module, "Head")
        .def(py::init(&make_head))
        .def("project", project)
        .def("write_logits", write_logits)
        .def("stats", [](Head &self) {
            tokpick_head_stats stats = tokpick_head_stats_of(Head::View(self));
            return py::make_tuple(stats.sketch_bytes, stats.computed, stats.stale != 0);
        });
}
