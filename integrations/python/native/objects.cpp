// The objects that live across steps.
#include "params.h"
#include "rows.h"

#include <string_view>

namespace {

using Stopper = Owner<tokpick_stopper, tokpick_stopper_destroy>;
using Choice = Owner<tokpick_choice, tokpick_choice_destroy>;
using Beams = Owner<tokpick_beams, tokpick_beams_destroy>;

// A class with the three methods that every library object has.
template <class Self, auto reset, auto save, auto restore>
py::class_<Self> bind_object(py::module_ &module, const char *name) {
    return py::class_<Self>(module, name)
        .def("reset", [](Self &self) { reset(typename Self::Loan(self)); })
        .def("save",
             [](Self &self) {
                 typename Self::View object(self);
                 size_t length;
                 check(save(object, nullptr, 0, &length));
                 std::string bytes(length, '\0');
                 check(save(object, bytes.data(), bytes.size(), &length));
                 return py::bytes(bytes);
             })
        .def_static("restore", [](const py::bytes &saved) {
            std::string_view bytes = saved;
            return Self::from([&](auto out) { return restore(bytes.data(), bytes.size(), out); });
        });
}

// Fills a struct's field from the constructor's argument of the same name.
template <class Field> void take(Field &field, const py::dict &arguments, const char *name) {
    field = as<Field>(arguments[name], name);
}

// The seeds that a generator hands out.
struct Streams {
    Streams(py::handle given, uint64_t used) : seed(seed_of(given)), next(used) {}

    py::array_t<uint64_t> take(py::handle count) {
        py::array_t<uint64_t> seeds(as<uint32_t>(count, "count"));
        uint64_t first = next.fetch_add(seeds.size());
        for (py::ssize_t i = 0; i < seeds.size(); i++)
            seeds.mutable_data()[i] = tokpick_stream_seed(seed, first + i);
        return seeds;
    }

    const uint64_t seed;
    std::atomic<uint64_t> next;
};

std::unique_ptr<Sampler> make_sampler(py::handle fields, py::handle vocab, py::handle max_history) {
    Params params(fields);
    if (!params.has_seed)
        params.seed = seed_of(py::none());
    return Sampler::from([&](auto out) {
        return tokpick_sampler_create(&params, as<size_t>(vocab, "vocab"),
                                      as<size_t>(max_history, "max_history"), out);
    });
}

template <auto append> void append_ids(Sampler &self, py::handle given) {
    Ids ids = list_of<int32_t>(given, "ids");
    check(append(Sampler::Loan(self), ids.data(), ids.size()));
}

// All of the tokens, or none.
void accept_tokens(Sampler &self, py::handle token) {
    std::optional<py::tuple> several = items_of(token);
    Ids tokens = several ? list_of<int32_t>(*several, "token") : Ids{as<int32_t>(token, "token")};
    Sampler::Loan sampler(self);
    for (size_t done = 0; done < tokens.size(); done++) {
        if (tokpick_status status = tokpick_sampler_accept(sampler, tokens[done])) {
            const char *cause = tokpick_last_error();
            if (done > 0)
                tokpick_sampler_rewind(sampler, done);
            raise_error(status, cause);
        }
    }
}

void update_sampler(Sampler &self, py::handle fields, bool has_temperature) {
    Sampler::Loan sampler(self);
    Params params(*tokpick_sampler_params(sampler));
    params.named = has_temperature ? bit_of(param_named(py::str("temperature"))) : 0;
    params.update(fields);
    params.resolve(true);
    check(tokpick_sampler_set_params(sampler, &params));
}

void bind_sampler(py::module_ &module) {
    bind_object<Sampler, tokpick_sampler_reset, tokpick_sampler_save, tokpick_sampler_restore>(
        module, "Sampler")
        .def(py::init(&make_sampler))
        .def("clone",
             [](Sampler &self) {
                 return Sampler::from(
                     [&](auto out) { return tokpick_sampler_clone(Sampler::View(self), out); });
             })
        .def("copy_from",
             [](Sampler &self, Sampler &other) {
                 if (&self != &other)
                     check(tokpick_sampler_copy(Sampler::Loan(self), Sampler::View(other)));
             })
        .def("update", update_sampler)
        .def("prompt", append_ids<tokpick_sampler_prompt>)
        .def("context", append_ids<tokpick_sampler_context>)
        .def("accept", accept_tokens)
        .def("rewind",
             [](Sampler &self, py::handle count) {
                 check(tokpick_sampler_rewind(Sampler::Loan(self), as<size_t>(count, "count")));
             })
        .def("new_turn", [](Sampler &self) { tokpick_sampler_new_turn(Sampler::Loan(self)); })
        .def("reseed",
             [](Sampler &self, py::handle seed, py::handle position) {
                 tokpick_sampler_reseed(Sampler::Loan(self), seed_of(seed),
                                        position.is_none() ? TOKPICK_FOLLOW_TEXT
                                                           : as<uint64_t>(position, "position"));
             })
        .def("position",
             [](Sampler &self) { return tokpick_sampler_position(Sampler::View(self)); });
}

std::unique_ptr<Stopper> make_stopper(const py::dict &arguments) {
    auto strings = list_of<std::string>(arguments["strings"], "strings");
    Ids end_tokens = list_of<int32_t>(arguments["end_tokens"], "end_tokens");
    std::vector<const char *> starts;
    std::vector<size_t> lengths;
    for (const std::string &string : strings) {
        starts.push_back(string.data());
        lengths.push_back(string.size());
    }
    tokpick_stop_params params = TOKPICK_STOP_PARAMS_INIT;
    params.end_tokens = end_tokens.data();
    params.end_token_count = end_tokens.size();
    params.strings = starts.data();
    params.string_lengths = lengths.data();
    params.string_count = strings.size();
    take(params.max_tokens, arguments, "max_tokens");
    take(params.context_length, arguments, "context_length");
    take(params.prompt_length, arguments, "prompt_length");
    take(params.min_tokens, arguments, "min_tokens");
    take(params.show_string, arguments, "show_string");
    return Stopper::from([&](auto out) { return tokpick_stopper_create(&params, out); });
}

void bind_stopper(py::module_ &module) {
    bind_object<Stopper, tokpick_stopper_reset, tokpick_stopper_save, tokpick_stopper_restore>(
        module, "Stopper")
        .def(py::init(&make_stopper))
        .def("push",
             [](Stopper &self, py::handle token, py::handle piece) {
                 auto bytes = as<std::string>(piece, "piece");
                 Stopper::Loan stopper(self);
                 const char *text;
                 size_t length;
                 tokpick_stop_reason reason;
                 check(tokpick_stopper_push(stopper, as<int32_t>(token, "token"), bytes.data(),
                                            bytes.size(), &text, &length, &reason));
                 return py::make_tuple(py::bytes(text, length), static_cast<int>(reason));
             })
        .def("flush",
             [](Stopper &self) {
                 Stopper::Loan stopper(self);
                 const char *text;
                 size_t length;
                 check(tokpick_stopper_flush(stopper, &text, &length));
                 return py::bytes(text, length);
             })
        .def("match", [](Stopper &self) { return tokpick_stopper_match(Stopper::View(self)); });
}

void bind_choice(py::module_ &module) {
    bind_object<Choice, tokpick_choice_reset, tokpick_choice_save, tokpick_choice_restore>(module,
                                                                                           "Choice")
        .def(py::init([](py::handle labels, py::handle end_token, py::handle vocab) {
            Ids joined = sequences_of(labels, "labels");
            return Choice::from([&](auto out) {
                return tokpick_choice_create(joined.data(), joined.size(),
                                             as<int32_t>(end_token, "end_token"),
                                             as<size_t>(vocab, "vocab"), out);
            });
        }))
        .def("mask",
             [](Choice &self, size_t vocab) {
                 Choice::View choice(self);
                 return py::array_t<uint32_t>((vocab + 31) / 32, tokpick_choice_mask(choice));
             })
        .def("accept", [](Choice &self, py::handle token) {
            int32_t label;
            check(tokpick_choice_accept(Choice::Loan(self), as<int32_t>(token, "token"), &label));
            return label;
        });
}

std::unique_ptr<Beams> make_beams(int early_stopping, int renormalize, const py::dict &arguments) {
    Ids end_tokens = list_of<int32_t>(arguments["end_tokens"], "end_tokens");
    Ids prompt = list_of<int32_t>(arguments["prompt"], "prompt");
    Ids bad_words = sequences_of(arguments["bad_words"], "bad_words");
    tokpick_beam_params params = TOKPICK_BEAM_PARAMS_INIT;
    params.early_stopping = static_cast<tokpick_early_stopping>(early_stopping);
    params.renormalize = static_cast<tokpick_renormalize>(renormalize);
    params.end_tokens = end_tokens.data();
    params.end_token_count = end_tokens.size();
    params.prompt = prompt.data();
    params.prompt_length = prompt.size();
    params.bad_words = bad_words.data();
    params.bad_words_length = bad_words.size();
    take(params.width, arguments, "width");
    take(params.max_tokens, arguments, "max_tokens");
    take(params.length_penalty, arguments, "length_penalty");
    take(params.min_tokens, arguments, "min_tokens");
    take(params.no_repeat_ngram, arguments, "no_repeat_ngram");
    take(params.repetition_penalty, arguments, "repetition_penalty");
    return Beams::from([&](auto out) { return tokpick_beams_create(&params, out); });
}

py::tuple step_beams(Beams &self, const py::tuple &input, size_t width) {
    Beams::Loan beams(self);
    Rows rows(input);
    Ids parents(width), tokens(width);
    size_t live = 0;
    rows.run({}, nullptr, [&] {
        return tokpick_beams_step(beams, rows.ws, rows.rows.data(), sizeof(tokpick_row),
                                  rows.count(), parents.data(), tokens.data(), &live);
    });
    parents.resize(live);
    tokens.resize(live);
    return py::make_tuple(parents, tokens);
}

py::list beam_results(Beams &self, size_t max_tokens) {
    Beams::View beams(self);
    py::list results;
    for (size_t rank = 0; rank < tokpick_beams_finished(beams); rank++) {
        Ids tokens(max_tokens);
        size_t length;
        double score;
        check(tokpick_beams_result(beams, rank, tokens.data(), &length, &score));
        tokens.resize(length);
        results.append(py::make_tuple(tokens, score));
    }
    return results;
}

} // namespace

void bind_objects(py::module_ &module) {
    py::class_<Streams>(module, "Streams")
        .def(py::init<py::handle, uint64_t>())
        .def("take", &Streams::take)
        .def("state", [](Streams &self) { return py::make_tuple(self.seed, self.next.load()); });
    bind_sampler(module);
    bind_stopper(module);
    bind_choice(module);
    bind_object<Beams, tokpick_beams_reset, tokpick_beams_save, tokpick_beams_restore>(module,
                                                                                       "Beams")
        .def(py::init(&make_beams))
        .def("step", step_beams)
        .def("results", beam_results);
}
