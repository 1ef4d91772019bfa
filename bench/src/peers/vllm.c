/* vLLM's x86 kernels, which tools/install-peers.sh compiles behind one function. They write to the
 * row, so they get a copy. */
#include <dlfcn.h>
#include <string.h>

#include "peers.h"

static int32_t (*sample)(float *logits, int64_t length, float temperature, float top_p,
                         uint64_t seed);

static void start(peer *self, tokpick_isa isa) {
    (void)self;
    sample = (__typeof__(sample))dlsym(peer_library(NATIVE_BUILD("vllm", isa)), "vllm_sample");
}

/* Its greedy step and its min-p are torch's, which python_peers.py times. */
static bool supports(const task *what) {
    return what->recipe && what->params.temperature > 0 && what->params.min_p == 0;
}

static void copy_row(job *work) {
    memcpy(work->values, work->row.logits, work->row.length * sizeof(float));
}

static void run(job *work) {
    work->token = sample(work->values, (int64_t)work->row.length, (float)work->params.temperature,
                         (float)work->params.top_p, work->position);
}

AT_START static void add(void) {
    if (!peer_is_installed(NATIVE_BUILD("vllm", TOKPICK_ISA_AUTO)))
        return;
    peer *vllm = peer_add("vllm", supports, (procedure){.prepare = copy_row, .run = run});
    vllm->version = "0.36.0";
    vllm->needs_vectors = true;
    vllm->start = start;
}
