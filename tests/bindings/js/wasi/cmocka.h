/* The part of cmocka's API that the tests use. cmocka itself needs signals and longjmp, which WASI
 * lacks; here a test is left early by an exception from run.js. */
#ifndef TOKPICK_TESTS_WASI_CMOCKA_H
#define TOKPICK_TESTS_WASI_CMOCKA_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct CMUnitTest {
    const char *name;
    void (*test_func)(void **state);
    int (*setup_func)(void **state), (*teardown_func)(void **state);
    void *initial_state;
};

int wasi_run_tests(const struct CMUnitTest *tests, size_t count);
void cmocka_set_test_filter(const char *pattern);
#define _cmocka_run_group_tests(name, tests, count, no_setup, no_teardown)                         \
    wasi_run_tests(tests, count)

_Noreturn void skip(void);
_Noreturn void wasi_fail(const char *file, int line);
void wasi_check(bool holds, const char *claim, const char *file, int line);
void wasi_check_range(uintmax_t value, uintmax_t least, uintmax_t most, const char *file, int line);

#define print_message(...) printf(__VA_ARGS__)
#define print_error(...) fprintf(stderr, __VA_ARGS__)
#define _fail wasi_fail /* NOLINT(bugprone-reserved-identifier): cmocka's own name */
#define fail() wasi_fail(__FILE__, __LINE__)
#define fail_msg(...) (print_error(__VA_ARGS__), print_error("\n"), fail())

#define assert_true(claim) wasi_check(claim, #claim, __FILE__, __LINE__)
#define assert_false(claim) assert_true(!(claim))
#define assert_null(pointer) assert_true((pointer) == NULL)
#define assert_non_null(pointer) assert_true((pointer) != NULL)
#define assert_string_equal(a, b) assert_true(strcmp(a, b) == 0)
#define assert_string_not_equal(a, b) assert_true(strcmp(a, b) != 0)
#define assert_memory_equal(a, b, size) assert_true(memcmp(a, b, size) == 0)
#define assert_int_equal(a, b) wasi_check_equal((uintmax_t)(a), (uintmax_t)(b), __FILE__, __LINE__)
#define assert_in_range(value, least, most)                                                        \
    wasi_check_range((uintmax_t)(value), (uintmax_t)(least), (uintmax_t)(most), __FILE__, __LINE__)

static inline void wasi_check_equal(uintmax_t a, uintmax_t b, const char *file, int line) {
    wasi_check_range(a, b, b, file, line);
}

#endif
