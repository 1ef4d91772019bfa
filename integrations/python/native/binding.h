// What the parts of tokpick._native share. The Python layer has already given arrays their types.
//
// The module runs without the GIL where Python has none. So whatever two threads can reach is
// atomic or behind a Loan, and a caller's lists and dicts are read only through their iterators.
#ifndef TOKPICK_PYTHON_BINDING_H
#define TOKPICK_PYTHON_BINDING_H

#include "gil.h"

#include <atomic>
#include <memory>

// Fills tokpick_params from keywords, and keeps the arrays that they then point to.
class ParamsReader {
  public:
    // What the keywords so far have named. A seed that asks for fresh noise does not count.
    struct Named {
        void add(const tokpick_param_info &info, py::handle value);
        bool implies_temperature() const { return filter && !temperature; }

        bool seed = false, temperature = false, filter = false;
    } named;

    static const tokpick_param_info &info_of(py::handle name);
    void set(tokpick_params &params, const tokpick_param_info &info, py::handle value);
    // Gives each row its own number, if `value` is an array that numbers_of can read.
    static bool set_column(std::vector<tokpick_params> &rows, const tokpick_param_info &info,
                           py::handle value);
    // A filter with no temperature gets 1.
    tokpick_params read(py::handle fields, tokpick_params params = TOKPICK_PARAMS_INIT);

  private:
    void set_ids(char *field, Ids list);
    void set_bias(tokpick_params &params, py::handle value);

    std::vector<Ids> id_lists;
    std::vector<std::vector<double>> bias_lists;
};

// Whether the seed matters.
inline bool uses_noise(const tokpick_params &params) {
    return params.temperature > 0 || params.dynatemp_range > 0 || params.xtc_probability > 0;
}

// Refuses what would go wrong in a loop over a call that is given no position.
void check_without_position(const tokpick_params &params, bool is_seeded);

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
