/* Gives the programs' contexts the adapter's heads. They decode and sample on one thread. */
#include <cinttypes>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "common.h"
#include "hooks.h"
#include "tokpick_llama_head.h"
#include "trace.h"

namespace tokpick_hooks {
namespace {

bool are_heads_allowed;
std::map<const llama_context *, tokpick_llama_head *> heads;

/* A head's callback makes llama.cpp wait for each backend in turn, which would slow a GPU. */
const char *obstacle_in(const common_params &params) {
    const char *setting = std::getenv("TOKPICK_HEAD");
    if (setting && std::strcmp(setting, "0") == 0)
        return "TOKPICK_HEAD=0";
    const bool has_gpu = params.devices.empty()
                             ? ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_GPU) ||
                                   ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_IGPU)
                             : params.devices[0] != nullptr;
    if (has_gpu && params.n_gpu_layers != 0)
        return "the model runs on a GPU";
    return params.embedding ? "the model gives embeddings" : nullptr;
}

/* Such as "served 950 of 1000 steps, unbuilt 48, trial 2". It is empty if there is no news. */
std::string summary_of(const tokpick_llama_head *head) {
    const tokpick_head_stats stats = tokpick_llama_head_stats(head);
    const uint64_t total = std::accumulate(stats.steps, std::end(stats.steps), uint64_t(0));
    const char *obstacle = tokpick_llama_head_obstacle(head);
    if (total == 0 && !obstacle)
        return {};
    std::string text = string_format("served %" PRIu64 " of %" PRIu64 " steps",
                                     stats.steps[TOKPICK_HEAD_SERVES], total);
    for (int verdict = TOKPICK_HEAD_SERVES + 1; verdict < TOKPICK_HEAD_VERDICTS; verdict++)
        if (stats.steps[verdict] > 0)
            text +=
                string_format(", %s %" PRIu64, stats.verdict_names[verdict], stats.steps[verdict]);
    return obstacle ? text + "; it is off, since " + obstacle : text;
}

} // namespace

void allow_heads() { are_heads_allowed = true; }

llama_context *owned_head::create_context(const common_params &params, llama_model *model,
                                          llama_context_params options) {
    tokpick_llama_head *head = nullptr;
    if (are_heads_allowed && is_enabled()) {
        const char *obstacle = obstacle_in(params);
        if (obstacle || tokpick_llama_head_create(params.model.path.c_str(), &options, &head))
            LOG_INF("tokpick: the head is off: %s\n",
                    obstacle ? obstacle : "its callback is taken");
    }
    context = llama_init_from_model(model, options);
    if (context && head)
        heads[context] = head;
    else
        tokpick_llama_head_destroy(head);
    return context;
}

owned_head::~owned_head() {
    if (tokpick_llama_head *head = head_of(context)) {
        if (const std::string summary = summary_of(head); !summary.empty())
            ANNOUNCE("tokpick: in all, a head %s\n", summary.c_str());
        heads.erase(context);
        tokpick_llama_head_destroy(head);
    }
}

tokpick_llama_head *head_of(const llama_context *context) {
    const auto found = heads.find(context);
    return found == heads.end() ? nullptr : found->second;
}

void leave_to_speech(llama_context *context) {
    if (head_of(context))
        LOG_INF("tokpick: the head is off: the model speaks\n");
    tokpick_llama_head_pause(head_of(context), true);
}

void log_head(const llama_context *context, const char *whose) {
    if (const std::string summary = summary_of(head_of(context)); !summary.empty())
        LOG_INF("tokpick: %s head has %s\n", whose, summary.c_str());
}

void attach_threads(llama_context *context, ggml_threadpool_t pool, ggml_threadpool_t batch_pool) {
    tokpick_llama_head_use_threadpool(head_of(context), pool);
    llama_attach_threadpool(context, pool, batch_pool);
}

float *get_logits(llama_context *context, int32_t index) {
    return tokpick_llama_head_logits(head_of(context), context, index);
}

} // namespace tokpick_hooks
