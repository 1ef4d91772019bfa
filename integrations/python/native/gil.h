// Giving up the GIL, and calling Python, on a thread that may outlive the interpreter.
#pragma once

#include "arguments.h"

#include <chrono>
#include <thread>

// While it exits, Python before 3.14 ends a daemon thread that asks for the GIL. That unwinds the
// stack, which would abort the process or free Python objects. So the thread sleeps for good
// instead, as it does in later versions. `call` must be a plain call of Python's C API.
template <class Call> void parked_at_exit(Call call) {
    struct Parking {
        ~Parking() {
            while (!has_returned)
                std::this_thread::sleep_for(std::chrono::hours(1));
        }
        bool has_returned = false;
    } parking;
    call();
    parking.has_returned = true;
}

inline py::object call_python(py::handle callable, py::handle argument) {
    PyObject *result;
    parked_at_exit([&] { result = PyObject_CallOneArg(callable.ptr(), argument.ptr()); });
    if (!result)
        throw py::error_already_set();
    return py::reinterpret_steal<py::object>(result);
}

class WithoutGil {
  public:
    WithoutGil() = default;
    WithoutGil(const WithoutGil &) = delete;
    ~WithoutGil() noexcept(false) {
        parked_at_exit([&] { PyEval_RestoreThread(state); });
    }

  private:
    PyThreadState *state = PyEval_SaveThread();
};

class WithGil {
  public:
    WithGil() {
        parked_at_exit([&] { state = PyGILState_Ensure(); });
    }
    WithGil(const WithGil &) = delete;
    ~WithGil() { PyGILState_Release(state); }

  private:
    PyGILState_STATE state = PyGILState_UNLOCKED;
};

// A Python function of token ids, which the library calls.
struct Callback {
    // Runs work() with the GIL, unless it has failed before. A failure must not unwind through C.
    template <class Work> void attempt(Work work) {
        if (failure)
            return;
        WithGil held;
        try {
            work();
        } catch (const std::exception &) {
            failure = std::current_exception();
        }
    }

    py::object call(const Ids &ids) const {
        return call_python(function,
                           py::array_t<int32_t>(py::ssize_t_cast(ids.size()), ids.data()));
    }

    void raise_failure() const {
        if (failure)
            std::rethrow_exception(failure);
    }

    py::object function;
    std::exception_ptr failure;
};
