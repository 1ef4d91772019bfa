// What the parts of tokpick._native share. The Python layer has already given arrays their types.
#ifndef TOKPICK_PYTHON_BINDING_H
#define TOKPICK_PYTHON_BINDING_H

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <memory>
#include <optional>
#include <vector>

#include "tokpick.h"

namespace py = pybind11;

using Ids = std::vector<int32_t>;
using Mask = std::optional<py::array>;

// Raises tokpick.Error, or MemoryError.
[[noreturn]] void raise_error(tokpick_status status, const char *cause);

inline void check(tokpick_status status) {
    if (status != TOKPICK_OK)
        raise_error(status, tokpick_last_error());
}

template <class Call> void without_gil(Call call) {
    tokpick_status status;
    {
        py::gil_scoped_release released;
        status = call();
    }
    check(status);
}

// This thread's, grown to fit.
tokpick_workspace *workspace_for(size_t vocab);

// One row, or a matrix of them, where it lies. uint16 stands for bf16.
struct Rows {
    Rows(const py::array &logits, const Mask &mask);
    const tokpick_row *only() const;
    std::vector<tokpick_row> all() const;

    tokpick_row first;
    size_t count, logits_stride, mask_stride = 0;
    bool is_matrix;
    tokpick_workspace *ws;
};

// Parameters with the arrays that they point to. A move keeps those pointers good.
struct Params {
    explicit Params(const py::dict &fields);
    Params(Params &&) = default;

    tokpick_params values = TOKPICK_PARAMS_INIT;
    Ids bias_ids, dry_breakers, end_tokens, bad_words;
    std::vector<double> bias_values;
};

// Lists of ids as tokpick.h's "sequences".
Ids join_sequences(const std::vector<Ids> &sequences);

// A library object, which a call borrows while it runs without the GIL.
template <class Object, void (*destroy)(Object *)> struct Owner {
    Owner() = default;
    Owner(const Owner &) = delete;
    ~Owner() { destroy(object); }

    Object *get() const {
        if (borrowed)
            throw std::runtime_error("another thread, or another row, is using this object");
        return object;
    }

    struct Loan {
        explicit Loan(Owner &from) : owner(from), object(from.get()) { owner.borrowed = true; }
        Loan(const Loan &) = delete;
        ~Loan() { owner.borrowed = false; }
        Owner &owner;
        Object *object;
    };

    Object *object = nullptr;
    bool borrowed = false;
};

using Sampler = Owner<tokpick_sampler, tokpick_sampler_destroy>;

template <class Item> py::array_t<Item> cut_to(py::array_t<Item> array, size_t count) {
    array.resize({count}, false);
    return array;
}

void bind_steps(py::module_ &module);
void bind_decoding(py::module_ &module);

#endif
