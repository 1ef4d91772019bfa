// tokpick._native. The Python layer has already given arrays their types.
//
// The module runs without the GIL where Python has none. So whatever two threads can reach is
// atomic or behind a Loan, and a caller's lists and dicts are read only through their iterators.
#include "dlpack.h"
#include "params.h"
#include "workspace.h"

namespace {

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

// The fields of each tokpick_param_info, but for those that only C needs.
py::list param_table() {
    py::list table;
    for (size_t i = 0; const tokpick_param_info *info = tokpick_param_at(i); i++) {
        py::list names;
        for (const char *const *name = info->names; name && *name; name++)
            names.append(*name);
        table.append(py::make_tuple(info->name, static_cast<int>(info->type), info->initial,
                                    info->range, info->help, names));
    }
    return table;
}

void check_params(py::handle fields, py::handle vocab) {
    Params params(fields);
    check(tokpick_params_check(&params, as<size_t>(vocab, "vocab")));
}

bool needs_all_logits(py::handle fields) {
    Params params(fields);
    check(tokpick_params_check(&params, TOKPICK_MAX_VOCAB));
    return tokpick_needs_all_logits(&params, nullptr);
}

} // namespace

void bind_objects(py::module_ &module);
void bind_steps(py::module_ &module);
void bind_batch(py::module_ &module);
void bind_head(py::module_ &module);

PYBIND11_MODULE(_native, module, py::mod_gil_not_used()) {
    module.def("version", tokpick_version);
    module.def("isa", [] { return tokpick_isa_name(tokpick_workspace_isa(Workspace(1))); });
    module.def("use_isa", use_isa);
    module.def("supported_isas", supported_isas);
    module.def("param_table", param_table);
    module.def("bf16_from_dlpack", bf16_from_dlpack);
    module.def("check_params", check_params);
    module.def("needs_all_logits", needs_all_logits);
    bind_objects(module);
    bind_steps(module);
    bind_batch(module);
    bind_head(module);
}
