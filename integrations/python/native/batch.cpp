// tokpick_step_batch, with a row's faults kept to that row.
#include "rows.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <thread>

#include "pool.h"

namespace {

template <class Item> const Item *data_or_null(const std::vector<Item> &items) {
    return items.empty() ? nullptr : items.data();
}

bool is_number(const tokpick_param_info &info) {
    return info.type == TOKPICK_PARAM_DOUBLE || info.type == TOKPICK_PARAM_INT64 ||
           info.type == TOKPICK_PARAM_UINT64;
}

// Returns the Python exception that `attempt` raises as a tokpick.Error, or else None.
template <class Attempt> py::object error_from(Attempt attempt) {
    try {
        try {
            attempt();
            return py::none();
        } catch (const py::builtin_exception &thrown) {
            thrown.set_error();
            throw py::error_already_set();
        }
    } catch (const py::error_already_set &raised) {
        if (!raised.matches(PyExc_Exception) || raised.matches(PyExc_MemoryError))
            throw;
        py::object error = error_of(TOKPICK_BAD_ARGUMENT, py::str(raised.value()));
        error.attr("__cause__") = raised.value();
        return error;
    }
}

class Batch {
  public:
    Batch(const py::tuple &input, const py::kwargs &options)
        : options(options), rows(input), count(rows.count()), given(column<int32_t>("given")),
          follows(column<uint8_t>("follows")), drafted(column<int32_t>("draft")),
          wanted(column<int32_t>("top_n")), positions(column<uint64_t>("positions")),
          statuses(count), causes(count) {
        require(follows.empty() == drafted.empty(), "give both follows and draft, or neither");
        draft = draft_of(drafted, options["acceptance"], options["draft_probs"]);
    }

    // `settings` is None, or has a sampler, a dict or None for each row.
    void read_settings(py::handle settings, const py::dict &shared) {
        auto of_rows = settings.is_none() ? std::vector<py::object>()
                                          : list_of<py::object>(settings, "settings");
        if (!settings.is_none())
            require_one_for_each_row(of_rows.size(), count, "settings");
        auto is_sampler = [](py::handle each) { return py::isinstance<Sampler>(each); };
        if (std::any_of(of_rows.begin(), of_rows.end(), is_sampler)) {
            require(shared.empty(), "samplers have their own parameters; see Sampler.update");
            samplers.resize(count);
        } else {
            read_shared(shared);
        }
        for (size_t r = 0; r < of_rows.size(); r++) {
            if (of_rows[r].is_none())
                skip(r);
            else if (samplers.empty())
                try_row(r, [&] { params[r] = reader.read(of_rows[r], params[r]); });
            else
                borrow(r, of_rows[r]);
        }
    }

    // `out` has an array or None for each of the five results.
    py::list make_outputs(const py::tuple &out) {
        static const char *const scores[] = {"raw", "processed", "raw_logits", "processed_logits",
                                             nullptr};
        outputs.scores =
            static_cast<tokpick_scores>(choice_of(options["scores"], "scores", scores));
        bool accepts = as<bool>(options["accept"], "accept");
        require(!accepts || !samplers.empty() || is_all_skipped(), "only samplers can accept");
        outputs.accept = accepts && !samplers.empty();
        for (int32_t &n : wanted) {
            require(n >= -1, "top_n must be -1 or more");
            n = std::min(n, static_cast<int32_t>(rows.length));
            outputs.top_n = std::max<int32_t>(n, outputs.top_n);
        }
        outputs.wanted = data_or_null(wanted);
        outputs.statuses = statuses.data();
        outputs.causes = causes.data();

        py::list arrays;
        bool has_logprobs = !py::handle(options["top_n"]).is_none();
        auto add = [&](auto *&field, const char *name, bool is_wanted, bool is_top) {
            std::vector<size_t> shape = {count, outputs.top_n};
            shape.resize(is_top ? 2 : 1);
            arrays.append(is_wanted ? output(field, out[arrays.size()], name, shape) : py::none());
        };
        add(outputs.tokens, "tokens", true, false);
        add(outputs.logprobs, "logprobs", has_logprobs, false);
        add(outputs.ranks, "ranks", as<bool>(options["ranks"], "ranks"), false);
        add(outputs.top_ids, "top_ids", has_logprobs, true);
        add(outputs.top_logprobs, "top_logprobs", has_logprobs, true);
        return arrays;
    }

    // `openmp` is the address of a GOMP_parallel, or 0 for the module's own threads.
    void run(unsigned threads, uintptr_t openmp) {
        require(threads > 0, "threads must be 1 or more");
        batch.row_count = count;
        batch.first_row = rows.rows.data();
        batch.row_stride = sizeof(tokpick_row);
        batch.samplers = data_or_null(samplers);
        batch.params = data_or_null(params);
        batch.params_stride = sizeof(tokpick_params);
        batch.positions = data_or_null(positions);
        batch.given = data_or_null(given);
        batch.follows = data_or_null(follows);
        batch.draft = follows.empty() ? nullptr : &draft;

        py::gil_scoped_release released;
        bool reports_logits = outputs.scores >= TOKPICK_RAW_LOGITS;
        for (size_t r = 0; r < count; r++)
            if (given.empty() || given[r] != TOKPICK_SKIP)
                rows.narrow(r, settings_of(r), !reports_logits);
        if (threads == 1 || count < 2)
            tokpick_step_batch(rows.ws, &batch, 0, count, &outputs);
        else if (openmp)
            reinterpret_cast<RunInParallel *>(openmp)(take_rows, this, threads, 0);
        else
            run_in_pool(take_rows, this, std::min<size_t>(threads, count), 0);
    }

    py::dict collect_errors() {
        bool is_spoilt = false;
        for (size_t r = 0; r < count; r++) {
            std::exception_ptr failure = rows.grammars.empty() ? nullptr : rows.grammars[r].failure;
            is_spoilt = failure || (is_spoilt && is_follower(r));
            if (is_spoilt)
                take_back(r);
            if (failure)
                errors[py::int_(r)] = error_from([&] { std::rethrow_exception(failure); });
            else if (statuses[r] != TOKPICK_OK && !is_spoilt)
                errors[py::int_(r)] = error_of(statuses[r], causes[r]);
        }
        return errors;
    }

  private:
    template <class Item> std::vector<Item> column(const char *name) const {
        return per_row<Item>(options[name], name, count);
    }

    bool is_follower(size_t r) const { return r > 0 && !follows.empty() && follows[r]; }

    bool is_all_skipped() const {
        return static_cast<size_t>(std::count(given.begin(), given.end(), TOKPICK_SKIP)) == count;
    }

    Settings settings_of(size_t r) const {
        return samplers.empty() ? Settings{&params[r], nullptr} : Settings{nullptr, samplers[r]};
    }

    void skip(size_t r) {
        given.resize(count, TOKPICK_DRAW);
        given[r] = TOKPICK_SKIP;
    }

    template <class Attempt> void try_row(size_t r, Attempt attempt) {
        if (py::object error = error_from(attempt); !error.is_none()) {
            errors[py::int_(r)] = error;
            skip(r);
        }
    }

    // The keywords. A number may come as an array; a single seed gives each sequence a stream.
    void read_shared(const py::dict &shared) {
        tokpick_params common = TOKPICK_PARAMS_INIT;
        std::vector<std::pair<const tokpick_param_info *, py::tuple>> columns;
        for (auto [name, value] : shared) {
            const tokpick_param_info &info = ParamsReader::info_of(name);
            if (std::optional<py::tuple> items = is_number(info) ? items_of(value) : std::nullopt) {
                require_one_for_each_row(items->size(), count, info.name);
                columns.emplace_back(&info, *items);
            } else {
                reader.set(common, info, value);
            }
        }
        uint64_t seed = shared.contains("seed") ? common.seed : seed_of(py::none());
        params.assign(count, common);
        for (size_t r = 0; r < count; r++) {
            params[r].seed = is_follower(r) ? params[r - 1].seed : tokpick_stream_seed(seed, r);
            try_row(r, [&] {
                for (const auto &[info, items] : columns)
                    reader.set(params[r], *info, items[r]);
            });
        }
    }

    void borrow(size_t r, const py::object &sampler) {
        require(py::isinstance<Sampler>(sampler),
                "give every row parameters, or every row a sampler");
        if (is_follower(r) && samplers[r - 1]) {
            require(sampler.is(owners.back()), "a row must have the sampler of the row it follows");
            samplers[r] = loans.back();
        } else {
            samplers[r] = loans.emplace_back(sampler.cast<Sampler &>());
            owners.push_back(sampler);
        }
    }

    template <class Item>
    static py::object output(Item *&field, const py::object &offered, const char *name,
                             const std::vector<size_t> &shape) {
        using Array = py::array_t<Item, py::array::c_style>;
        if (!offered.is_none() && !fits<Array>(offered, shape))
            raise_error(TOKPICK_BAD_ARGUMENT,
                        py::str("out.{} must be a writable, contiguous {} array of shape {}")
                            .format(name, py::dtype::of<Item>(), py::tuple(py::cast(shape)))
                            .template cast<std::string>());
        Array array = offered.is_none() ? Array(shape) : py::reinterpret_borrow<Array>(offered);
        field = array.mutable_data();
        return std::move(array);
    }

    template <class Array>
    static bool fits(const py::object &offered, const std::vector<size_t> &shape) {
        if (!py::isinstance<Array>(offered))
            return false;
        auto array = py::reinterpret_borrow<py::array>(offered);
        return array.writeable() &&
               reinterpret_cast<uintptr_t>(array.data()) % sizeof(float) == 0 &&
               std::vector<size_t>(array.shape(), array.shape() + array.ndim()) == shape;
    }

    // Rows are handed out one at a time, since one row can cost a hundred times another.
    static void take_rows(void *data) {
        Batch &self = *static_cast<Batch *>(data);
        std::optional<Workspace> own;
        const Workspace *ws = &self.rows.ws;
        if (std::this_thread::get_id() != self.caller_id)
            ws = &own.emplace(self.rows.length);
        for (size_t r; ws->status == TOKPICK_OK && (r = self.next_row++) < self.count;)
            tokpick_step_batch(*ws, &self.batch, r, r + 1, &self.outputs);
    }

    // A grammar that raised has given answers that mean nothing, and so has its row.
    void take_back(size_t r) {
        if (outputs.accept && outputs.tokens[r] >= 0)
            tokpick_sampler_rewind(samplers[r], 1);
        auto fill = [&](auto *items, size_t width, auto value) {
            if (items)
                std::fill_n(items + r * width, width, value);
        };
        fill(outputs.tokens, 1, -1);
        fill(outputs.logprobs, 1, -INFINITY);
        fill(outputs.ranks, 1, 0);
        fill(outputs.top_ids, outputs.top_n, -1);
        fill(outputs.top_logprobs, outputs.top_n, -INFINITY);
    }

    const py::kwargs &options;
    Rows rows;
    const size_t count;
    Ids given;
    std::vector<uint8_t> follows;
    Ids drafted, wanted;
    std::vector<uint64_t> positions;
    std::vector<tokpick_status> statuses;
    std::vector<const char *> causes;
    py::dict errors;

    ParamsReader reader;
    std::vector<tokpick_params> params;
    std::vector<py::object> owners; // these outlive their loans
    std::deque<Sampler::Loan> loans;
    std::vector<tokpick_sampler *> samplers;

    tokpick_draft draft = TOKPICK_DRAFT_INIT;
    tokpick_batch batch = TOKPICK_BATCH_INIT;
    tokpick_outputs outputs = TOKPICK_OUTPUTS_INIT;
    const std::thread::id caller_id = std::this_thread::get_id();
    std::atomic<size_t> next_row = 0;
};

py::list step_batch(const py::tuple &input, py::handle settings, const py::dict &shared,
                    const py::tuple &out, py::handle threads, uintptr_t openmp,
                    const py::kwargs &options) {
    Batch batch(input, options);
    batch.read_settings(settings, shared);
    py::list results = batch.make_outputs(out);
    batch.run(as<unsigned>(threads, "threads"), openmp);
    results.append(batch.collect_errors());
    return results;
}

} // namespace

void bind_batch(py::module_ &module) { module.def("step_batch", step_batch); }
