#include "dispatch/status.h"

#if defined(__cplusplus)
#define TP_THREAD_LOCAL thread_local
#elif defined(_MSC_VER)
#define TP_THREAD_LOCAL __declspec(thread)
#else
#define TP_THREAD_LOCAL _Thread_local
#endif

static TP_THREAD_LOCAL const char *latest_cause;

void tp_set_last_error(const char *cause) { latest_cause = cause; }

const char *tokpick_last_error(void) { return latest_cause ? latest_cause : "no call has failed"; }

const char *tokpick_last_error_of(const void *object) {
    const char *cause = object ? *(const char *const *)object : "the object is NULL";
    return cause ? cause : "no call has failed";
}

const char *tokpick_version(void) { return TOKPICK_VERSION; }

const char *tokpick_status_message(tokpick_status status) {
    static const char *const messages[] = {"success",
                                           "an argument is missing or out of range",
                                           "a logit is NaN",
                                           "every token is masked or banned",
                                           "an input is past its limit",
                                           "this CPU or build lacks the instruction set",
                                           "out of memory",
                                           "this build leaves out what the call needs"};
    TP_STATIC_ASSERT(TP_COUNT(messages) == TOKPICK_NOT_BUILT + 1, every_status_has_a_message);
    return (size_t)status < TP_COUNT(messages) ? messages[status] : "unknown status";
}

tokpick_status tp_init_struct(void *out, size_t size, const void *defaults) {
    TP_REQUIRE(out, "the struct to initialise is NULL");
    TP_REQUIRE(size == *(const size_t *)defaults,
               "size must be that of the struct in this release");
    memcpy(out, defaults, size);
    return TOKPICK_OK;
}
