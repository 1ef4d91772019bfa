// The kernels, and the calls of one step. Those take a dict of parameters or a sampler.
#include <deque>

#include "binding.h"

namespace {

using Floats = py::array_t<float>;
using Tokens = py::array_t<int32_t>;

struct Settings {
    explicit Settings(const py::object &given) {
        if (py::isinstance<py::dict>(given))
            params.emplace(given);
        else if (!given.is_none())
            loan.emplace(given.cast<Sampler &>());
    }
    const tokpick_params *values() const { return params ? &params->values : nullptr; }

    std::optional<Params> params;
    std::optional<Sampler::Loan> loan;
};

// Runs write(row, index, out) for each row, into an array of the logits' shape.
template <class Write> Floats map_rows(const py::array &logits, const Mask &mask, Write write) {
    Rows rows(logits, mask);
    Floats out(std::vector<py::ssize_t>(logits.shape(), logits.shape() + logits.ndim()));
    float *data = out.mutable_data();
    std::vector<tokpick_row> all = rows.all();
    without_gil([&] {
        tokpick_status status = TOKPICK_OK;
        for (size_t r = 0; r < all.size() && status == TOKPICK_OK; r++)
            status = write(rows.ws, &all[r], r, data + r * rows.first.length);
        return status;
    });
    return out;
}

Floats softmax(const py::array &logits, const Mask &mask, double temperature, bool as_logs,
               bool precise) {
    auto *call = as_logs ? (precise ? tokpick_log_softmax_precise : tokpick_log_softmax)
                         : (precise ? tokpick_softmax_precise : tokpick_softmax);
    return map_rows(logits, mask,
                    [&](tokpick_workspace *ws, const tokpick_row *row, size_t, float *out) {
                        return call(ws, row, temperature, out);
                    });
}

double logsumexp(const py::array &logits, const Mask &mask) {
    Rows rows(logits, mask);
    const tokpick_row *row = rows.only();
    double result;
    without_gil([&] { return tokpick_logsumexp(rows.ws, row, &result); });
    return result;
}

py::tuple top_k(const py::array &logits, const Mask &mask, size_t k) {
    Rows rows(logits, mask);
    const tokpick_row *row = rows.only();
    size_t count = std::min(k, row->length);
    Tokens ids(count);
    Floats best(count);
    without_gil([&] {
        return tokpick_top_k(rows.ws, row, k, ids.mutable_data(), best.mutable_data(), &count);
    });
    return py::make_tuple(cut_to(ids, count), cut_to(best, count));
}

template <decltype(tokpick_top_p) call>
Tokens kept_ids(const py::array &logits, const Mask &mask, double temperature, double share) {
    Rows rows(logits, mask);
    const tokpick_row *row = rows.only();
    size_t count = row->length;
    Tokens ids(count);
    without_gil([&] { return call(rows.ws, row, temperature, share, ids.mutable_data(), &count); });
    return cut_to(ids, count);
}

py::object sample(const py::array &logits, const Mask &mask, const py::object &given,
                  uint64_t position) {
    Settings settings(given);
    Rows rows(logits, mask);
    if (settings.loan || !rows.is_matrix) {
        const tokpick_row *row = rows.only();
        int32_t token;
        without_gil([&] {
            return settings.loan
                       ? tokpick_sampler_sample(settings.loan->object, rows.ws, row, &token)
                       : tokpick_sample(rows.ws, row, settings.values(), position, &token);
        });
        return py::int_(token);
    }
    std::vector<uint64_t> positions(rows.count, position);
    tokpick_batch batch = {sizeof batch,     rows.count, &rows.first,       rows.logits_stride,
                           rows.mask_stride, nullptr,    settings.values(), 0,
                           positions.data()};
    Tokens tokens(rows.count);
    without_gil([&] {
        return tokpick_sample_batch(rows.ws, &batch, 0, rows.count, tokens.mutable_data(), nullptr);
    });
    return std::move(tokens);
}

py::tuple sample_batch(const py::array &logits, const Mask &mask,
                       const std::vector<py::object> &given,
                       const std::optional<std::vector<uint64_t>> &positions) {
    std::deque<Settings> settings(given.begin(), given.end());
    std::vector<tokpick_params> params;
    std::vector<tokpick_sampler *> samplers;
    for (const Settings &each : settings) {
        if (each.loan)
            samplers.push_back(each.loan->object);
        else if (each.params)
            params.push_back(each.params->values);
    }
    Rows rows(logits, mask);
    if (std::max(params.size(), samplers.size()) != rows.count || given.size() != rows.count ||
        (positions && positions->size() != rows.count))
        raise_error(TOKPICK_BAD_ARGUMENT,
                    "give parameters and a position, or a sampler, for each row");
    tokpick_batch batch = {sizeof batch,
                           rows.count,
                           &rows.first,
                           rows.logits_stride,
                           rows.mask_stride,
                           samplers.empty() ? nullptr : samplers.data(),
                           params.empty() ? nullptr : params.data(),
                           sizeof(tokpick_params),
                           positions ? positions->data() : nullptr};
    Tokens tokens(rows.count);
    std::vector<std::pair<const char *, int>> outcomes(rows.count);
    without_gil([&] {
        for (size_t r = 0; r < rows.count; r++) { // one at a time, to learn each failure's cause
            int status =
                tokpick_sample_batch(rows.ws, &batch, r, r + 1, tokens.mutable_data(), nullptr);
            outcomes[r] = {tokpick_last_error(), status};
        }
        return TOKPICK_OK;
    });
    return py::make_tuple(tokens, outcomes);
}

Floats filter(const py::array &logits, const Mask &mask, const py::object &given) {
    Settings settings(given);
    if (settings.loan)
        Rows(logits, mask).only();
    return map_rows(logits, mask,
                    [&](tokpick_workspace *ws, const tokpick_row *row, size_t r, float *out) {
                        if (settings.loan)
                            return tokpick_sampler_filter(settings.loan->object, ws, row, out);
                        tokpick_params params = settings.params.value().values;
                        params.seed += r;
                        return tokpick_filter(ws, row, &params, out);
                    });
}

py::tuple shortlist(const py::array &logits, const Mask &mask, const py::object &given,
                    size_t capacity) {
    Settings settings(given);
    Rows rows(logits, mask);
    const tokpick_row *row = rows.only();
    size_t count = std::min(capacity, row->length);
    Tokens ids(count);
    Floats best(count), probs(count);
    without_gil([&] {
        return settings.loan
                   ? tokpick_sampler_shortlist(settings.loan->object, rows.ws, row, capacity,
                                               ids.mutable_data(), best.mutable_data(),
                                               probs.mutable_data(), &count)
                   : tokpick_shortlist(rows.ws, row, settings.values(), capacity,
                                       ids.mutable_data(), best.mutable_data(),
                                       probs.mutable_data(), &count);
    });
    return py::make_tuple(cut_to(ids, count), cut_to(best, count), cut_to(probs, count));
}

py::tuple logprobs(const py::array &logits, const Mask &mask, const py::object &given,
                   int32_t token, size_t top_n) {
    Settings settings(given);
    Rows rows(logits, mask);
    const tokpick_row *row = rows.only();
    size_t count = std::min(top_n, row->length);
    Tokens ids(count);
    Floats best(count);
    float own;
    without_gil([&] {
        return settings.loan ? tokpick_sampler_logprobs(settings.loan->object, rows.ws, row, token,
                                                        &own, top_n, ids.mutable_data(),
                                                        best.mutable_data(), &count)
                             : tokpick_logprobs(rows.ws, row, settings.values(), token, &own, top_n,
                                                ids.mutable_data(), best.mutable_data(), &count);
    });
    return py::make_tuple(own, cut_to(ids, count), cut_to(best, count));
}

} // namespace

void bind_steps(py::module_ &module) {
    module.def("softmax", softmax);
    module.def("logsumexp", logsumexp);
    module.def("top_k", top_k);
    module.def("top_p", kept_ids<tokpick_top_p>);
    module.def("min_p", kept_ids<tokpick_min_p>);
    module.def("sample", sample);
    module.def("sample_batch", sample_batch);
    module.def("filter", filter);
    module.def("shortlist", shortlist);
    module.def("logprobs", logprobs);
}
