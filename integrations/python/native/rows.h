// Arrays of logits, with their masks and grammars, as the library's rows.
#pragma once

#include "grammar.h"
#include "owner.h"
#include "workspace.h"

#include <cstring>
#include <list>

// What a step follows: parameters, a sampler, or neither.
struct Settings {
    const tokpick_params *params = nullptr;
    tokpick_sampler *sampler = nullptr;
};

// Of a float array. bf16 is held in int16, and float64 is narrowed to f32.
inline tokpick_dtype dtype_of(const py::array &array) {
    return array.itemsize() != 2         ? TOKPICK_F32
           : array.dtype().kind() == 'f' ? TOKPICK_F16
                                         : TOKPICK_BF16;
}

class Rows {
  public:
    // `input` is what _arrays.rows_of returns, and must outlive this.
    explicit Rows(const py::tuple &input)
        : logits(input[0].cast<py::array>()), is_matrix(logits.ndim() == 2),
          length(logits.shape(logits.ndim() - 1)), ws(length) {
        check(ws.status);
        bool is_wide = logits.itemsize() == sizeof(double);
        tokpick_dtype dtype = dtype_of(logits);
        rows.resize(is_matrix ? logits.shape(0) : 1);
        for (size_t r = 0; r < count(); r++) {
            const void *start = row_at(logits, r);
            if (is_wide) {
                wide.push_back({static_cast<const double *>(start), std::vector<float>(length)});
                start = length ? wide.back().narrowed.data() : start;
            }
            rows[r] = tokpick_row_of(dtype, start, length);
        }
        if (!input[4].is_none())
            borrow_heads(input[4]);
        add_masks(input[1], input[2]);
        add_grammars(input[3]);
    }

    size_t count() const { return rows.size(); }
    void require_one() const { require(count() == 1, "this call takes one row of logits"); }

    // Makes row r ready to be read, once its sequence has gone on by the `ahead` tokens of
    // `drafted`. Only float64 needs it. It runs without the GIL. What fails here fails again in the
    // step, which reports it.
    void narrow(size_t r, Settings settings, const int32_t *drafted, size_t ahead) {
        if (wide.empty())
            return;
        tokpick_sampler *advanced = nullptr;
        if (settings.sampler && ahead > 0 &&
            tokpick_sampler_clone(settings.sampler, &advanced) == TOKPICK_OK)
            for (size_t i = 0; i < ahead; i++)
                tokpick_sampler_accept(advanced, drafted[i]);
        tokpick_row_narrow(ws, &rows[r], wide[r].logits, settings.params,
                           advanced ? advanced : settings.sampler, wide[r].narrowed.data());
        tokpick_sampler_destroy(advanced);
    }

    // Runs call() on the narrowed rows without the GIL, and raises what went wrong. If `drafted`
    // is not null, each row goes on from the one before it by a token of that draft.
    template <class Call> void run(Settings settings, const int32_t *drafted, Call call) {
        tokpick_status status;
        {
            WithoutGil released;
            for (size_t r = 0; r < wide.size(); r++)
                narrow(r, settings, drafted, drafted ? r : 0);
            status = call();
        }
        for (const Grammar &grammar : grammars)
            grammar.raise_failure();
        check(status);
    }

    // The same with call(row, r) for each row, up to the first that fails.
    template <class Call> void each(Settings settings, Call call) {
        run(settings, nullptr, [&] {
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

    static const char *row_at(const py::array &array, size_t r) {
        py::ssize_t stride = array.ndim() == 2 ? array.strides(0) : 0;
        return static_cast<const char *>(array.data()) + static_cast<py::ssize_t>(r) * stride;
    }

    // Their rows replace those of `logits`, which only gives the shape.
    void borrow_heads(py::handle heads) {
        for (py::handle each : heads) {
            if (py::isinstance<py::bytes>(each)) { // a row from a head of the llama.cpp adapter
                auto bytes = each.cast<std::string_view>();
                require(bytes.size() == sizeof(tokpick_row), "the row is of another release");
                std::memcpy(&rows.at(0), bytes.data(), bytes.size());
                continue;
            }
            Head &head = each.cast<Head &>();
            rows.at(loans.size()) = head.row;
            loans.emplace_back(head);
        }
    }

    void add_masks(py::handle mask, py::handle mask_rows) {
        Ids chosen = per_row<int32_t>(mask_rows, "mask_rows", count());
        auto words = py::reinterpret_borrow<py::array>(mask);
        size_t masks = mask.is_none() ? 0 : words.ndim() == 2 ? words.shape(0) : 1;
        if (mask.is_none() && chosen.empty())
            return;
        require(!chosen.empty() || masks == 1 || masks >= count(),
                "give one mask, or one for each row");
        for (size_t r = 0; r < count(); r++) {
            if (!chosen.empty() && chosen[r] == -1)
                continue;
            size_t index = !chosen.empty() ? static_cast<size_t>(chosen[r]) : masks == 1 ? 0 : r;
            require(index < masks, "mask_rows must hold rows of the mask, or -1");
            rows[r].mask = reinterpret_cast<const uint32_t *>(row_at(words, index));
            rows[r].mask_words = words.shape(words.ndim() - 1);
        }
    }

    void add_grammars(py::handle grammar) {
        std::vector<py::object> callables =
            PyCallable_Check(grammar.ptr())
                ? std::vector<py::object>(count(), py::reinterpret_borrow<py::object>(grammar))
                : per_row<py::object>(grammar, "grammar", count());
        grammars.resize(callables.size());
        for (size_t r = 0; r < grammars.size(); r++) {
            if (callables[r].is_none())
                continue;
            if (!PyCallable_Check(callables[r].ptr()))
                raise_wrong_type(callables[r], "grammar");
            grammars[r].function = callables[r];
            grammars[r].verdicts.assign(wide.empty() ? 0 : length, -1);
            rows[r].grammar = Grammar::ask;
            rows[r].grammar_context = &grammars[r];
        }
    }

    std::vector<Wide> wide;
    std::list<Head::Loan> loans;
};

// `tokens` and `probs` must outlive the draft.
inline tokpick_draft draft_of(const Ids &tokens, py::handle acceptance, py::handle probs) {
    static const char *const acceptances[] = {"match", "ratio", nullptr};
    tokpick_draft draft = TOKPICK_DRAFT_INIT;
    draft.acceptance =
        static_cast<tokpick_acceptance>(choice_of(acceptance, "acceptance", acceptances));
    draft.tokens = tokens.data();
    draft.count = tokens.size();
    if (!probs.is_none()) {
        auto matrix = py::reinterpret_borrow<py::array>(probs);
        require(matrix.ndim() == 2 && static_cast<size_t>(matrix.shape(0)) == tokens.size() &&
                    matrix.shape(1) > 0,
                "draft_probs needs a row for each drafted token");
        draft.probs = static_cast<const float *>(matrix.data());
        draft.probs_length = matrix.shape(1);
        draft.probs_stride = draft.probs_length * sizeof(float);
    }
    return draft;
}
