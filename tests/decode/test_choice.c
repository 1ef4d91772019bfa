#include "shapes.h"
#include "shorthand.h"

enum { VOCAB = 70, WORDS = 3, END = 69, MOST_LABELS = 8, LONGEST = 3 };

typedef struct label_set {
    int32_t tokens[MOST_LABELS][LONGEST + 1]; /* each label, then END */
    int32_t joined[MOST_LABELS * (LONGEST + 1)];
    size_t count, joined_length;
} label_set;

static label_set invent_labels(rng *random) {
    label_set set = {0};
    for (size_t attempt = 0; attempt < MOST_LABELS; attempt++) {
        int32_t *label = set.tokens[set.count];
        size_t length = 1 + rng_below(random, LONGEST), twin = 0;
        for (size_t i = 0; i <= LONGEST; i++)
            label[i] = i < length ? 31 * (int32_t)rng_below(random, 3) : END;
        while (memcmp(set.tokens[twin], label, sizeof set.tokens[0]) != 0)
            twin++;
        if (twin < set.count)
            continue;
        memcpy(set.joined + set.joined_length, label, length * sizeof *label);
        set.joined[set.joined_length + length] = -1;
        set.joined_length += length + 1;
        set.count++;
    }
    return set;
}

/* The mask after `depth` tokens, by trying every label. Returns the label once it is settled. */
static int32_t naive_step(const label_set *set, const int32_t *path, size_t depth, uint32_t *mask) {
    int32_t last = -1, fitting = 0;
    memset(mask, 0, WORDS * sizeof *mask);
    for (size_t l = 0; l < set->count; l++) {
        if (memcmp(set->tokens[l], path, depth * sizeof *path) == 0) {
            int32_t next = depth <= LONGEST ? set->tokens[l][depth] : END;
            mask[next / 32] |= 1u << next % 32;
            last = next == END ? (int32_t)l : last;
            fitting++;
        }
    }
    if (fitting > 1 || last < 0)
        return -1;
    memset(mask, 0, WORDS * sizeof *mask);
    return last;
}

static void assert_restored_mask(const tokpick_choice *choice, const uint32_t *expected) {
    char bytes[256];
    size_t length;
    tokpick_choice *restored;
    assert_ok(tokpick_choice_save(choice, bytes, sizeof bytes, &length));
    assert_ok(tokpick_choice_restore(bytes, length, &restored));
    assert_memory_equal(tokpick_choice_mask(restored), expected, WORDS * sizeof *expected);
    tokpick_choice_destroy(restored);
}

ISA_TEST(sampling_under_the_mask_spells_a_label) {
    float logits[VOCAB];
    rng random = {91};
    tokpick_params params = PARAMS(.temperature = 5);
    for (size_t round = 0; round < scaled(1000); round++) {
        label_set set = invent_labels(&random);
        tokpick_choice *choice;
        assert_ok(tokpick_choice_create(set.joined, set.joined_length, END, VOCAB, &choice));
        tokpick_row row =
            with_mask(tokpick_row_f32(logits, VOCAB), tokpick_choice_mask(choice), WORDS);
        for (int again = 0; again < 3; again++, params.seed++, tokpick_choice_reset(choice)) {
            int32_t path[LONGEST + 1], label = -1;
            uint32_t expected[WORDS];
            for (size_t depth = 0;; depth++) {
                assert_int_equal(label, naive_step(&set, path, depth, expected));
                assert_memory_equal(row.mask, expected, sizeof expected);
                assert_restored_mask(choice, expected);
                if (label >= 0)
                    break;
                assert_bad(tokpick_choice_accept(choice, 5, &label), "mask");
                shape_fill(SHAPE_FLAT, &random, logits, VOCAB);
                path[depth] = draw(ws, &row, &params, depth);
                assert_ok(tokpick_choice_accept(choice, path[depth], &label));
            }
            assert_bad(tokpick_choice_accept(choice, END, &label), "already");
        }
        tokpick_choice_destroy(choice);
    }
}

TEST(bad_labels_are_refused) {
    const int32_t labels[] = {1, -1, 1, 2, -1, -1};
    tokpick_choice *choice;
    assert_bad(tokpick_choice_create(labels, 4, -1, 9, &choice), "prefix");
    assert_bad(tokpick_choice_create(labels, 3, 8, 9, &choice), "same");
    assert_bad(tokpick_choice_create(labels, 6, 8, 9, &choice), "empty");
    assert_bad(tokpick_choice_create(labels, 4, 2, 9, &choice), "end_token");
    assert_bad(tokpick_choice_create(labels, 4, 0, 2, &choice), "vocabulary");
    assert_too_large(tokpick_choice_create(labels, SIZE_MAX, 0, 9, &choice), "labels_length");
    assert_too_large(tokpick_choice_create(labels, 1, 0, SIZE_MAX, &choice), "vocab");
    assert_null(choice);
}

TEST(an_allow_list_becomes_a_mask) {
    const int32_t ids[] = {0, 63, 31, 0, 64};
    uint32_t mask[2] = {7, 7};
    assert_bad(tokpick_mask_allow(ids, 5, mask, 2), "inside");
    assert_too_large(tokpick_mask_allow(ids, SIZE_MAX, mask, 2), "count");
    assert_too_large(tokpick_mask_allow(ids, 1, mask, SIZE_MAX), "mask_words");
    assert_int_equal(mask[1], 7);
    assert_ok(tokpick_mask_allow(ids, 4, mask, 2));
    assert_true(mask[0] == 0x80000001 && mask[1] == 0x80000000);
}
