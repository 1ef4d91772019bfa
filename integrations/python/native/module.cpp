// Errors, workspaces and rows.
#include <algorithm>

#include "binding.h"

namespace {

tokpick_isa chosen_isa = TOKPICK_ISA_AUTO;

struct Workspace : Owner<tokpick_workspace, tokpick_workspace_destroy> {
    size_t vocab = 0;
    tokpick_isa isa = TOKPICK_ISA_AUTO;
};

void use_isa(const std::string &name) {
    tokpick_isa isa;
    check(tokpick_isa_from_name(name.c_str(), &isa));
    if (!tokpick_isa_supported(isa))
        raise_error(TOKPICK_UNSUPPORTED_ISA, tokpick_status_message(TOKPICK_UNSUPPORTED_ISA));
    chosen_isa = isa;
}

std::vector<std::string> supported_isas() {
    std::vector<std::string> names;
    for (int isa = TOKPICK_ISA_SCALAR; isa <= TOKPICK_ISA_NEON; isa++)
        if (tokpick_isa_supported(static_cast<tokpick_isa>(isa)))
            names.emplace_back(tokpick_isa_name(static_cast<tokpick_isa>(isa)));
    return names;
}

py::array_t<uint32_t> mask_allow(const Ids &ids, size_t vocab) {
    tokpick_params defaults = TOKPICK_PARAMS_INIT;
    check(tokpick_params_check(&defaults, vocab));
    py::array_t<uint32_t> mask(static_cast<py::ssize_t>((vocab + 31) / 32));
    check(tokpick_mask_allow(ids.data(), ids.size(), mask.mutable_data(), mask.size()));
    return mask;
}

} // namespace

void raise_error(tokpick_status status, const char *cause) {
    if (status == TOKPICK_OUT_OF_MEMORY)
        throw std::bad_alloc();
    py::object type = py::module_::import("tokpick").attr("Error");
    PyErr_SetObject(type.ptr(), type(cause, static_cast<int>(status)).ptr());
    throw py::error_already_set();
}

tokpick_workspace *workspace_for(size_t vocab) {
    thread_local Workspace own;
    if (vocab > own.vocab || own.isa != chosen_isa || !own.object) {
        tokpick_workspace *larger;
        size_t size = std::max({vocab, own.vocab, size_t{1}});
        check(tokpick_workspace_create(size, chosen_isa, &larger));
        tokpick_workspace_destroy(own.object);
        own.object = larger;
        own.vocab = size;
        own.isa = chosen_isa;
    }
    return own.object;
}

Rows::Rows(const py::array &logits, const Mask &mask) : is_matrix(logits.ndim() == 2) {
    tokpick_dtype dtype = logits.itemsize() == 4         ? TOKPICK_F32
                          : logits.dtype().kind() == 'f' ? TOKPICK_F16
                                                         : TOKPICK_BF16;
    first = tokpick_row_of(dtype, logits.data(), logits.shape(logits.ndim() - 1));
    count = is_matrix ? logits.shape(0) : 1;
    logits_stride = count > 1 ? logits.strides(0) : 0;
    if (mask) {
        first.mask = static_cast<const uint32_t *>(mask->data());
        first.mask_words = mask->shape(mask->ndim() - 1);
        if (mask->ndim() == 2 && static_cast<size_t>(mask->shape(0)) != count)
            raise_error(TOKPICK_BAD_ARGUMENT, "give one mask, or one for each row");
        mask_stride = mask->ndim() == 2 && count > 1 ? mask->strides(0) : 0;
    }
    ws = workspace_for(first.length);
}

const tokpick_row *Rows::only() const {
    if (count != 1)
        raise_error(TOKPICK_BAD_ARGUMENT, "this call takes one row of logits");
    return &first;
}

std::vector<tokpick_row> Rows::all() const {
    std::vector<tokpick_row> rows(count, first);
    for (size_t r = 0; r < count; r++) {
        rows[r].logits = static_cast<const char *>(first.logits) + r * logits_stride;
        rows[r].mask += r * mask_stride / sizeof(uint32_t);
    }
    return rows;
}

PYBIND11_MODULE(_native, module) {
    module.def("version", tokpick_version);
    module.def("isa", [] { return tokpick_isa_name(tokpick_workspace_isa(workspace_for(1))); });
    module.def("use_isa", use_isa);
    module.def("supported_isas", supported_isas);
    module.def("mask_allow", mask_allow);
    module.def("check_params", [](const py::dict &fields, size_t vocab) {
        Params params(fields);
        check(tokpick_params_check(&params.values, vocab));
    });
    bind_decoding(module);
    bind_steps(module);
}
