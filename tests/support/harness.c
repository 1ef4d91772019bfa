#include "harness.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_SKIPPED = 77, MAX_TESTS = 256 };

typedef struct test {
    const char *name;
    void (*run)(tokpick_workspace *ws);
    bool on_every_isa;
} test;

static test tests[MAX_TESTS];
static size_t test_count;
static tokpick_isa isa_under_test;
static tokpick_workspace *workspace;

void add_test(const char *name, void (*run)(tokpick_workspace *ws), bool on_every_isa) {
    if (isa_under_test) /* WASI runs the constructors again at each call from JavaScript */
        return;
    assert_in_range(test_count, 0, MAX_TESTS - 1);
    tests[test_count++] = (test){name, run, on_every_isa};
}

static void run_one(void **state) {
    assert_ok(tokpick_workspace_create(TEST_MAX_VOCAB, isa_under_test, &workspace));
    ((const test *)*state)->run(workspace);
}

static int clean_up(void **state) {
    (void)state;
    tokpick_workspace_destroy(workspace);
    workspace = NULL;
    release_scratch();
    return 0;
}

static tokpick_isa best_isa(void) {
    tokpick_isa best = TOKPICK_ISA_SCALAR;
    for (tokpick_isa isa = best; tokpick_isa_name(isa); isa++)
        best = tokpick_isa_supported(isa) ? isa : best;
    return best;
}

static bool passes_on(tokpick_isa isa) {
    struct CMUnitTest group[MAX_TESTS];
    size_t count = 0;
    for (test *t = tests; t < tests + test_count; t++)
        if (t->on_every_isa || isa == best_isa())
            group[count++] = (struct CMUnitTest){t->name, run_one, NULL, clean_up, t};
    isa_under_test = isa;
    printf("Instruction set: %s\n", tokpick_isa_name(isa));
    return _cmocka_run_group_tests(tokpick_isa_name(isa), group, count, NULL, NULL) == 0;
}

int run_program(int argc, char **argv) {
    tokpick_isa isa = TOKPICK_ISA_SCALAR;
    if (argc > 3 || (argc > 1 && tokpick_isa_from_name(argv[1], &isa) != TOKPICK_OK)) {
        fprintf(stderr, "usage: %s [ISA [PATTERN]]\n", argv[0]);
        return EXIT_FAILURE;
    }
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    isa = isa == TOKPICK_ISA_AUTO ? best_isa() : isa;
    if (!tokpick_isa_supported(isa))
        return EXIT_SKIPPED;
    bool all_pass = test_count > 0;
    do
        all_pass &= !tokpick_isa_supported(isa) || passes_on(isa);
    while (argc == 1 && tokpick_isa_name(++isa));
    return all_pass ? EXIT_SUCCESS : EXIT_FAILURE;
}

size_t scaled(size_t count) {
    const char *scale = getenv("TOKPICK_TEST_SCALE");
    return scale ? (size_t)fmax(1, (double)count * strtod(scale, NULL)) : count;
}

void check_status(tokpick_status actual, tokpick_status expected, const char *words,
                  const char *call, const char *file, int line) {
    if (actual == expected && strstr(tokpick_last_error(), words))
        return;
    print_error("%s\n  gave \"%s\" (latest error: %s),\n  not \"%s\" (%s)\n", call,
                tokpick_status_message(actual), tokpick_last_error(),
                tokpick_status_message(expected), words);
    _fail(file, line);
}

void check_near(double actual, double expected, double tolerance, const char *expression,
                const char *file, int line) {
    if (actual == expected || (isfinite(expected) && fabs(actual - expected) <= tolerance))
        return;
    print_error("%s is %.17g, not within %g of %.17g\n", expression, actual, tolerance, expected);
    _fail(file, line);
}
