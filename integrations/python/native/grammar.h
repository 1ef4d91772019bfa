// A Python callable as a tokpick_grammar.
#pragma once

#include "gil.h"

#include <algorithm>

// Once the callable has raised, the grammar allows nothing.
struct Grammar : Callback {
    static void ask(void *context, const int32_t *ids, size_t count, uint8_t *legal) {
        Grammar &self = *static_cast<Grammar *>(context);
        std::fill_n(legal, count, 0);
        self.attempt([&] { self.answer(ids, count, legal); });
    }

    void answer(const int32_t *ids, size_t count, uint8_t *legal) {
        Ids unknown;
        std::copy_if(ids, ids + count, std::back_inserter(unknown),
                     [&](int32_t id) { return verdicts.empty() || verdicts[id] < 0; });
        if (!unknown.empty())
            ask_python(unknown, legal);
        if (verdicts.empty())
            return;
        for (size_t i = 0; i < unknown.size(); i++)
            verdicts[unknown[i]] = static_cast<int8_t>(legal[i]);
        for (size_t i = 0; i < count; i++)
            legal[i] = verdicts[ids[i]];
    }

    void ask_python(const Ids &ids, uint8_t *legal) const {
        auto count = static_cast<py::ssize_t>(ids.size());
        py::array result = py::array::ensure(call(ids));
        require(result && result.dtype().kind() == 'b' && result.ndim() == 1 &&
                    result.size() == count,
                "a grammar must return a bool for each id");
        for (py::ssize_t i = 0; i < count; i++)
            legal[i] = *static_cast<const uint8_t *>(result.data(i)) != 0;
    }

    std::vector<int8_t> verdicts; // by id, or -1; kept only for a row that is read more than once
};
