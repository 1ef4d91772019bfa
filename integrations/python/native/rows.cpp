#include "rows.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace {

// float32 still tells logits this far from 0 apart by 2e-6.
constexpr float NEAR_ZERO = 16;
// A round gains 24 bits, and float32's whole range is 128.
constexpr int MOST_ROUNDS = 8;

float narrowed_logit(double logit) {
    constexpr double largest = FLT_MAX;
    return static_cast<float>(std::isfinite(logit) ? std::clamp(logit, -largest, largest) : logit);
}

void ask_python(const py::object &callable, const Ids &ids, uint8_t *legal) {
    auto count = static_cast<py::ssize_t>(ids.size());
    py::array answer = py::array::ensure(callable(py::array_t<int32_t>(count, ids.data())));
    require(answer && answer.dtype().kind() == 'b' && answer.ndim() == 1 && answer.size() == count,
            "a grammar must return a bool for each id");
    for (py::ssize_t i = 0; i < count; i++)
        legal[i] = *static_cast<const uint8_t *>(answer.data(i)) != 0;
}

const char *row_at(const py::array &array, size_t r) {
    py::ssize_t stride = array.ndim() == 2 ? array.strides(0) : 0;
    return static_cast<const char *>(array.data()) + static_cast<py::ssize_t>(r) * stride;
}

} // namespace

tokpick_status Settings::shortlist(tokpick_workspace *ws, const tokpick_row *row, size_t capacity,
                                   int32_t *ids, float *logits, float *probs, size_t *count) const {
    static const tokpick_params greedy = TOKPICK_PARAMS_INIT;
    if (sampler)
        return tokpick_sampler_shortlist(sampler, ws, row, capacity, ids, logits, probs, count);
    return tokpick_shortlist(ws, row, params ? params : &greedy, capacity, ids, logits, probs,
                             count);
}

void Grammar::ask(void *context, const int32_t *ids, size_t count, uint8_t *legal) {
    Grammar &self = *static_cast<Grammar *>(context);
    std::fill_n(legal, count, 0);
    if (self.failure)
        return;
    py::gil_scoped_acquire held;
    try {
        Ids unknown;
        std::copy_if(ids, ids + count, std::back_inserter(unknown),
                     [&](int32_t id) { return self.answers.empty() || self.answers[id] < 0; });
        if (!unknown.empty())
            ask_python(self.callable, unknown, legal);
        if (self.answers.empty())
            return;
        for (size_t i = 0; i < unknown.size(); i++)
            self.answers[unknown[i]] = static_cast<int8_t>(legal[i]);
        for (size_t i = 0; i < count; i++)
            legal[i] = self.answers[ids[i]];
    } catch (const std::exception &) { // it must not unwind through C
        self.failure = std::current_exception();
    }
}

Rows::Rows(const py::tuple &input)
    : logits(input[0].cast<py::array>()), length(logits.shape(logits.ndim() - 1)), ws(length) {
    check(ws.status);
    bool is_wide = logits.itemsize() == sizeof(double);
    tokpick_dtype dtype = logits.itemsize() != 2         ? TOKPICK_F32
                          : logits.dtype().kind() == 'f' ? TOKPICK_F16
                                                         : TOKPICK_BF16; // held in int16
    rows.resize(logits.ndim() == 2 ? logits.shape(0) : 1);
    for (size_t r = 0; r < count(); r++) {
        const void *start = row_at(logits, r);
        if (is_wide) {
            wide.push_back({static_cast<const double *>(start), std::vector<float>(length), 0});
            start = length ? wide.back().narrowed.data() : start;
        }
        rows[r] = tokpick_row_of(dtype, start, length);
    }
    add_masks(input[1], input[2]);
    add_grammars(input[3]);
}

void Rows::add_masks(py::handle mask, py::handle mask_rows) {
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

void Rows::add_grammars(py::handle grammar) {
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
        grammars[r].callable = callables[r];
        grammars[r].answers.assign(wide.empty() ? 0 : length, -1);
        rows[r].grammar = Grammar::ask;
        rows[r].grammar_context = &grammars[r];
    }
}

void Rows::Wide::narrow_by(double amount) {
    shift = amount;
    for (size_t i = 0; i < narrowed.size(); i++) {
        double shifted = logits[i] - shift;
        bool overflowed = std::isinf(shifted) && std::isfinite(logits[i]);
        narrowed[i] = narrowed_logit(overflowed ? std::copysign(DBL_MAX, shifted) : shifted);
    }
}

// A row that float32 cannot hold is shifted so that its best tokens lie near 0, where their gaps
// survive. Its maximum is only a first guess at them, since a mask, a ban or a bias may remove it.
// So the library is asked for the best token, and the row is shifted again while that is far away.
void Rows::narrow(size_t r, Settings settings, bool may_shift) {
    if (wide.empty())
        return;
    Wide &row = wide[r];
    double top = -DBL_MAX;
    bool is_exact = true;
    for (size_t i = 0; i < length; i++) {
        if (std::isfinite(row.logits[i])) {
            top = std::max(top, row.logits[i]);
            is_exact &= narrowed_logit(row.logits[i]) == row.logits[i];
        }
    }
    // The repetition penalty depends on a logit's sign and size.
    if (settings.sampler && tokpick_sampler_params(settings.sampler)->repetition_penalty != 1)
        may_shift = false;
    if (is_exact || !may_shift)
        return row.narrow_by(0);

    row.narrow_by(top);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        int32_t best;
        float edited;
        size_t found;
        if (settings.shortlist(ws, &rows[r], 1, &best, &edited, nullptr, &found) != TOKPICK_OK ||
            std::isinf(edited) || (round == 0 ? -edited : std::abs(edited)) <= NEAR_ZERO)
            return;
        row.narrow_by(row.logits[best] + (static_cast<double>(edited) - row.narrowed[best]));
    }
}

tokpick_draft draft_of(const Ids &tokens, py::handle acceptance, py::handle probs) {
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
