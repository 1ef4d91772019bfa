/* A grammar callback that gives a mask's answers, and holds the library to the callback's contract.
 */
#ifndef TOKPICK_TESTS_MASK_GRAMMAR_H
#define TOKPICK_TESTS_MASK_GRAMMAR_H

#include <string.h>

#include "harness.h"

typedef struct mask_grammar {
    uint32_t legal[TEST_MAX_VOCAB / 32];
    uint32_t checked[TEST_MAX_VOCAB / 32]; /* in this call, which may check a token only once */
    size_t length, checks;                 /* of this call's row; of all calls */
} mask_grammar;

static inline void check_by_mask(void *context, const int32_t *ids, size_t count, uint8_t *legal) {
    mask_grammar *self = context;
    assert_true(count > 0);
    for (size_t i = 0; i < count; i++) {
        size_t id = (size_t)ids[i];
        assert_true(id < self->length && !(self->checked[id / 32] >> id % 32 & 1));
        self->checked[id / 32] |= 1u << id % 32;
        legal[i] = self->legal[id / 32] >> id % 32 & 1;
    }
    self->checks += count;
}

/* The row for one call. */
static inline tokpick_row with_grammar(tokpick_row row, mask_grammar *grammar) {
    memset(grammar->checked, 0, (row.length + 31) / 32 * sizeof(uint32_t));
    grammar->length = row.length;
    row.grammar = check_by_mask;
    row.grammar_context = grammar;
    return row;
}

#endif
