// The module, its errors, and the reading of arguments.
#include "binding.h"

py::object error_of(tokpick_status status, const py::str &cause) {
    return py::module_::import("tokpick").attr("Error")(cause, static_cast<int>(status));
}

void raise_error(tokpick_status status, const std::string &cause) {
    if (status == TOKPICK_OUT_OF_MEMORY)
        throw std::bad_alloc();
    py::object error = error_of(status, cause);
    py::set_error(py::type::handle_of(error), error);
    throw py::error_already_set();
}

void raise_wrong_type(py::handle value, const char *name) {
    py::str message("{} has the wrong type, or does not fit: {!r:.60}");
    py::set_error(PyExc_TypeError, message.format(name, value));
    throw py::error_already_set();
}

std::optional<py::tuple> items_of(py::handle value) {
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

void require_one_for_each_row(size_t count, size_t rows, const char *name) {
    if (count != rows)
        raise_error(TOKPICK_BAD_ARGUMENT,
                    py::str("{} needs an item for each of the {} rows, and has {}")
                        .format(name, rows, count)
                        .cast<std::string>());
}

Ids sequences_of(py::handle value, const char *name) {
    Ids joined;
    for (const py::object &sequence : list_of<py::object>(value, name)) {
        for (int32_t id : list_of<int32_t>(sequence, name))
            joined.push_back(id < 0 ? -2 : id); // -1 would pass for the end of a sequence
        joined.push_back(-1);
    }
    return joined;
}

int32_t choice_of(py::handle value, const char *name, const char *const *names) {
    auto given = as<std::string>(value, name);
    for (int32_t index = 0; names[index]; index++)
        if (given == names[index])
            return index;
    std::string cause = std::string(name) + " must be ";
    for (size_t i = 0; names[i]; i++)
        cause.append(i == 0 ? "'" : names[i + 1] ? ", '" : " or '").append(names[i]).append("'");
    raise_error(TOKPICK_BAD_ARGUMENT, cause);
}

bool asks_for_entropy(py::handle seed) {
    return seed.is_none() ||
           (PyIndex_Check(seed.ptr()) && !items_of(seed) && seed.equal(py::int_(-1)));
}

uint64_t seed_of(py::handle value) {
    uint64_t seed;
    if (asks_for_entropy(value)) {
        py::object bytes =
            call_python(py::module_::import("os").attr("urandom"), py::int_(sizeof seed));
        std::memcpy(&seed, PyBytes_AsString(bytes.ptr()), sizeof seed);
        return seed;
    }
    bool is_negative = PyIndex_Check(value.ptr()) && value < py::int_(0);
    return is_negative ? as<int64_t>(value, "seed") : as<uint64_t>(value, "seed");
}

PYBIND11_MODULE(_native, module, py::mod_gil_not_used()) {
    module.def("version", tokpick_version);
    bind_workspaces(module);
    bind_params(module);
    bind_objects(module);
    bind_steps(module);
    bind_batch(module);
}
