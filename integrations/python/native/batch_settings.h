// Each row's parameters or sampler, for a batch. A row whose settings are bad is skipped.
#ifndef TOKPICK_PYTHON_BATCH_SETTINGS_H
#define TOKPICK_PYTHON_BATCH_SETTINGS_H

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
                  py::handle follows, bool has_positions);

    bool is_follower(size_t r) const { return r > 0 && !follows.empty() && follows[r]; }
    bool is_skipped(size_t r) const { return !given.empty() && given[r] == TOKPICK_SKIP; }
    Settings of_row(size_t r) const {
        return samplers.empty() ? Settings{&params[r], nullptr} : Settings{nullptr, samplers[r]};
    }

    // As in tokpick_batch, but empty rather than NULL.
    Ids given;
    std::vector<uint8_t> follows;
    std::vector<tokpick_params> params;
    std::vector<tokpick_sampler *> samplers;
    py::dict errors; // by row

  private:
    void skip(size_t r);
    template <class Attempt> void try_row(size_t r, Attempt attempt);
    void read_shared(const py::dict &shared);
    void borrow(size_t r);

    size_t count;
    ParamsReader reader;
    std::vector<py::object> own; // keeps the samplers alive for their loans
    std::deque<Sampler::Loan> loans;
};

#endif
