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

const char *tokpick_version(void) { return TOKPICK_VERSION; }

const char *tokpick_status_message(tokpick_status status) {
    static const char *const messages[] = {"success",
                                           "an argument is missing or out of range",
                                           "a logit is NaN",
                                           "every token is masked or banned",
                                           "an input is past its limit",
                                           "this CPU or build lacks the instruction set",
                                           "out of memory",
                                           "this build has no SLEEF"};
    TP_STATIC_ASSERT(TP_COUNT(messages) == TOKPICK_NOT_BUILT + 1, every_status_has_a_message);
    return (size_t)status < TP_COUNT(messages) ? messages[status] : "unknown status";
}

bool tp_read_struct(void *defaults, const void *given, size_t oldest_size) {
    if (!given)
        return false;
    size_t own_size, given_size;
    memcpy(&own_size, defaults, sizeof own_size);
    memcpy(&given_size, given, sizeof given_size);
    if (given_size < oldest_size || given_size > own_size || given_size % sizeof(size_t) != 0)
        return false;
    memcpy(defaults, given, given_size);
    memcpy(defaults, &own_size, sizeof own_size);
    return true;
}
