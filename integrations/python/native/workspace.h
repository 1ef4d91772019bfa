// Each thread's workspace, and the choice of instruction set.
#pragma once

#include "arguments.h"

#include <algorithm>
#include <atomic>
#include <memory>

inline std::atomic<tokpick_isa> chosen_isa = TOKPICK_ISA_AUTO;

// The running thread's workspace, grown to fit. It is taken out of the thread's keeping meanwhile,
// so a grammar that calls tokpick gets another. It needs no GIL, and is null if it cannot be had.
class Workspace {
  public:
    explicit Workspace(size_t vocab) : held(std::move(spare())) {
        tokpick_isa isa = chosen_isa;
        if (held.memory && vocab <= held.vocab && isa == held.isa)
            return;
        tokpick_workspace *larger;
        vocab = std::max(vocab, held.vocab);
        status = tokpick_workspace_create(vocab, isa, &larger);
        held.memory.reset(larger);
        held.vocab = larger ? vocab : 1;
        held.isa = isa;
    }
    Workspace(const Workspace &) = delete;
    ~Workspace() { spare() = std::move(held); }
    operator tokpick_workspace *() const { return held.memory.get(); }

    tokpick_status status = TOKPICK_OK;

  private:
    struct Held {
        std::unique_ptr<tokpick_workspace, void (*)(tokpick_workspace *)> memory{
            nullptr, tokpick_workspace_destroy};
        size_t vocab = 1;
        tokpick_isa isa = TOKPICK_ISA_AUTO;
    };
    static Held &spare() {
        thread_local Held kept;
        return kept;
    }
    Held held;
};
