// Keyword arguments to tokpick_params.
#include <string_view>
#include <unordered_map>

#include "binding.h"

namespace {

using Setter = void (*)(Params &, py::handle);

#define NUMBER(field)                                                                              \
    {                                                                                              \
#field, [](Params & p,                                                                     \
                   py::handle value) { p.values.field = value.cast<decltype(p.values.field)>(); }  \
    }

#define SEQUENCES(field)                                                                           \
    {                                                                                              \
#field, [](Params &p, py::handle value) { \
         p.field = join_sequences(value.cast<std::vector<Ids>>()); \
         p.values.field = p.field.data(); \
         p.values.field##_length = p.field.size(); \
     }                                                        \
    }

void set_order(Params &p, py::handle value) {
    auto name = value.cast<std::string>();
    if (name != "default" && name != "llama.cpp" && name != "vllm")
        raise_error(TOKPICK_BAD_ARGUMENT, "order must be 'default', 'llama.cpp' or 'vllm'");
    p.values.order = name == "vllm"        ? TOKPICK_ORDER_VLLM
                     : name == "llama.cpp" ? TOKPICK_ORDER_LLAMA_CPP
                                           : TOKPICK_ORDER_DEFAULT;
}

void set_bias(Params &p, py::handle value) {
    if (!py::hasattr(value, "items"))
        throw py::cast_error();
    for (py::handle item : value.attr("items")()) {
        auto [id, bias] = item.cast<std::pair<int32_t, double>>();
        p.bias_ids.push_back(id);
        p.bias_values.push_back(bias);
    }
    p.values.bias_ids = p.bias_ids.data();
    p.values.bias_values = p.bias_values.data();
    p.values.bias_count = p.bias_ids.size();
}

void set_end_tokens(Params &p, py::handle value) {
    p.end_tokens = value.cast<Ids>();
    p.values.end_tokens = p.end_tokens.data();
    p.values.end_token_count = p.end_tokens.size();
}

// clang-format off
const std::unordered_map<std::string_view, Setter> setters = {
    {"order", set_order}, {"bias", set_bias}, {"end_tokens", set_end_tokens},
    NUMBER(seed), NUMBER(temperature), NUMBER(top_k), NUMBER(top_p), NUMBER(min_p),
    NUMBER(min_keep), NUMBER(repetition_penalty), NUMBER(presence_penalty),
    NUMBER(frequency_penalty), NUMBER(penalty_window), NUMBER(dry_multiplier), NUMBER(dry_base),
    NUMBER(dry_allowed_length), NUMBER(dry_window), SEQUENCES(dry_breakers), NUMBER(min_tokens),
    NUMBER(no_repeat_ngram), SEQUENCES(bad_words), NUMBER(top_n_sigma), NUMBER(typical_p),
    NUMBER(epsilon_cutoff), NUMBER(eta_cutoff), NUMBER(xtc_probability), NUMBER(xtc_threshold),
    NUMBER(dynatemp_range), NUMBER(dynatemp_exponent), NUMBER(mirostat_tau), NUMBER(mirostat_eta),
};
// clang-format on

} // namespace

Ids join_sequences(const std::vector<Ids> &sequences) {
    Ids joined;
    for (const Ids &sequence : sequences) {
        for (int32_t id : sequence)
            joined.push_back(id < 0 ? -2 : id); // -1 would pass for the end of a sequence
        joined.push_back(-1);
    }
    return joined;
}

Params::Params(const py::dict &fields) {
    for (auto [key, value] : fields) {
        auto name = key.cast<std::string_view>();
        auto setter = setters.find(name);
        if (setter == setters.end())
            throw py::type_error("unknown parameter '" + std::string(name) + "'");
        try {
            setter->second(*this, value);
        } catch (const py::cast_error &) {
            throw py::type_error(std::string(name) + " has the wrong type, or does not fit: " +
                                 py::repr(value).cast<std::string>().substr(0, 60));
        }
    }
}
