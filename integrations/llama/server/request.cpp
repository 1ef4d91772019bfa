/* A request's sampling fields, as tokpick's parameters. */
#include "slot.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <stdexcept>
#include <vector>

#include "common.h"
#include "tokpick_llama.h"

namespace tokpick_hooks {
namespace {

double clamp_to_unit(float value) { return std::clamp(value, 0.0F, 1.0F); }

/* Follows the request's samplers in their order. One that is off is skipped wherever it stands, and
 * a value out of range becomes the one in range that llama.cpp treats alike. */
class translation {
  public:
    translation(const llama_vocab *vocab, const common_params_sampling &request)
        : vocab(vocab), request(request) {
        params.order = TOKPICK_ORDER_LLAMA_CPP;
        params.seed = request.seed;
        params.min_keep = request.min_keep;
        params.temperature = 1;
        add_biases();
        if (request.mirostat != 0)
            add_mirostat();
        else
            add_samplers();
    }

    llama_sampler *create() {
        if (stages.empty())
            add_stage(TOKPICK_STAGE_TEMPERATURE);
        params.stages = stages.data();
        params.stage_count = stages.size();
        params.bias_ids = bias_ids.data();
        params.bias_values = bias_values.data();
        params.bias_count = bias_ids.size();
        params.dry_breakers = breakers.data();
        params.dry_breakers_length = breakers.size();
        params.endless = 1;

        const int64_t shortest = 256, longest = TOKPICK_MAX_HISTORY / 2 - 1;
        params.penalty_window = std::min(params.penalty_window, longest);
        params.dry_window = std::min(params.dry_window, longest);
        const int64_t history = std::max({shortest, params.penalty_window, params.dry_window});
        llama_sampler *sampler;
        if (tokpick_llama_create(&params, vocab, static_cast<size_t>(history), &sampler))
            throw std::domain_error(tokpick_last_error());
        return sampler;
    }

  private:
    void add_bias(llama_token token, float bias) {
        if (token < 0 || token >= llama_vocab_n_tokens(vocab))
            return;
        bias_ids.push_back(token);
        bias_values.push_back(bias);
    }

    void add_biases() {
        for (const llama_logit_bias &bias : request.logit_bias)
            add_bias(bias.token, bias.bias);
#ifndef TOKPICK_NO_SUPPRESSED_TOKENS
        int32_t count = 0;
        const llama_token *suppressed = llama_vocab_get_suppress_tokens(vocab, &count);
        for (int32_t i = 0; i < count; i++)
            add_bias(suppressed[i], -INFINITY);
#endif
    }

    /* llama.cpp runs Mirostat after a plain temperature, and ignores the list of samplers. */
    void add_mirostat() {
        if (request.mirostat != 2)
            throw std::domain_error("Mirostat 1 is not implemented");
        if (request.mirostat_tau <= 0)
            throw std::domain_error("mirostat_tau is not above 0");
        add_filter(TOKPICK_STAGE_TEMPERATURE, params.temperature, std::max(request.temp, 0.0F));
        add_filter(TOKPICK_STAGE_MIROSTAT, params.mirostat_tau, request.mirostat_tau);
        params.mirostat_eta = request.mirostat_eta;
    }

    void add_samplers() {
        for (const common_sampler_type type : request.samplers)
            add_sampler(type);
        /* Wherever it is listed, adaptive-p comes last. A target of 0 is on. */
        const auto &list = request.samplers;
        if (request.adaptive_target >= 0 &&
            std::count(list.begin(), list.end(), COMMON_SAMPLER_TYPE_ADAPTIVE_P) > 0) {
            const double least = std::numeric_limits<float>::min();
            add_filter(TOKPICK_STAGE_ADAPTIVE_P, params.adaptive_target,
                       std::max(clamp_to_unit(request.adaptive_target), least));
            params.adaptive_decay = std::clamp<double>(request.adaptive_decay, 0, 0.99);
        }
    }

    void add_sampler(common_sampler_type type) {
        switch (type) {
        case COMMON_SAMPLER_TYPE_PENALTIES:
            return add_penalties();
        case COMMON_SAMPLER_TYPE_DRY:
            return add_dry();
        case COMMON_SAMPLER_TYPE_TOP_N_SIGMA:
            return add_filter(TOKPICK_STAGE_TOP_N_SIGMA, params.top_n_sigma,
                              std::max(request.top_n_sigma, 0.0F));
        case COMMON_SAMPLER_TYPE_TOP_K:
            return add_filter(TOKPICK_STAGE_TOP_K, params.top_k, std::max(request.top_k, 0));
        case COMMON_SAMPLER_TYPE_TYPICAL_P:
            return add_filter(TOKPICK_STAGE_TYPICAL, params.typical_p,
                              clamp_to_unit(request.typ_p));
        case COMMON_SAMPLER_TYPE_TOP_P:
            return add_filter(TOKPICK_STAGE_TOP_P, params.top_p, clamp_to_unit(request.top_p));
        case COMMON_SAMPLER_TYPE_MIN_P:
            return add_filter(TOKPICK_STAGE_MIN_P, params.min_p, clamp_to_unit(request.min_p));
        case COMMON_SAMPLER_TYPE_XTC:
            params.xtc_threshold = clamp_to_unit(request.xtc_threshold);
            return add_filter(TOKPICK_STAGE_XTC, params.xtc_probability,
                              clamp_to_unit(request.xtc_probability));
        case COMMON_SAMPLER_TYPE_TEMPERATURE:
            return add_temperature();
        case COMMON_SAMPLER_TYPE_ADAPTIVE_P:
            return;
        default:
            throw std::domain_error("a listed sampler, such as infill, is not implemented");
        }
    }

    void add_stage(tokpick_stage stage) {
        if (has_stage(stage))
            throw std::domain_error("a filter is listed twice");
        stages.push_back(stage);
    }

    bool has_stage(tokpick_stage stage) const {
        return std::count(stages.begin(), stages.end(), stage) > 0;
    }

    /* Until its stage is added, a field holds the value that means off. */
    template <typename Field, typename Value>
    void add_filter(tokpick_stage stage, Field &field, Value value) {
        if (value != field || has_stage(stage))
            add_stage(stage);
        field = value;
    }

    void add_temperature() {
        if (request.dynatemp_range > 0) {
            add_stage(TOKPICK_STAGE_TEMPERATURE);
            params.temperature = request.temp;
            params.dynatemp_range = request.dynatemp_range;
            params.dynatemp_exponent = request.dynatemp_exponent;
        } else {
            add_filter(TOKPICK_STAGE_TEMPERATURE, params.temperature, std::max(request.temp, 0.0F));
        }
    }

    void add_penalties() {
        if (request.penalty_last_n < 0)
            throw std::domain_error("repeat_last_n is negative");
        const bool scales = request.penalty_repeat != 1;
        if (request.penalty_last_n == 0 ||
            (!scales && request.penalty_freq == 0 && request.penalty_present == 0))
            return;
        if (!stages.empty() || params.penalty_window > 0 || (scales && params.dry_window > 0))
            throw std::domain_error("the penalties are not listed first, and once");
        params.repetition_penalty = request.penalty_repeat;
        params.frequency_penalty = request.penalty_freq;
        params.presence_penalty = request.penalty_present;
        params.penalty_window = request.penalty_last_n;
    }

    void add_dry() {
        if (request.dry_multiplier == 0 || request.dry_base < 1 || request.dry_penalty_last_n == 0)
            return;
        if (request.dry_penalty_last_n < 0)
            throw std::domain_error("dry_penalty_last_n is negative");
        if (!stages.empty() || params.dry_window > 0)
            throw std::domain_error("DRY is not listed before the filters, and once");
        params.dry_multiplier = request.dry_multiplier;
        params.dry_base = request.dry_base;
        params.dry_allowed_length = request.dry_allowed_length;
        params.dry_window = request.dry_penalty_last_n;

        std::vector<const char *> strings;
        strings.reserve(request.dry_sequence_breakers.size());
        for (const std::string &breaker : request.dry_sequence_breakers)
            strings.push_back(breaker.c_str());
        int32_t *sequences;
        size_t length;
        if (tokpick_llama_dry_breakers(vocab, strings.data(), strings.size(), &sequences, &length))
            throw std::bad_alloc();
        breakers.assign(sequences, sequences + length);
        std::free(sequences);
    }

    const llama_vocab *vocab;
    const common_params_sampling &request;
    tokpick_params params = TOKPICK_PARAMS_INIT;
    std::vector<int32_t> stages, bias_ids, breakers;
    std::vector<double> bias_values;
};

} // namespace

llama_sampler *sampler_for(const llama_vocab *vocab, const common_params_sampling &request) {
    return translation(vocab, request).create();
}

} // namespace tokpick_hooks
