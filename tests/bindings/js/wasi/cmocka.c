#include "cmocka.h"

#include <fnmatch.h>

typedef enum outcome { PASSED, SKIPPED, FAILED } outcome;

/* From run.js: `attempt` calls run_test, and returns PASSED or what `leave` was given. */
__attribute__((import_module("runner"), import_name("attempt"))) outcome
attempt(const struct CMUnitTest *test, void **state);
__attribute__((import_module("runner"), import_name("leave"), noreturn)) void leave(outcome result);

__attribute__((export_name("run_test"))) void run_test(const struct CMUnitTest *test,
                                                       void **state) {
    if (test->setup_func)
        assert_int_equal(test->setup_func(state), 0);
    test->test_func(state);
}

static const char *filter = "*";

void cmocka_set_test_filter(const char *pattern) { filter = pattern; }

int wasi_run_tests(const struct CMUnitTest *tests, size_t count) {
    static const char *const labels[] = {"[       OK ]", "[  SKIPPED ]", "[  FAILED  ]"};
    int failures = 0;
    for (const struct CMUnitTest *test = tests; test < tests + count; test++) {
        if (fnmatch(filter, test->name, 0) != 0)
            continue;
        void *state = test->initial_state;
        outcome result = attempt(test, &state);
        if (test->teardown_func && test->teardown_func(&state) != 0)
            result = FAILED;
        print_message("%s %s\n", labels[result], test->name);
        fflush(stdout);
        failures += result == FAILED;
    }
    return failures;
}

void skip(void) { leave(SKIPPED); }

void wasi_fail(const char *file, int line) {
    print_error("%s:%d: failure\n", file, line);
    leave(FAILED);
}

void wasi_check(bool holds, const char *claim, const char *file, int line) {
    if (holds)
        return;
    print_error("not true: %s\n", claim);
    wasi_fail(file, line);
}

void wasi_check_range(uintmax_t value, uintmax_t least, uintmax_t most, const char *file,
                      int line) {
    if (least <= value && value <= most)
        return;
    print_error("%jd is not from %jd to %jd\n", (intmax_t)value, (intmax_t)least, (intmax_t)most);
    wasi_fail(file, line);
}
