// The library's objects, as Python holds them.
#pragma once

#include "arguments.h"

#include <atomic>
#include <memory>

// A library object. A call borrows it, and is refused while another has it.
template <class Object, void (*destroy)(Object *)> class Owner {
  public:
    // `create` writes the object through its argument, and returns a status.
    template <class Self = Owner, class Create> static std::unique_ptr<Self> from(Create create) {
        auto owner = std::make_unique<Self>();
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

struct Head : Owner<tokpick_head, tokpick_head_destroy> {
    tokpick_row row = tokpick_row_f32(nullptr, 0); // once it has a hidden state
};
