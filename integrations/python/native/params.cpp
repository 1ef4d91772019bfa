// Keyword arguments to tokpick_params, by the library's table of parameters.
#include "binding.h"

#include <string_view>
#include <unordered_map>

namespace {

template <class Value> void store(char *field, Value value) {
    std::memcpy(field, &value, sizeof value);
}

template <class Number>
bool store_column(std::vector<tokpick_params> &rows, size_t offset, py::handle value) {
    std::optional<std::vector<Number>> numbers = numbers_of<Number>(value);
    if (!numbers || numbers->size() != rows.size())
        return false;
    for (size_t r = 0; r < rows.size(); r++)
        store(reinterpret_cast<char *>(&rows[r]) + offset, (*numbers)[r]);
    return true;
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
    ParamsReader reader;
    tokpick_params params = reader.read(fields);
    check(tokpick_params_check(&params, as<size_t>(vocab, "vocab")));
}

} // namespace

void check_without_position(const tokpick_params &params, bool is_seeded) {
    require(!is_seeded || !uses_noise(params),
            "a seed gives the same noise at every call, unless a position tells the calls apart; "
            "give one, or sample with default_rng(seed)");
    require(params.min_tokens <= 0, "min_tokens needs a position, or a Sampler, to count tokens");
    require(params.mirostat_tau == 0 && params.adaptive_target == 0,
            "mirostat_tau and adaptive_target learn from each token, and so need a Sampler");
}

void ParamsReader::Named::add(const tokpick_param_info &info, py::handle value) {
    if (info.offset == offsetof(tokpick_params, seed))
        seed = !asks_for_entropy(value);
    else if (info.offset == offsetof(tokpick_params, temperature))
        temperature = true;
    else
        filter |= info.stage >= 0 || (info.type == TOKPICK_PARAM_STAGES && !value.is_none());
}

const tokpick_param_info &ParamsReader::info_of(py::handle name) {
    static const auto by_name = [] {
        std::unordered_map<std::string_view, const tokpick_param_info *> table;
        for (size_t i = 0; const tokpick_param_info *info = tokpick_param_at(i); i++)
            table[info->name] = info;
        return table;
    }();
    auto text = as<std::string>(name, "a parameter's name");
    auto found = by_name.find(text);
    if (found == by_name.end())
        throw py::type_error("unknown parameter '" + text + "'");
    return *found->second;
}

void ParamsReader::set_ids(char *field, Ids list) {
    const Ids &kept = id_lists.emplace_back(std::move(list));
    store(field, kept.data());
    store(field + sizeof(int32_t *), kept.size());
}

void ParamsReader::set_bias(tokpick_params &params, py::handle value) {
    if (!py::hasattr(value, "items"))
        raise_wrong_type(value, "bias");
    Ids &ids = id_lists.emplace_back();
    std::vector<double> &values = bias_lists.emplace_back();
    for (py::handle item : value.attr("items")()) {
        auto [id, bias] = as<std::pair<int32_t, double>>(item, "bias");
        ids.push_back(id);
        values.push_back(bias);
    }
    params.bias_ids = ids.data();
    params.bias_values = values.data();
    params.bias_count = ids.size();
}

void ParamsReader::set(tokpick_params &params, const tokpick_param_info &info, py::handle value) {
    char *field = reinterpret_cast<char *>(&params) + info.offset;
    named.add(info, value);
    switch (info.type) {
    case TOKPICK_PARAM_DOUBLE:
        return store(field, as<double>(value, info.name));
    case TOKPICK_PARAM_INT64:
        return store(field, as<int64_t>(value, info.name));
    case TOKPICK_PARAM_UINT64:
        return store(field, seed_of(value));
    case TOKPICK_PARAM_ORDER:
        return store(field, choice_of(value, info.name, info.names));
    case TOKPICK_PARAM_IDS: // only None has no address
        return set_ids(field, value.is_none() ? Ids() : list_of<int32_t>(value, info.name));
    case TOKPICK_PARAM_SEQUENCES:
        return set_ids(field, sequences_of(value, info.name));
    case TOKPICK_PARAM_STAGES: {
        Ids stages;
        if (!value.is_none()) {
            stages.reserve(1); // an empty list runs no filter, and only NULL runs them all
            for (const py::object &stage : list_of<py::object>(value, info.name))
                stages.push_back(choice_of(stage, info.name, info.names));
        }
        return set_ids(field, std::move(stages));
    }
    case TOKPICK_PARAM_BIAS:
        return set_bias(params, value);
    }
}

bool ParamsReader::set_column(std::vector<tokpick_params> &rows, const tokpick_param_info &info,
                              py::handle value) {
    if (info.type == TOKPICK_PARAM_DOUBLE)
        return store_column<double>(rows, info.offset, value);
    if (info.type == TOKPICK_PARAM_INT64)
        return store_column<int64_t>(rows, info.offset, value);
    return store_column<uint64_t>(rows, info.offset, value);
}

tokpick_params ParamsReader::read(py::handle fields, tokpick_params params) {
    if (!py::isinstance<py::dict>(fields))
        raise_wrong_type(fields, "settings");
    auto own = py::reinterpret_steal<py::dict>(PyDict_Copy(fields.ptr()));
    if (!own)
        throw py::error_already_set();
    for (auto [name, value] : own)
        set(params, info_of(name), value);
    if (named.implies_temperature())
        params.temperature = 1;
    return params;
}

void bind_params(py::module_ &module) {
    module.def("param_table", param_table);
    module.def("check_params", check_params);
}
