/* Seeded scenarios against the reference, on rows that touch a guard page. */
#include "scenario.h"
#include "shorthand.h"

typedef struct test_rig {
    tokpick_workspace *ws, *scalar;
    guarded row_memory, mask_memory;
    float *logits;
    size_t checked, judged;
} test_rig;

static test_rig open_rig(tokpick_workspace *ws) {
    test_rig rig = {.ws = ws,
                    .row_memory = guarded_scratch(4 * TEST_MAX_VOCAB + 4),
                    .mask_memory = guarded_scratch(TEST_MAX_VOCAB / 8 + 8),
                    .logits = scratch(TEST_MAX_VOCAB, 4)};
    size_t bytes = tokpick_workspace_size(TEST_MAX_VOCAB);
    void *dirty = memset(scratch(bytes, 1), 0xff, bytes);
    assert_ok(
        tokpick_workspace_place(dirty, bytes, TEST_MAX_VOCAB, TOKPICK_ISA_SCALAR, &rig.scalar));
    return rig;
}

#define scoped_rig __attribute__((cleanup(close_rig))) test_rig
static void close_rig(test_rig *rig) {
    if (rig->checked >= 100) /* or the reference would be excusing too much */
        assert_true(rig->judged > rig->checked * 3 / 4);
}

/* Checks one random scenario on rig->logits. */
static void check_row(test_rig *rig, size_t length, rng *random, size_t draws) {
    uint64_t seed = random->state;
    tokpick_dtype dtype = rng_one_in(random, 2) ? TOKPICK_F32 : (tokpick_dtype)rng_below(random, 3);
    size_t bytes = length * (dtype == TOKPICK_F32 ? 4 : 2);
    size_t misalignment = rng_one_in(random, 4) ? rng_below(random, 4) : 0;
    unsigned char *stored = rng_one_in(random, 4) ? rig->row_memory.begin + misalignment
                                                  : rig->row_memory.end - bytes - misalignment;
    shape_store(dtype, rig->logits, length, stored);

    scenario step = scenario_of(tokpick_row_of(dtype, stored, length), rig->logits);
    if (rng_one_in(random, 4)) {
        size_t words = (length + 31) / 32;
        words = rng_one_in(random, 4) ? rng_below(random, words + 2) : words;
        uint32_t *mask = (uint32_t *)rig->mask_memory.end - words;
        scenario_fill_mask(random, mask, words);
        step.row = with_mask(step.row, mask, words);
    }
    scenario_add_filters(&step, random);
    if (rng_one_in(random, 3))
        scenario_add_edits(&step, random);

    verdict own = scenario_check(&step, rig->ws, draws);
    if (own.fault)
        fail_msg("length %zu, state %llu: %s", length, (unsigned long long)seed, own.fault);
    if (tokpick_workspace_isa(rig->ws) != TOKPICK_ISA_SCALAR)
        assert_int_equal(own.digest, scenario_check(&step, rig->scalar, draws).digest);
    rig->checked++;
    rig->judged += own.judged_set;
}

static void check_invented_row(test_rig *rig, size_t length, rng *random, size_t draws) {
    scenario_fill_row(random, rig->logits, length);
    check_row(rig, length, random, draws);
}

ISA_TEST(every_length_to_300) {
    scoped_rig rig = open_rig(ws);
    rng random = {1};
    for (size_t round = 0; round < scaled(60); round++)
        for (size_t length = 1; length <= 300; length++)
            check_invented_row(&rig, length, &random, 3);
}

ISA_TEST(rows_of_many_blocks) {
    scoped_rig rig = open_rig(ws);
    rng random = {2};
    for (size_t round = 0; round < scaled(2000); round++)
        check_invented_row(&rig, 500 + rng_below(&random, 6000), &random, 6);
}

ISA_TEST(real_sizes) {
    static const size_t sizes[] = {32000, 50257, 128256, 151936, 262144};
    scoped_rig rig = open_rig(ws);
    rng random = {3};
    for (size_t round = 0; round < scaled(6) * COUNT(sizes); round++)
        check_invented_row(&rig, sizes[round % COUNT(sizes)], &random, 3);
}

ISA_TEST(real_rows) {
    scoped_rig rig = open_rig(ws);
    rng random = {4};
    for (const embedded_file *file = embedded_files; file->name; file++) {
        logits_table table = real_rows_of(file);
        for (size_t round = 0; round < scaled(4 * table.row_count); round++) {
            logits_narrow(&table, round % table.row_count, rig.logits);
            check_row(&rig, table.length, &random, 3);
        }
        logits_free(&table);
    }
}

/* Top-p's draw has the most paths: winners well inside, well outside, and too close to call. */
ISA_TEST(top_p_draws_equal_the_brute_force_draw) {
    static const double shares[] = {0.02, 0.3, 0.7, 0.95};
    float logits[2000];
    rng random = {5};
    for (size_t round = 0; round < SHAPE_COUNT * COUNT(shares); round++) {
        shape_fill((row_shape)(round % SHAPE_COUNT), &random, logits, COUNT(logits));
        scenario step = scenario_of(tokpick_row_f32(logits, COUNT(logits)), logits);
        step.params = PARAMS(.temperature = round % 3 ? 0.9 : 2.5,
                             .top_p = shares[round / SHAPE_COUNT], .seed = rng_next(&random));
        const char *fault = scenario_check(&step, ws, scaled(1500)).fault;
        if (fault)
            fail_msg("round %zu: %s", round, fault);
    }
}
