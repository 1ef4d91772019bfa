// What the parts of tokpick._native share. The Python layer has already given arrays their types.
//
// The module runs without the GIL where Python has none. So whatever two threads can reach is
// atomic or behind a Loan, and a caller's lists and dicts are read only through their iterators.
#ifndef TOKPICK_PYTHON_BINDING_H
#define TOKPICK_PYTHON_BINDING_H

// These bring Python.h, which must come before any system header.
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <atomic>
#include <memory>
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

template <class Item> std::vector<Item> list_of(py::handle value, const char *name) {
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
    std::optional<py::tuple> items = items_of(value);
    if (!items)
        return std::vector<Item>(rows, as<Item>(value, name));
    require_one_for_each_row(items->size(), rows, name);
    return list_of<Item>(*items, name);
}

// Lists of ids as tokpick.h's "sequences".
Ids sequences_of(py::handle value, const char *name);

// The index of `value` in `names`, which ends in NULL.
int32_t choice_of(py::handle value, const char *name, const char *const *names);

// None gives fresh entropy.
uint64_t seed_of(py::handle value);

// Fills tokpick_params from keywords, and keeps the arrays that they then point to.
class ParamsReader {
  public:
    static const tokpick_param_info &info_of(py::handle name);
    void set(tokpick_params &params, const tokpick_param_info &info, py::handle value);
    tokpick_params read(py::handle fields, tokpick_params params = TOKPICK_PARAMS_INIT);

  private:
    void set_ids(char *field, Ids list);
    void set_bias(tokpick_params &params, py::handle value);

    std::vector<Ids> id_lists;
    std::vector<std::vector<double>> bias_lists;
};

// ---- Objects

// A library object. A call borrows it, and is refused while another has it.
template <class Object, void (*destroy)(Object *)> class Owner {
  public:
    using Type = Object;

    // `create` writes the object through its argument, and returns a status.
    template <class Create> static std::unique_ptr<Owner> from(Create create) {
        auto owner = std::make_unique<Owner>();
        check(create(&owner->object));
        return owner;
    }
    ~Owner() { destroy(object); }

    // Loans of a const object may overlap.
    template <class Lent> class Borrowed {
      public:
        explicit Borrowed(Owner &from) : owner(from) {
            int seen = owner.readers;
            do {
                if (std::is_const_v<Lent> ? seen < 0 : seen != 0)
                    throw std::runtime_error(
                        "another thread, or another row, is using this object");
            } while (!owner.readers.compare_exchange_weak(seen, seen + change));
        }
        Borrowed(const Borrowed &) = delete;
        ~Borrowed() { owner.readers -= change; }
        operator Lent *() const { return owner.object; }

      private:
        static constexpr int change = std::is_const_v<Lent> ? 1 : -1;
        Owner &owner;
    };
    using Loan = Borrowed<Object>;
    using View = Borrowed<const Object>;

  private:
    Object *object = nullptr;
    std::atomic<int> readers = 0; // -1 while a call may change it
};

using Sampler = Owner<tokpick_sampler, tokpick_sampler_destroy>;

// The running thread's workspace, grown to fit. It is taken out of the thread's keeping meanwhile,
// so a grammar that calls tokpick gets another. It needs no GIL, and is null if it cannot be had.
class Workspace {
  public:
    explicit Workspace(size_t vocab);
    Workspace(const Workspace &) = delete;
    ~Workspace();
    operator tokpick_workspace *() const { return held.memory.get(); }

    tokpick_status status = TOKPICK_OK;

  private:
    struct Held {
        std::unique_ptr<tokpick_workspace, void (*)(tokpick_workspace *)> memory{
            nullptr, tokpick_workspace_destroy};
        size_t vocab = 1;
        tokpick_isa isa = TOKPICK_ISA_AUTO;
    };
    static Held &spare();
    Held held;
};

void bind_workspaces(py::module_ &module);
void bind_params(py::module_ &module);
void bind_steps(py::module_ &module);
void bind_batch(py::module_ &module);
void bind_objects(py::module_ &module);

#endif
