// tokpick_step_batch, on one thread or several.
#include "batch_settings.h"

#include <algorithm>
#include <thread>

#include "pool.h"

namespace {

template <class Item> const Item *data_or_null(const std::vector<Item> &items) {
    return items.empty() ? nullptr : items.data();
}

template <class Array> bool fits(const py::object &offered, const std::vector<size_t> &shape) {
    if (!py::isinstance<Array>(offered))
        return false;
    auto array = py::reinterpret_borrow<py::array>(offered);
    return array.writeable() && reinterpret_cast<uintptr_t>(array.data()) % sizeof(float) == 0 &&
           std::vector<size_t>(array.shape(), array.shape() + array.ndim()) == shape;
}

// Points `field` to the array that the caller offered, or to a new one.
template <class Item>
py::object output(Item *&field, const py::object &offered, const char *name,
                  const std::vector<size_t> &shape) {
    using Array = py::array_t<Item, py::array::c_style>;
    if (!offered.is_none() && !fits<Array>(offered, shape))
        raise_error(TOKPICK_BAD_ARGUMENT,
                    py::str("out.{} must be a writable, contiguous {} array of shape {}")
                        .format(name, py::dtype::of<Item>(), py::tuple(py::cast(shape))));
    Array array = offered.is_none() ? Array(shape) : py::reinterpret_borrow<Array>(offered);
    field = array.mutable_data();
    return std::move(array);
}

class Batch {
  public:
    Batch(Rows &rows, BatchSettings &settings)
        : rows(rows), settings(settings), count(rows.count()), statuses(count), causes(count) {
        batch.row_count = count;
        batch.first_row = rows.rows.data();
        batch.row_stride = sizeof(tokpick_row);
        batch.samplers = data_or_null(settings.samplers);
        batch.params = data_or_null(settings.params);
        batch.params_stride = sizeof(Params);
        batch.given = data_or_null(settings.given);
        batch.follows = data_or_null(settings.follows);
        outputs.statuses = statuses.data();
        outputs.causes = causes.data();
    }

    void set_positions(py::handle given) {
        require(given.is_none() || !batch.samplers, "samplers know their own positions");
        positions = per_row<uint64_t>(given, "positions", count);
        batch.positions = data_or_null(positions);
    }

    void set_draft(py::handle tokens, py::handle acceptance, py::handle probs) {
        drafted = per_row<int32_t>(tokens, "draft", count);
        require(settings.follows.empty() == drafted.empty(),
                "give both follows and draft, or neither");
        draft = draft_of(drafted, acceptance, probs);
        batch.draft = drafted.empty() ? nullptr : &draft;
    }

    void set_accept(bool accepts) {
        for (size_t r = 0; accepts && !batch.samplers && r < count; r++)
            require(settings.is_skipped(r), "only samplers can accept");
        outputs.accept = accepts && batch.samplers;
    }

    // `out` has an array or None for each of the six results.
    py::list make_outputs(const py::tuple &out, py::handle scores, py::handle top_n, bool ranks,
                          bool entropies) {
        static const char *const kinds[] = {
            "raw",        "processed",         "raw_logits", "processed_logits",
            "unfiltered", "unfiltered_logits", nullptr};
        outputs.scores = static_cast<tokpick_scores>(choice_of(scores, "scores", kinds));
        wanted = per_row<int32_t>(top_n, "top_n", count);
        for (int32_t &n : wanted) {
            require(n >= -1, "top_n must be -1 or more");
            n = std::min(n, static_cast<int32_t>(rows.length));
            outputs.top_n = std::max<int32_t>(n, outputs.top_n);
        }
        outputs.wanted = data_or_null(wanted);

        py::list arrays;
        auto add = [&](auto *&field, const char *name, bool is_wanted, bool is_top) {
            if (!is_wanted)
                return arrays.append(py::none());
            std::vector<size_t> shape = {count, outputs.top_n};
            shape.resize(is_top ? 2 : 1);
            arrays.append(output(field, out[arrays.size()], name, shape));
        };
        add(outputs.tokens, "tokens", true, false);
        add(outputs.logprobs, "logprobs", !top_n.is_none(), false);
        add(outputs.ranks, "ranks", ranks, false);
        add(outputs.top_ids, "top_ids", !top_n.is_none(), true);
        add(outputs.top_logprobs, "top_logprobs", !top_n.is_none(), true);
        add(outputs.entropies, "entropies", entropies, false);
        return arrays;
    }

    void run(unsigned threads, uintptr_t openmp) {
        require(threads > 0, "threads must be 1 or more");
        WithoutGil released;
        for (size_t r = 0, first = 0; r < count; r++) {
            first = settings.is_follower(r) ? first : r;
            if (!settings.is_skipped(r))
                rows.narrow(r, settings.of_row(r), drafted.data() + (r > first ? first : 0),
                            r - first);
        }
        if (threads == 1 || count < 2)
            tokpick_step_batch(rows.ws, &batch, 0, count, &outputs);
        else
            run_on_threads(openmp ? threads : std::min<size_t>(threads, count), openmp,
                           [&] { take_rows(); });
    }

    py::dict collect_errors() {
        bool is_spoilt = false; // by a grammar that raised, in this row or in one that it follows
        for (size_t r = 0; r < count; r++) {
            std::exception_ptr failure = rows.grammars.empty() ? nullptr : rows.grammars[r].failure;
            is_spoilt = failure || (is_spoilt && settings.is_follower(r));
            if (is_spoilt)
                take_back(r);
            if (failure)
                settings.errors[py::int_(r)] = error_from([&] { std::rethrow_exception(failure); });
            else if (statuses[r] != TOKPICK_OK && !is_spoilt)
                settings.errors[py::int_(r)] = error_of(statuses[r], causes[r]);
        }
        return settings.errors;
    }

    // Raises the first row's error, if there is one, and then no sampler keeps a token.
    void raise_first_error() {
        if (settings.errors.empty())
            return;
        for (size_t r = count; r-- > 0;)
            take_back(r);
        py::object row = py::module_::import("builtins").attr("min")(settings.errors);
        py::object error = settings.errors[row];
        error.attr("args") = py::make_tuple(py::str("row {}: {}").format(row, error));
        raise_object(error);
    }

  private:
    // Rows are handed out one at a time, since one row can cost a hundred times another.
    void take_rows() {
        std::optional<Workspace> own;
        const Workspace &ws =
            std::this_thread::get_id() == caller_id ? rows.ws : own.emplace(rows.length);
        for (size_t r; ws.status == TOKPICK_OK && (r = next_row++) < count;)
            tokpick_step_batch(ws, &batch, r, r + 1, &outputs);
    }

    // Undoes a row's accepted token. The library clears its outputs, as those of a skipped row.
    void take_back(size_t r) {
        if (outputs.accept && outputs.tokens[r] >= 0)
            tokpick_sampler_rewind(settings.samplers[r], 1);
        settings.skip(r);
        tokpick_batch alone = batch;
        alone.given = settings.given.data();
        alone.follows = nullptr;
        alone.draft = nullptr;
        tokpick_step_batch(rows.ws, &alone, r, r + 1, &outputs);
    }

    Rows &rows;
    BatchSettings &settings;
    const size_t count;
    Ids drafted, wanted;
    std::vector<uint64_t> positions;
    std::vector<tokpick_status> statuses;
    std::vector<const char *> causes;

    tokpick_draft draft = TOKPICK_DRAFT_INIT;
    tokpick_batch batch = TOKPICK_BATCH_INIT;
    tokpick_outputs outputs = TOKPICK_OUTPUTS_INIT;
    const std::thread::id caller_id = std::this_thread::get_id();
    std::atomic<size_t> next_row = 0;
};

py::list step_batch(const py::tuple &input, py::handle of_rows, const py::dict &shared,
                    py::handle positions, py::handle given, py::handle follows, py::handle draft,
                    py::handle acceptance, py::handle draft_probs, py::handle top_n,
                    py::handle ranks, py::handle entropies, py::handle scores, py::handle accept,
                    const py::tuple &out, py::handle threads, uintptr_t openmp,
                    py::handle raise_errors) {
    Rows rows(input);
    BatchSettings settings(rows.count(), of_rows, shared, given, follows, !positions.is_none());
    auto raises = as<bool>(raise_errors, "raise_errors");
    Batch batch(rows, settings);
    batch.set_positions(positions);
    batch.set_draft(draft, acceptance, draft_probs);
    batch.set_accept(as<bool>(accept, "accept"));
    py::list results = batch.make_outputs(out, scores, top_n, as<bool>(ranks, "ranks"),
                                          as<bool>(entropies, "entropies"));
    batch.run(as<unsigned>(threads, "threads"), openmp);
    results.insert(5, batch.collect_errors()); // its place in tokpick.Batch
    if (raises)
        batch.raise_first_error();
    return results;
}

} // namespace

void bind_batch(py::module_ &module) { module.def("step_batch", step_batch); }
