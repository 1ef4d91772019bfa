// Arrays of logits, with their masks and grammars, as the library's rows.
#ifndef TOKPICK_PYTHON_ROWS_H
#define TOKPICK_PYTHON_ROWS_H

#include "binding.h"

// What a step follows: parameters, a sampler, or neither.
struct Settings {
    const tokpick_params *params = nullptr;
    tokpick_sampler *sampler = nullptr;
};

// A Python callable as a tokpick_grammar. Once it has raised, it allows nothing.
struct Grammar {
    static tokpick_grammar ask;

    py::object callable;
    std::exception_ptr failure;
    std::vector<int8_t> answers; // by id, or -1; kept only for a row that is read more than once
};

class Rows {
  public:
    // `input` is what _arrays.rows_of returns, and must outlive this.
    explicit Rows(const py::tuple &input);

    size_t count() const { return rows.size(); }
    void require_one() const { require(count() == 1, "this call takes one row of logits"); }

    // Makes row r ready to be read, once its sequence has gone on by the `ahead` tokens of
    // `drafted`. Only float64 needs it. It runs without the GIL.
    void narrow(size_t r, Settings settings, const int32_t *drafted, size_t ahead);

    // Runs call() on the narrowed rows without the GIL, and raises what went wrong.
    template <class Call> void run(Settings settings, Call call, const int32_t *drafted = nullptr) {
        tokpick_status status;
        {
            WithoutGil released;
            for (size_t r = 0; r < wide.size(); r++)
                narrow(r, settings, drafted, drafted ? r : 0);
            status = call();
        }
        for (const Grammar &grammar : grammars)
            if (grammar.failure)
                std::rethrow_exception(grammar.failure);
        check(status);
    }

    // The same with call(row, r) for each row, up to the first that fails.
    template <class Call> void each(Settings settings, Call call) {
        run(settings, [&] {
            tokpick_status status = TOKPICK_OK;
            for (size_t r = 0; r < count() && status == TOKPICK_OK; r++)
                status = call(&rows[r], r);
            return status;
        });
    }

    py::array logits;
    bool is_matrix;
    size_t length;
    Workspace ws;
    std::vector<tokpick_row> rows;
    std::vector<Grammar> grammars; // none, or one for each row

  private:
    struct Wide {
        const double *logits;
        std::vector<float> narrowed;
    };
    void add_masks(py::handle mask, py::handle mask_rows);
    void add_grammars(py::handle grammar);

    std::vector<Wide> wide;
};

// `tokens` and `probs` must outlive the draft.
tokpick_draft draft_of(const Ids &tokens, py::handle acceptance, py::handle probs);

#endif
