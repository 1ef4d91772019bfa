#include "trace.h"

#include <chrono>
#include <cstdlib>
#include <cstring>

#include "hooks.h"

namespace tokpick_hooks {
namespace {

const char *const setting = std::getenv("TOKPICK_TRACE");
const bool is_tracing = setting && std::strcmp(setting, "1") == 0;

thread_local std::chrono::steady_clock::time_point resumed;
thread_local std::chrono::duration<double, std::micro> elapsed;
thread_local size_t questions;

} // namespace

bool is_enabled() {
    static const bool enabled = [] {
        const char *choice = std::getenv("TOKPICK");
        const bool is_on = !choice || std::strcmp(choice, "0") != 0;
        ANNOUNCE("tokpick %s: %s\n", tokpick_version(), is_on ? "on" : "off, since TOKPICK=0");
        return is_on;
    }();
    return enabled;
}

void trace_head(const tokpick_llama_head *head) {
    if (is_tracing)
        LOG_INF("tokpick: the head computed %zu logits\n", tokpick_llama_head_stats(head).computed);
}

void trace_questions(size_t count) { questions += count; }

void start_clock(llama_context *context) {
    if (!is_tracing)
        return;
    llama_synchronize(context); /* the model may still be running on a GPU */
    questions = 0;
    elapsed = {};
    resume_clock();
}

void pause_clock() {
    if (is_tracing)
        elapsed += std::chrono::steady_clock::now() - resumed;
}

void resume_clock() {
    if (is_tracing)
        resumed = std::chrono::steady_clock::now();
}

void stop_clock() {
    if (!is_tracing)
        return;
    pause_clock();
    LOG_INF("tokpick: sampling took %.1f us, and tokpick asked the grammar about %zu tokens\n",
            elapsed.count(), questions);
}

} // namespace tokpick_hooks
