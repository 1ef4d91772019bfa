/* The one loop that runs every test on every instruction set, and the assertions tests share. */
#ifndef TOKPICK_TESTS_HARNESS_H
#define TOKPICK_TESTS_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tokpick.h"

/* cmocka 2 deprecates the only name that cmocka 1 has. */
#if defined(assert_uint_in_range)
#undef assert_in_range
#define assert_in_range assert_uint_in_range
#endif

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* The longest row that a test's workspace takes. */
#define TEST_MAX_VOCAB 262144

/* `ISA_TEST(name) { ... }` defines a test that runs on every instruction set, with a fresh
 * workspace `ws`. `TEST` is for one that no instruction set can change: it runs on the best alone.
 */
#define ISA_TEST(name) DEFINE_TEST(name, true)
#define TEST(name) DEFINE_TEST(name, false)
#define DEFINE_TEST(name, on_every_isa)                                                            \
    static void name(tokpick_workspace *ws);                                                       \
    __attribute__((constructor)) static void add_##name(void) {                                    \
        add_test(#name, name, on_every_isa);                                                       \
    }                                                                                              \
    static void name(__attribute__((unused)) tokpick_workspace *ws)

void add_test(const char *name, void (*run)(tokpick_workspace *ws), bool on_every_isa);

/* The body of main: `program [ISA [PATTERN]]` runs the tests whose names match, by default all of
 * them on each instruction set of the CPU. Exits with 77, Meson's "skipped", if it lacks `ISA`. */
int run_program(int argc, char **argv);

/* `count` times the environment's TOKPICK_TEST_SCALE (default 1), and at least 1. */
size_t scaled(size_t count);

/* Zeroed memory that is released when the test ends, even if it fails. */
void *scratch(size_t count, size_t size);
void release_scratch(void);

/* Scratch between two pages that fault when touched, so that a stray lane crashes the test. Its
 * size is rounded up to whole pages, and its last `n` bytes start at `end - n`. */
typedef struct guarded {
    unsigned char *begin, *end;
} guarded;
guarded guarded_scratch(size_t bytes);

#define assert_ok(call) assert_status(call, TOKPICK_OK)
#define assert_status(call, expected) check_status(call, expected, "", #call, __FILE__, __LINE__)

/* The call fails with `expected`, and tokpick_last_error() contains `words`. */
#define assert_refused(call, expected, words)                                                      \
    check_status(call, expected, words, #call, __FILE__, __LINE__)
#define assert_bad(call, words) assert_refused(call, TOKPICK_BAD_ARGUMENT, words)
#define assert_too_large(call, words) assert_refused(call, TOKPICK_TOO_LARGE, words)

/* Equal infinities are near; NaN is near nothing. */
#define assert_near(actual, expected, tolerance)                                                   \
    check_near(actual, expected, tolerance, #actual, __FILE__, __LINE__)

void check_status(tokpick_status actual, tokpick_status expected, const char *words,
                  const char *call, const char *file, int line);
void check_near(double actual, double expected, double tolerance, const char *expression,
                const char *file, int line);

#endif
