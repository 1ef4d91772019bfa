// The objects that live across steps.
#include "binding.h"

namespace {

using Stopper = Owner<tokpick_stopper, tokpick_stopper_destroy>;

struct Choice : Owner<tokpick_choice, tokpick_choice_destroy> {
    size_t vocab = 0;
};

struct Beams : Owner<tokpick_beams, tokpick_beams_destroy> {
    size_t width = 0, max_tokens = 0;
};

Ids verify(
    Sampler &self, const py::array &logits, const Mask &mask, const Ids &drafted, bool by_ratio,
    const std::optional<py::array_t<float, py::array::c_style | py::array::forcecast>> &probs) {
    Sampler::Loan loan(self);
    Rows rows(logits, mask);
    if (rows.count != drafted.size() + 1)
        raise_error(TOKPICK_BAD_ARGUMENT, "give one more row of logits than drafted tokens");
    if (probs && (probs->ndim() != 2 || static_cast<size_t>(probs->shape(0)) != drafted.size() ||
                  static_cast<size_t>(probs->shape(1)) != rows.first.length))
        raise_error(TOKPICK_BAD_ARGUMENT, "draft_probs needs a whole row for each drafted token");
    tokpick_draft draft = {sizeof draft,
                           by_ratio ? TOKPICK_ACCEPT_RATIO : TOKPICK_ACCEPT_MATCH,
                           drafted.data(),
                           drafted.size(),
                           probs ? probs->data() : nullptr,
                           rows.first.length * sizeof(float)};
    std::vector<tokpick_row> all = rows.all();
    Ids tokens(rows.count);
    size_t count;
    without_gil([&] {
        return tokpick_sampler_verify(loan.object, rows.ws, all.data(), sizeof all[0], &draft,
                                      tokens.data(), &count);
    });
    tokens.resize(count);
    return tokens;
}

void bind_sampler(py::module_ &module) {
    py::class_<Sampler>(module, "Sampler")
        .def(py::init([](const py::dict &fields, size_t vocab, size_t max_history) {
            Params params(fields);
            auto self = std::make_unique<Sampler>();
            check(tokpick_sampler_create(&params.values, vocab, max_history, &self->object));
            return self;
        }))
        .def("clone",
             [](Sampler &self) {
                 auto clone = std::make_unique<Sampler>();
                 check(tokpick_sampler_clone(self.get(), &clone->object));
                 return clone;
             })
        .def("set_params",
             [](Sampler &self, const py::dict &fields) {
                 Params params(fields);
                 check(tokpick_sampler_set_params(self.get(), &params.values));
             })
        .def("prompt",
             [](Sampler &self, const Ids &ids) {
                 check(tokpick_sampler_prompt(self.get(), ids.data(), ids.size()));
             })
        .def("accept",
             [](Sampler &self, int32_t token) { check(tokpick_sampler_accept(self.get(), token)); })
        .def("rewind",
             [](Sampler &self, size_t count) { check(tokpick_sampler_rewind(self.get(), count)); })
        .def("reset", [](Sampler &self) { tokpick_sampler_reset(self.get()); })
        .def("position", [](Sampler &self) { return tokpick_sampler_position(self.get()); })
        .def("verify", verify);
}

std::unique_ptr<Stopper> make_stopper(const Ids &end_tokens,
                                      const std::vector<std::string> &strings, size_t max_tokens,
                                      size_t context_length, size_t prompt_length) {
    std::vector<const char *> starts(strings.size());
    std::vector<size_t> lengths(strings.size());
    for (size_t i = 0; i < strings.size(); i++) {
        starts[i] = strings[i].data();
        lengths[i] = strings[i].size();
    }
    tokpick_stop_params params = {sizeof params, end_tokens.data(), end_tokens.size(),
                                  starts.data(), lengths.data(),    strings.size(),
                                  max_tokens,    context_length,    prompt_length};
    auto self = std::make_unique<Stopper>();
    check(tokpick_stopper_create(&params, &self->object));
    return self;
}

void bind_stopper(py::module_ &module) {
    py::class_<Stopper>(module, "Stopper")
        .def(py::init(&make_stopper))
        .def("push",
             [](Stopper &self, int32_t token, const std::string &piece) {
                 const char *text;
                 size_t length;
                 tokpick_stop_reason reason;
                 check(tokpick_stopper_push(self.get(), token, piece.data(), piece.size(), &text,
                                            &length, &reason));
                 return py::make_tuple(py::bytes(text, length), static_cast<int>(reason));
             })
        .def("flush",
             [](Stopper &self) {
                 const char *text;
                 size_t length;
                 check(tokpick_stopper_flush(self.get(), &text, &length));
                 return py::bytes(text, length);
             })
        .def("match", [](Stopper &self) { return tokpick_stopper_match(self.get()); })
        .def("reset", [](Stopper &self) { tokpick_stopper_reset(self.get()); });
}

void bind_choice(py::module_ &module) {
    py::class_<Choice>(module, "Choice")
        .def(py::init([](const std::vector<Ids> &labels, int32_t end_token, size_t vocab) {
            Ids joined = join_sequences(labels);
            auto self = std::make_unique<Choice>();
            check(tokpick_choice_create(joined.data(), joined.size(), end_token, vocab,
                                        &self->object));
            self->vocab = vocab;
            return self;
        }))
        .def("mask",
             [](Choice &self) {
                 return py::array_t<uint32_t>(static_cast<py::ssize_t>((self.vocab + 31) / 32),
                                              tokpick_choice_mask(self.get()));
             })
        .def("accept",
             [](Choice &self, int32_t token) {
                 int32_t label;
                 check(tokpick_choice_accept(self.get(), token, &label));
                 return label;
             })
        .def("reset", [](Choice &self) { tokpick_choice_reset(self.get()); });
}

std::unique_ptr<Beams> make_beams(int early_stopping, size_t width, size_t max_tokens,
                                  double length_penalty, const Ids &end_tokens) {
    tokpick_beam_params params = {sizeof params,
                                  static_cast<tokpick_early_stopping>(early_stopping),
                                  width,
                                  max_tokens,
                                  length_penalty,
                                  end_tokens.data(),
                                  end_tokens.size()};
    auto self = std::make_unique<Beams>();
    check(tokpick_beams_create(&params, &self->object));
    self->width = width;
    self->max_tokens = max_tokens;
    return self;
}

std::pair<Ids, Ids> step_beams(Beams &self, const py::array &logits, const Mask &mask) {
    Beams::Loan loan(self);
    Rows rows(logits, mask);
    std::vector<tokpick_row> all = rows.all();
    Ids parents(self.width), tokens(self.width);
    size_t live;
    without_gil([&] {
        return tokpick_beams_step(loan.object, rows.ws, all.data(), sizeof(tokpick_row), all.size(),
                                  parents.data(), tokens.data(), &live);
    });
    parents.resize(live);
    tokens.resize(live);
    return {parents, tokens};
}

std::vector<std::pair<Ids, double>> beam_results(Beams &self) {
    std::vector<std::pair<Ids, double>> results(tokpick_beams_finished(self.get()));
    for (size_t rank = 0; rank < results.size(); rank++) {
        auto &[tokens, score] = results[rank];
        size_t length;
        tokens.resize(self.max_tokens);
        check(tokpick_beams_result(self.get(), rank, tokens.data(), &length, &score));
        tokens.resize(length);
    }
    return results;
}

} // namespace

void bind_decoding(py::module_ &module) {
    bind_sampler(module);
    bind_stopper(module);
    bind_choice(module);
    py::class_<Beams>(module, "Beams")
        .def(py::init(&make_beams))
        .def("step", step_beams)
        .def("results", beam_results)
        .def("reset", [](Beams &self) { tokpick_beams_reset(self.get()); });
}
