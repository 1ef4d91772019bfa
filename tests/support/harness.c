#include "harness.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_SKIPPED = 77, MAX_SCRATCH_BLOCKS = 4096 };

static tokpick_isa isa_under_test;
static tokpick_workspace *workspace;
static void *scratch_blocks[MAX_SCRATCH_BLOCKS];
static size_t scratch_count;

void *scratch(size_t count, size_t size) {
    assert_in_range(scratch_count, 0, MAX_SCRATCH_BLOCKS - 1);
    void *block = calloc(count ? count : 1, size);
    assert_non_null(block);
    return scratch_blocks[scratch_count++] = block;
}

static void run_one(void **state) {
    if (!tokpick_isa_supported(isa_under_test))
        skip();
    assert_ok(tokpick_workspace_create(TEST_MAX_VOCAB, isa_under_test, &workspace));
    ((const isa_test *)*state)->run(workspace);
}

static int clean_up(void **state) {
    (void)state;
    tokpick_workspace_destroy(workspace);
    workspace = NULL;
    while (scratch_count > 0)
        free(scratch_blocks[--scratch_count]);
    return 0;
}

static int failures_on(tokpick_isa isa, const isa_test *tests, size_t count) {
    struct CMUnitTest group[count];
    for (size_t i = 0; i < count; i++)
        group[i] = (struct CMUnitTest){tests[i].name, run_one, NULL, clean_up, (void *)&tests[i]};
    isa_under_test = isa;
    printf("Instruction set: %s\n", tokpick_isa_name(isa));
    return cmocka_run_group_tests_name(tokpick_isa_name(isa), group, NULL, NULL);
}

int run_on_every_isa(const isa_test *tests, size_t count, int argc, char **argv) {
    tokpick_isa isa = TOKPICK_ISA_SCALAR;
    if (argc > 3 || (argc > 1 && tokpick_isa_from_name(argv[1], &isa) != TOKPICK_OK)) {
        fprintf(stderr, "usage: %s [ISA [PATTERN]]\n", argv[0]);
        return EXIT_FAILURE;
    }
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    if (!tokpick_isa_supported(isa))
        return EXIT_SKIPPED;
    int failures = 0;
    do
        failures += failures_on(isa, tests, count);
    while (argc == 1 && tokpick_isa_name(++isa));
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}

size_t scaled(size_t count) {
    const char *scale = getenv("TOKPICK_TEST_SCALE");
    return scale ? (size_t)fmax(1, (double)count * strtod(scale, NULL)) : count;
}

tokpick_status step_rows(tokpick_workspace *ws, const tokpick_batch *batch, size_t begin,
                         size_t end, int32_t *tokens, tokpick_status *statuses) {
    tokpick_outputs outputs = TOKPICK_OUTPUTS_INIT;
    outputs.tokens = tokens;
    outputs.statuses = statuses;
    return tokpick_step_batch(ws, batch, begin, end, &outputs);
}

void check_status(tokpick_status actual, tokpick_status expected, const char *call,
                  const char *file, int line) {
    if (actual == expected)
        return;
    print_error("%s\n  gave \"%s\", not \"%s\" (latest error: %s)\n", call,
                tokpick_status_message(actual), tokpick_status_message(expected),
                tokpick_last_error());
    _fail(file, line);
}

void check_refusal(tokpick_status actual, tokpick_status expected, const char *words,
                   const char *call, const char *file, int line) {
    check_status(actual, expected, call, file, line);
    if (strstr(tokpick_last_error(), words))
        return;
    print_error("%s\n  says \"%s\", which lacks \"%s\"\n", call, tokpick_last_error(), words);
    _fail(file, line);
}

void check_near(double actual, double expected, double tolerance, const char *expression,
                const char *file, int line) {
    if (actual == expected || (isfinite(expected) && fabs(actual - expected) <= tolerance))
        return;
    print_error("%s is %.17g, not within %g of %.17g\n", expression, actual, tolerance, expected);
    _fail(file, line);
}
