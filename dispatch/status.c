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
    switch (status) {
    case TOKPICK_OK:
        return "success";
    case TOKPICK_BAD_ARGUMENT:
        return "an argument is missing or out of range";
    case TOKPICK_NAN_LOGIT:
        return "a logit is NaN";
    case TOKPICK_NO_CANDIDATE:
        return "every token is masked or banned";
    case TOKPICK_TOO_LARGE:
        return "an input is past its limit";
    case TOKPICK_UNSUPPORTED_ISA:
        return "this CPU or build lacks the instruction set";
    case TOKPICK_OUT_OF_MEMORY:
        return "out of memory";
    case TOKPICK_NOT_BUILT:
        return "this build has no SLEEF";
    }
    return "unknown status";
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
