// Keyword arguments to tokpick_params, by the library's table of parameters.
#pragma once

#include "gil.h"

#include <string_view>
#include <unordered_map>

// None and -1 ask for fresh entropy. Other negative seeds count back from 2^64.
inline bool asks_for_entropy(py::handle seed) {
    return seed.is_none() ||
           (PyIndex_Check(seed.ptr()) && !items_of(seed) && seed.equal(py::int_(-1)));
}

inline uint64_t seed_of(py::handle value) {
    uint64_t seed;
    if (asks_for_entropy(value)) {
        py::object bytes =
            call_python(py::module_::import("os").attr("urandom"), py::int_(sizeof seed));
        std::memcpy(&seed, PyBytes_AsString(bytes.ptr()), sizeof seed);
        return seed;
    }
    bool is_negative = PyIndex_Check(value.ptr()) && value < py::int_(0);
    return is_negative ? as<int64_t>(value, "seed") : as<uint64_t>(value, "seed");
}

inline const tokpick_param_info &param_named(py::handle name) {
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

inline uint64_t bit_of(const tokpick_param_info &info) {
    size_t index = 0;
    while (tokpick_param_at(index) != &info)
        index++;
    return uint64_t{1} << index;
}

// Owns the arrays of the parameters that it sets. Those of its base must outlive it.
class Params : public tokpick_params {
  public:
    explicit Params(const tokpick_params &base = TOKPICK_PARAMS_INIT) : tokpick_params(base) {}
    explicit Params(py::handle fields) : Params() {
        update(fields);
        resolve(true);
    }
    Params(Params &&) = default;

    // Parameters to lay more keywords over, with these as their base.
    Params derived() const {
        Params copy(static_cast<const tokpick_params &>(*this));
        copy.has_seed = has_seed;
        copy.named = named;
        return copy;
    }

    // Sets each parameter in a dict.
    void update(py::handle fields) {
        if (!py::isinstance<py::dict>(fields))
            raise_wrong_type(fields, "settings");
        auto own = py::reinterpret_steal<py::dict>(PyDict_Copy(fields.ptr()));
        if (!own)
            throw py::error_already_set();
        for (auto [name, value] : own) {
            const tokpick_param_info &info = param_named(name);
            note_given(info, value);
            set(info, value);
        }
    }

    // None names nothing, and neither does a seed that asks for fresh entropy.
    void note_given(const tokpick_param_info &info, py::handle value) {
        bool is_seed = info.offset == offsetof(tokpick_params, seed);
        bool is_named = is_seed ? (has_seed = !asks_for_entropy(value)) : !value.is_none();
        named = is_named ? named | bit_of(info) : named & ~bit_of(info);
    }

    // Call this once every parameter is set.
    void resolve(bool has_position) { check(tokpick_params_resolve(this, named, has_position)); }

    void set(const tokpick_param_info &info, py::handle value) {
        switch (info.type) {
        case TOKPICK_PARAM_DOUBLE:
            return store(info.offset, as<double>(value, info.name));
        case TOKPICK_PARAM_INT64:
            return store(info.offset, as<int64_t>(value, info.name));
        case TOKPICK_PARAM_UINT64:
            return store(info.offset, seed_of(value));
        case TOKPICK_PARAM_ORDER:
            return store(info.offset, choice_of(value, info.name, info.names));
        case TOKPICK_PARAM_IDS: // only None has no address
            return store_ids(info, value.is_none() ? Ids() : list_of<int32_t>(value, info.name));
        case TOKPICK_PARAM_SEQUENCES:
            return store_ids(info, sequences_of(value, info.name));
        case TOKPICK_PARAM_STAGES:
            return store_ids(info, value.is_none() ? Ids() : stages_of(info, value));
        case TOKPICK_PARAM_BIAS:
            return set_bias(value);
        }
    }

    template <class Value> void store(size_t offset, Value value) {
        tokpick_params *fields = this;
        std::memcpy(reinterpret_cast<char *>(fields) + offset, &value, sizeof value);
    }

    // Greedy steps are spared the cost of fresh entropy.
    bool may_use_noise() const {
        return temperature > 0 || dynatemp_range > 0 || xtc_probability > 0 || stages;
    }

    bool has_seed = false;
    uint64_t named = 0; // as tokpick_params_resolve takes it

  private:
    void store_ids(const tokpick_param_info &info, Ids list) {
        store(info.offset + sizeof(int32_t *), list.size());
        store(info.offset, id_lists.emplace_back(std::move(list)).data());
    }

    static Ids stages_of(const tokpick_param_info &info, py::handle names) {
        Ids numbers;
        numbers.reserve(1); // an empty list runs no filter, and only NULL runs them all
        for (const py::object &name : list_of<py::object>(names, info.name))
            numbers.push_back(choice_of(name, info.name, info.names));
        return numbers;
    }

    void set_bias(py::handle mapping) {
        if (!py::hasattr(mapping, "items"))
            raise_wrong_type(mapping, "bias");
        Ids &ids = id_lists.emplace_back();
        for (py::handle item : mapping.attr("items")()) {
            auto [id, bias] = as<std::pair<int32_t, double>>(item, "bias");
            ids.push_back(id);
            biases.push_back(bias);
        }
        bias_count = ids.size();
        bias_ids = ids.data();
        bias_values = biases.data();
    }

    std::vector<Ids> id_lists;
    std::vector<double> biases;
};
