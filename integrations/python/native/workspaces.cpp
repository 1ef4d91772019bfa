// Each thread's workspace, and the choice of instruction set.
#include "binding.h"

#include <algorithm>

namespace {

std::atomic<tokpick_isa> chosen_isa = TOKPICK_ISA_AUTO;

void use_isa(py::handle name) {
    tokpick_isa isa;
    check(tokpick_isa_from_name(as<std::string>(name, "name").c_str(), &isa));
    if (!tokpick_isa_supported(isa))
        raise_error(TOKPICK_UNSUPPORTED_ISA, tokpick_status_message(TOKPICK_UNSUPPORTED_ISA));
    chosen_isa = isa;
}

py::list supported_isas() {
    py::list names;
    for (auto isa = TOKPICK_ISA_SCALAR; tokpick_isa_name(isa);
         isa = static_cast<tokpick_isa>(isa + 1))
        if (tokpick_isa_supported(isa))
            names.append(tokpick_isa_name(isa));
    return names;
}

} // namespace

Workspace::Held &Workspace::spare() {
    thread_local Held kept;
    return kept;
}

Workspace::Workspace(size_t vocab) : held(std::move(spare())) {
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

Workspace::~Workspace() { spare() = std::move(held); }

void bind_workspaces(py::module_ &module) {
    module.def("isa", [] { return tokpick_isa_name(tokpick_workspace_isa(Workspace(1))); });
    module.def("use_isa", use_isa);
    module.def("supported_isas", supported_isas);
}
