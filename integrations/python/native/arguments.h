// Errors, and the reading of arguments.
#pragma once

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
inline py::object error_of(tokpick_status status, const py::str &cause) {
    return py::module_::import("tokpick").attr("Error")(cause, static_cast<int>(status));
}

[[noreturn]] inline void raise_object(const py::object &error) {
    py::set_error(py::type::handle_of(error), error);
    throw py::error_already_set();
}

// Raises tokpick.Error, or MemoryError.
[[noreturn]] inline void raise_error(tokpick_status status, const py::str &cause) {
    if (status == TOKPICK_OUT_OF_MEMORY)
        throw std::bad_alloc();
    raise_object(error_of(status, cause));
}

inline void check(tokpick_status status) {
    if (status != TOKPICK_OK)
        raise_error(status, tokpick_last_error());
}

inline void require(bool holds, const char *cause) {
    if (!holds)
        raise_error(TOKPICK_BAD_ARGUMENT, cause);
}

// ---- Arguments. They come as plain objects, so that a wrong one is refused by its own name.

[[noreturn]] inline void raise_wrong_type(py::handle value, const char *name) {
    py::str message("{} has the wrong type, or does not fit: {!r:.60}");
    py::set_error(PyExc_TypeError, message.format(name, value));
    throw py::error_already_set();
}

template <class Value> Value as(py::handle value, const char *name) {
    try {
        return value.cast<Value>();
    } catch (const py::cast_error &) {
        raise_wrong_type(value, name);
    }
}

// The items of an array, a tensor or any other collection; nothing for a single value.
inline std::optional<py::tuple> items_of(py::handle value) {
    PyObject *given = value.ptr();
    if (PyLong_Check(given) || PyFloat_Check(given) || PyUnicode_Check(given))
        return std::nullopt;
    auto items = py::reinterpret_borrow<py::object>(value);
    if (!PyList_Check(given) && !PyTuple_Check(given) && py::hasattr(value, "tolist"))
        items = value.attr("tolist")();
    if (!py::isinstance<py::iterable>(items))
        return std::nullopt;
    return py::tuple(items);
}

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

// From one value for all rows, or one for each. Empty for None.
template <class Item> std::vector<Item> per_row(py::handle value, const char *name, size_t rows) {
    if (value.is_none())
        return {};
    std::optional<std::vector<Item>> list = numbers_of<Item>(value);
    if (!list) {
        std::optional<py::tuple> items = items_of(value);
        list = items ? list_of<Item>(*items, name) : std::vector<Item>(rows, as<Item>(value, name));
    }
    if (list->size() != rows)
        raise_error(TOKPICK_BAD_ARGUMENT,
                    py::str("{} needs an item for each of the {} rows, and has {}")
                        .format(name, rows, list->size()));
    return std::move(*list);
}

// Lists of ids as tokpick.h's "sequences".
inline Ids sequences_of(py::handle value, const char *name) {
    Ids joined;
    for (const py::object &sequence : list_of<py::object>(value, name)) {
        for (int32_t id : list_of<int32_t>(sequence, name))
            joined.push_back(id < 0 ? -2 : id); // -1 would pass for the end of a sequence
        joined.push_back(-1);
    }
    return joined;
}

// The index of `value` in `names`, which ends in NULL.
inline int32_t choice_of(py::handle value, const char *name, const char *const *names) {
    auto given = as<std::string>(value, name);
    for (int32_t index = 0; names[index]; index++)
        if (given == names[index])
            return index;
    std::string cause = std::string(name) + " must be ";
    for (size_t i = 0; names[i]; i++)
        cause.append(i == 0 ? "'" : names[i + 1] ? ", '" : " or '").append(names[i]).append("'");
    raise_error(TOKPICK_BAD_ARGUMENT, cause);
}
