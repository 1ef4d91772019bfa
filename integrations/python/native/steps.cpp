// The kernels, and the calls of one step. Those take a dict of parameters or a sampler.
#include "params.h"
#include "rows.h"

#include <algorithm>
#include <cmath>

namespace {

using Floats = py::array_t<float>;
using Doubles = py::array_t<double>;
using Tokens = py::array_t<int32_t>;

// Settings from a dict or a sampler, with what they point to.
struct HeldSettings : Settings {
    explicit HeldSettings(py::handle given, bool has_position = true) {
        if (!py::isinstance<py::dict>(given)) {
            sampler = loan.emplace(given.cast<Sampler &>());
            return;
        }
        values.update(given);
        values.resolve(has_position);
        if (!values.has_seed && values.may_use_noise())
            values.seed = seed_of(py::none());
        params = &values;
    }

    // Each row of a matrix gets a stream.
    tokpick_params of_row(const Rows &rows, size_t r) const {
        tokpick_params own = *params;
        if (rows.is_matrix)
            own.seed = tokpick_stream_seed(own.seed, r);
        return own;
    }

    // The library has each call of a step twice: for parameters, and for a sampler.
    template <auto with_params, auto with_sampler, class... Outputs>
    void run_on_only_row(Rows &rows, Outputs... outputs) const {
        rows.require_one();
        rows.each(*this, [&](const tokpick_row *row, size_t) {
            return sampler ? with_sampler(sampler, rows.ws, row, outputs...)
                           : with_params(rows.ws, row, params, outputs...);
        });
    }

    Params values;
    std::optional<Sampler::Loan> loan;
};

template <class Item> py::array_t<Item> cut_to(py::array_t<Item> array, size_t count) {
    array.resize({count}, false);
    return array;
}

py::array_t<uint32_t> mask_allow(py::handle allowed, py::handle vocab) {
    Ids ids = list_of<int32_t>(allowed, "ids");
    auto length = as<size_t>(vocab, "vocab");
    tokpick_params defaults = TOKPICK_PARAMS_INIT;
    check(tokpick_params_check(&defaults, length));
    py::array_t<uint32_t> mask((length + 31) / 32);
    check(tokpick_mask_allow(ids.data(), ids.size(), mask.mutable_data(), mask.size()));
    return mask;
}

void check_mask(const py::array &words, size_t vocab) {
    for (py::ssize_t r = 0; r < words.shape(0); r++)
        check(tokpick_mask_check(static_cast<const uint32_t *>(words.data(r)), words.shape(1),
                                 vocab));
}

Floats shaped_as(const py::array &logits) {
    return Floats(std::vector<py::ssize_t>(logits.shape(), logits.shape() + logits.ndim()));
}

Floats softmax(const py::tuple &input, py::handle temperature, bool as_logs, bool precise) {
    auto *call = as_logs ? (precise ? tokpick_log_softmax_precise : tokpick_log_softmax)
                         : (precise ? tokpick_softmax_precise : tokpick_softmax);
    auto scale = as<double>(temperature, "temperature");
    Rows rows(input);
    Floats probs = shaped_as(rows.logits);
    float *out = probs.mutable_data();
    rows.each({}, [&](const tokpick_row *row, size_t r) {
        return call(rows.ws, row, scale, out + r * rows.length);
    });
    return probs;
}

Doubles logsumexp(const py::tuple &input) {
    Rows rows(input);
    Doubles results(rows.count());
    double *out = results.mutable_data();
    rows.each({}, [&](const tokpick_row *row, size_t r) {
        tokpick_status status = tokpick_logsumexp(rows.ws, row, &out[r]);
        out[r] += row->shift;
        return status;
    });
    return results;
}

// A matrix of ids and one of logits, padded with -1 and -inf.
py::tuple top_k(const py::tuple &input, py::handle k) {
    Rows rows(input);
    size_t wanted = as<size_t>(k, "k"), width = std::min(wanted, rows.length);
    Tokens ids({rows.count(), width});
    Doubles logits({rows.count(), width});
    std::vector<float> best(width);
    int32_t *ids_out = ids.mutable_data();
    double *logits_out = logits.mutable_data();
    rows.each({}, [&](const tokpick_row *row, size_t r) {
        size_t count = 0;
        tokpick_status status =
            tokpick_top_k(rows.ws, row, wanted, ids_out + r * width, best.data(), &count);
        std::fill(ids_out + r * width + count, ids_out + (r + 1) * width, -1);
        for (size_t i = 0; i < width; i++)
            logits_out[r * width + i] = i < count ? best[i] + row->shift : -HUGE_VAL;
        return status;
    });
    return py::make_tuple(ids, logits);
}

Tokens kept_ids(const py::tuple &input, py::handle temperature, py::handle share, bool by_min_p) {
    auto scale = as<double>(temperature, "temperature");
    auto p = as<double>(share, by_min_p ? "min_p" : "top_p");
    Rows rows(input);
    rows.require_one();
    size_t count = rows.length;
    Tokens ids(count);
    int32_t *out = ids.mutable_data();
    rows.each({}, [&](const tokpick_row *row, size_t) {
        return (by_min_p ? tokpick_min_p : tokpick_top_p)(rows.ws, row, scale, p, out, &count);
    });
    return cut_to(ids, count);
}

// `row_seeds` is None, or replaces the parameters' seed.
py::object sample(const py::tuple &input, py::handle given, py::handle position,
                  py::handle row_seeds) {
    HeldSettings settings(given, !position.is_none());
    Rows rows(input);
    if (settings.sampler)
        rows.require_one();
    auto positions = per_row<uint64_t>(position, "position", rows.count());
    positions.resize(rows.count());
    auto seeds = per_row<uint64_t>(row_seeds, "seeds", rows.count());
    Ids tokens(rows.count());
    rows.each(settings, [&](const tokpick_row *row, size_t r) {
        if (settings.sampler)
            return tokpick_sampler_sample(settings.sampler, rows.ws, row, &tokens[r]);
        tokpick_params params = settings.of_row(rows, r);
        if (!seeds.empty())
            params.seed = seeds[r];
        return tokpick_sample(rows.ws, row, &params, positions[r], &tokens[r]);
    });
    if (settings.sampler || !rows.is_matrix)
        return py::int_(tokens[0]);
    return Tokens(tokens.size(), tokens.data());
}

Floats filter(const py::tuple &input, py::handle given) {
    HeldSettings settings(given);
    Rows rows(input);
    if (settings.sampler)
        rows.require_one();
    Floats probs = shaped_as(rows.logits);
    float *out = probs.mutable_data();
    rows.each(settings, [&](const tokpick_row *row, size_t r) {
        if (settings.sampler)
            return tokpick_sampler_filter(settings.sampler, rows.ws, row, out);
        tokpick_params params = settings.of_row(rows, r);
        return tokpick_filter(rows.ws, row, &params, out + r * rows.length);
    });
    return probs;
}

py::tuple shortlist(const py::tuple &input, py::handle given, py::handle n) {
    HeldSettings settings(given);
    Rows rows(input);
    size_t capacity = as<size_t>(n, "n"), count = std::min(capacity, rows.length);
    Tokens ids(count);
    Floats probs(count);
    std::vector<float> processed(count);
    settings.run_on_only_row<tokpick_shortlist, tokpick_sampler_shortlist>(
        rows, capacity, ids.mutable_data(), processed.data(), probs.mutable_data(), &count);
    Doubles logits(count);
    std::transform(processed.data(), processed.data() + count, logits.mutable_data(),
                   [&](float logit) { return logit + rows.rows[0].shift; });
    return py::make_tuple(cut_to(ids, count), logits, cut_to(probs, count));
}

py::tuple logprobs(const py::tuple &input, py::handle given, py::handle token, py::handle top_n) {
    HeldSettings settings(given);
    Rows rows(input);
    auto id = as<int32_t>(token, "token");
    size_t wanted = as<size_t>(top_n, "top_n"), count = std::min(wanted, rows.length);
    Tokens ids(count);
    Floats best(count);
    float own = 0;
    settings.run_on_only_row<tokpick_logprobs, tokpick_sampler_logprobs>(
        rows, id, &own, wanted, ids.mutable_data(), best.mutable_data(), &count);
    return py::make_tuple(own, cut_to(ids, count), cut_to(best, count));
}

Ids verify(const py::tuple &input, py::handle sampler, py::handle drafted, py::handle acceptance,
           py::handle probs) {
    Ids guesses = list_of<int32_t>(drafted, "draft");
    tokpick_draft draft = draft_of(guesses, acceptance, probs);
    HeldSettings settings(sampler);
    Rows rows(input);
    require(rows.count() == draft.count + 1, "give one more row of logits than drafted tokens");
    Ids tokens(rows.count());
    size_t count = 0;
    rows.run(settings, guesses.data(), [&] {
        return tokpick_sampler_verify(settings.sampler, rows.ws, rows.rows.data(),
                                      sizeof(tokpick_row), &draft, tokens.data(), &count);
    });
    tokens.resize(count);
    return tokens;
}

} // namespace

void bind_steps(py::module_ &module) {
    module.def("mask_allow", mask_allow);
    module.def("check_mask", check_mask);
    module.def("softmax", softmax);
    module.def("logsumexp", logsumexp);
    module.def("top_k", top_k);
    module.def("kept_ids", kept_ids);
    module.def("sample", sample);
    module.def("filter", filter);
    module.def("shortlist", shortlist);
    module.def("logprobs", logprobs);
    module.def("verify", verify);
}
