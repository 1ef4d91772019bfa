// Errors, and the reading of arguments.
#ifndef TOKPICK_PYTHON_ARGUMENTS_H
#define TOKPICK_PYTHON_ARGUMENTS_H

// These bring Python.h, which must come before any system header.
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <cstring>
#include <optional>
#include <vector>

#include "tokpick.h"

namespace py = pybind11;

using Ids = std::vector<int32_t>;

// ---- Errors

// A tokpick.Error.
py::object error_of(tokpick_status status, const py::str &cause);

// Raises tokpick.Error, or MemoryError.
[[noreturn]] void raise_error(tokpick_status status, const std::string &cause);

inline void check(tokpick_status status) {
    if (status != TOKPICK_OK)
        raise_error(status, tokpick_last_error());
}

inline void require(bool holds, const char *cause) {
    if (!holds)
        raise_error(TOKPICK_BAD_ARGUMENT, cause);
}

// ---- Arguments. They come as plain objects, so that a wrong one is refused by its own name.

[[noreturn]] void raise_wrong_type(py::handle value, const char *name);

template <class Value> Value as(py::handle value, const char *name) {
    try {
        return value.cast<Value>();
    } catch (const py::cast_error &) {
        raise_wrong_type(value, name);
    }
}

// The items of an array, a tensor or any other collection; nothing for a single value.
std::optional<py::tuple> items_of(py::handle value);

// Appends the numbers of a numpy vector of Source, if `value` is one and they all fit an Item.
template <class Source, class Item> bool read_vector(py::handle value, std::vector<Item> &list) {
    auto array = py::reinterpret_borrow<py::array>(value);
    if (array.ndim() != 1 || !array.dtype().is(py::dtype::of<Source>()))
        return false;
    list.reserve(array.size() + 1);
    for (py::ssize_t i = 0; i < array.shape(0); i++) {
        Source number;
        std::memcpy(&number, static_cast<const char *>(array.data()) + i * array.strides(0),
                    sizeof number);
        auto item = list.emplace_back(static_cast<Item>(number));
        if (std::is_integral_v<Item> &&
            (static_cast<Source>(item) != number || (item > 0) != (number > 0))) {
            list.clear();
            return false;
        }
    }
    return true;
}

// The quick way to a list, which makes no Python object for each item. Nothing for other values.
template <class Item> std::optional<std::vector<Item>> numbers_of(py::handle value) {
    if constexpr (std::is_arithmetic_v<Item>) {
        std::vector<Item> list;
        if (!py::isinstance<py::array>(value))
            return std::nullopt;
        if (std::is_floating_point_v<Item>
                ? read_vector<double>(value, list) || read_vector<float>(value, list) ||
                      read_vector<int64_t>(value, list)
                : read_vector<int64_t>(value, list) || read_vector<uint64_t>(value, list) ||
                      read_vector<int32_t>(value, list))
            return list;
    }
    return std::nullopt;
}

template <class Item> std::vector<Item> list_of(py::handle value, const char *name) {
    if (auto numbers = numbers_of<Item>(value))
        return std::move(*numbers);
    std::optional<py::tuple> items = items_of(value);
    if (!items)
        raise_wrong_type(value, name);
    std::vector<Item> list;
    list.reserve(items->size() + 1); // so that even an empty list has an address
    for (py::handle item : *items)
        list.push_back(as<Item>(item, name));
    return list;
}

void require_one_for_each_row(size_t count, size_t rows, const char *name);

// From one value for all rows, or one for each. Empty for None.
template <class Item> std::vector<Item> per_row(py::handle value, const char *name, size_t rows) {
    if (value.is_none())
        return {};
    std::optional<std::vector<Item>> list = numbers_of<Item>(value);
    if (!list) {
        std::optional<py::tuple> items = items_of(value);
        list = items ? list_of<Item>(*items, name) : std::vector<Item>(rows, as<Item>(value, name));
    }
    require_one_for_each_row(list->size(), rows, name);
    return std::move(*list);
}

// Lists of ids as tokpick.h's "sequences".
Ids sequences_of(py::handle value, const char *name);

// The index of `value` in `names`, which ends in NULL.
int32_t choice_of(py::handle value, const char *name, const char *const *names);

// None and -1 ask for fresh entropy. Other negative seeds count back from 2^64.
bool asks_for_entropy(py::handle seed);
uint64_t seed_of(py::handle value);

#endif
