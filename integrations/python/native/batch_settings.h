// Each row's parameters or sampler, for a batch. A row whose settings are bad is skipped.
#pragma once

#include "params.h"
#include "rows.h"

#include <deque>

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

class BatchSettings {
  public:
    // `of_rows` is None, or has a sampler, a dict or None for each row. `shared` has the keywords.
    BatchSettings(size_t count, py::handle of_rows, const py::dict &shared, py::handle given,
                  py::handle follows, bool has_positions)
        : given(per_row<int32_t>(given, "given", count)),
          follows(per_row<uint8_t>(follows, "follows", count)), count(count),
          own(per_row<py::object>(of_rows, "settings", count)) {
        if (std::any_of(own.begin(), own.end(),
                        [&](py::handle each) { return is_sampler(each); })) {
            require(shared.empty(), "samplers have their own parameters; see Sampler.update");
            borrow_samplers();
        } else {
            read_shared(shared);
            read_own(has_positions);
        }
    }

    bool is_follower(size_t r) const { return r > 0 && !follows.empty() && follows[r]; }
    bool is_skipped(size_t r) const { return !given.empty() && given[r] == TOKPICK_SKIP; }
    Settings of_row(size_t r) const {
        return samplers.empty() ? Settings{&params[r], nullptr} : Settings{nullptr, samplers[r]};
    }

    void skip(size_t r) {
        given.resize(count, TOKPICK_DRAW);
        given[r] = TOKPICK_SKIP;
    }

    // As in tokpick_batch, but empty rather than NULL.
    Ids given;
    std::vector<uint8_t> follows;
    std::vector<Params> params;
    std::vector<tokpick_sampler *> samplers;
    py::dict errors; // by row

  private:
    bool is_sampler(py::handle each) const { return py::type::handle_of(each).is(sampler_type); }

    template <class Attempt> void try_row(size_t r, Attempt attempt) {
        if (py::object error = error_from(attempt); !error.is_none()) {
            errors[py::int_(r)] = error;
            skip(r);
        }
    }

    void borrow_samplers() {
        samplers.resize(count);
        for (size_t r = 0; r < count; r++) {
            require(own[r].is_none() || is_sampler(own[r]),
                    "give every row parameters, or every row a sampler");
            if (own[r].is_none()) {
                skip(r);
            } else if (is_follower(r) && samplers[r - 1]) {
                require(own[r].is(own[r - 1]), "a row must have the sampler of the row it follows");
                samplers[r] = samplers[r - 1];
            } else {
                samplers[r] = loans.emplace_back(own[r].cast<Sampler &>());
            }
        }
    }

    // A number may come as a column, with one for each row. A single seed gives each row a stream.
    void read_shared(const py::dict &shared) {
        std::vector<std::pair<const tokpick_param_info *, py::handle>> columns;
        for (auto [name, value] : shared) {
            const tokpick_param_info &info = param_named(name);
            common.note_given(info, value);
            if (is_column(info, value))
                columns.emplace_back(&info, value);
            else
                common.set(info, value);
        }
        uint64_t seed = common.has_seed ? common.seed : seed_of(py::none());
        params.reserve(count);
        for (size_t r = 0; r < count; r++)
            params.emplace_back(common.derived()).seed = tokpick_stream_seed(seed, r);
        for (auto [info, column] : columns)
            set_column(*info, column);
    }

    static bool is_column(const tokpick_param_info &info, py::handle value) {
        bool is_number = info.type == TOKPICK_PARAM_DOUBLE || info.type == TOKPICK_PARAM_INT64 ||
                         info.type == TOKPICK_PARAM_UINT64;
        bool is_array =
            py::isinstance<py::array>(value) && py::reinterpret_borrow<py::array>(value).ndim() > 0;
        return is_number && (is_array || items_of(value));
    }

    void set_column(const tokpick_param_info &info, py::handle column) {
        if (info.type == TOKPICK_PARAM_DOUBLE  ? copy_numbers<double>(info, column)
            : info.type == TOKPICK_PARAM_INT64 ? copy_numbers<int64_t>(info, column)
                                               : copy_numbers<uint64_t>(info, column))
            return;
        auto items = per_row<py::object>(column, info.name, count);
        for (size_t r = 0; r < count; r++)
            try_row(r, [&] { params[r].set(info, items[r]); });
    }

    // The quick way to set a column, if it is an array that numbers_of can read.
    template <class Number> bool copy_numbers(const tokpick_param_info &info, py::handle column) {
        std::optional<std::vector<Number>> numbers = numbers_of<Number>(column);
        if (!numbers || numbers->size() != count)
            return false;
        for (size_t r = 0; r < count; r++)
            params[r].store(info.offset, (*numbers)[r]);
        return true;
    }

    // Lays each row's dict, if there is one, over the shared parameters.
    void read_own(bool has_positions) {
        for (size_t r = 0; r < count; r++) {
            if (!own.empty() && own[r].is_none())
                skip(r);
            else if (!own.empty())
                try_row(r, [&] { params[r].update(own[r]); });
            bool draws = given.empty() || given[r] == TOKPICK_DRAW;
            try_row(r, [&] { params[r].resolve(has_positions || !draws); });
        }
    }

    const py::handle sampler_type = py::type::handle_of<Sampler>();
    size_t count;
    Params common;               // the base of every row's
    std::vector<py::object> own; // keeps the samplers alive for their loans
    std::deque<Sampler::Loan> loans;
};
