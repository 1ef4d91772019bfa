#include "batch_settings.h"

#include <algorithm>

namespace {

bool is_number(const tokpick_param_info &info) {
    return info.type == TOKPICK_PARAM_DOUBLE || info.type == TOKPICK_PARAM_INT64 ||
           info.type == TOKPICK_PARAM_UINT64;
}

} // namespace

void BatchSettings::skip(size_t r) {
    given.resize(count, TOKPICK_DRAW);
    given[r] = TOKPICK_SKIP;
}

template <class Attempt> void BatchSettings::try_row(size_t r, Attempt attempt) {
    if (py::object error = error_from(attempt); !error.is_none()) {
        errors[py::int_(r)] = error;
        skip(r);
    }
}

// A number may come as an array, and a single seed gives each row a stream.
void BatchSettings::read_shared(const py::dict &shared) {
    tokpick_params common = TOKPICK_PARAMS_INIT;
    std::vector<std::pair<const tokpick_param_info *, py::object>> columns;
    for (auto [name, value] : shared) {
        const tokpick_param_info &info = ParamsReader::info_of(name);
        reader.named.add(info, value);
        auto column = py::reinterpret_borrow<py::object>(value);
        bool is_array = py::isinstance<py::array>(value) && py::array(column).ndim() > 0;
        if (is_number(info) && (is_array || items_of(value)))
            columns.emplace_back(&info, column);
        else
            reader.set(common, info, value);
    }
    if (reader.named.implies_temperature())
        common.temperature = 1;
    const ParamsReader::Named named = reader.named;
    uint64_t seed = named.seed ? common.seed : seed_of(py::none());
    params.assign(count, common);
    for (size_t r = 0; r < count; r++)
        params[r].seed = tokpick_stream_seed(seed, r);

    for (const auto &column : columns) {
        const tokpick_param_info &info = *column.first;
        if (ParamsReader::set_column(params, info, column.second))
            continue;
        auto items = per_row<py::object>(column.second, info.name, count);
        for (size_t r = 0; r < count; r++)
            try_row(r, [&] { reader.set(params[r], info, items[r]); });
    }
    reader.named = named;
}

void BatchSettings::borrow(size_t r) {
    if (is_follower(r) && samplers[r - 1]) {
        require(own[r].is(own[r - 1]), "a row must have the sampler of the row it follows");
        samplers[r] = samplers[r - 1];
    } else {
        samplers[r] = loans.emplace_back(own[r].cast<Sampler &>());
    }
}

BatchSettings::BatchSettings(size_t count, py::handle of_rows, const py::dict &shared,
                             py::handle given, py::handle follows, bool has_positions)
    : given(per_row<int32_t>(given, "given", count)),
      follows(per_row<uint8_t>(follows, "follows", count)), count(count),
      own(per_row<py::object>(of_rows, "settings", count)) {
    py::handle sampler_type = py::type::handle_of<Sampler>();
    auto is_sampler = [&](py::handle each) { return py::type::handle_of(each).is(sampler_type); };
    if (std::any_of(own.begin(), own.end(), is_sampler)) {
        require(shared.empty(), "samplers have their own parameters; see Sampler.update");
        samplers.resize(count);
    } else {
        read_shared(shared);
    }
    const ParamsReader::Named named = reader.named;
    for (size_t r = 0; r < count; r++) {
        reader.named = named;
        if (!own.empty() && own[r].is_none()) {
            skip(r);
        } else if (!samplers.empty()) {
            require(is_sampler(own[r]), "give every row parameters, or every row a sampler");
            borrow(r);
        } else if (!own.empty()) {
            try_row(r, [&] { params[r] = reader.read(own[r], params[r]); });
        }
        bool draws = this->given.empty() || this->given[r] == TOKPICK_DRAW;
        if (samplers.empty() && draws && !has_positions)
            try_row(r, [&] { check_without_position(params[r], reader.named.seed); });
    }
}
