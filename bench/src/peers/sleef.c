/* A softmax on SLEEF's 1-ULP float exp, to set the library's own exp against. */
#include <math.h>
#include <string.h>

#include "peers.h"

#if defined(__x86_64__) || defined(__aarch64__)

/* `out` is whole cache lines, as job_allocate gives them. */
#define DEFINE_SOFTMAX(name, target, lanes, sleef_exp)                                             \
    typedef float name##_vector __attribute__((vector_size(4 * (lanes))));                         \
    target name##_vector sleef_exp(name##_vector);                                                 \
    target static void name(const float *logits, size_t length, float top, float *out) {           \
        name##_vector some, sums = {0};                                                            \
        double total = 0;                                                                          \
        size_t i = 0;                                                                              \
        for (; i + (lanes) <= length; i += (lanes)) {                                              \
            memcpy(&some, logits + i, sizeof some);                                                \
            sums += some = sleef_exp(some - top);                                                  \
            memcpy(out + i, &some, sizeof some);                                                   \
        }                                                                                          \
        for (; i < length; i++)                                                                    \
            total += out[i] = expf(logits[i] - top);                                               \
        for (size_t lane = 0; lane < (lanes); lane++)                                              \
            total += sums[lane];                                                                   \
        name##_vector *vectors = (name##_vector *)out;                                             \
        for (i = 0; i < (length + (lanes)-1) / (lanes); i++)                                       \
            vectors[i] *= (float)(1 / total);                                                      \
    }

#if defined(__x86_64__)
DEFINE_SOFTMAX(widest, __attribute__((target("avx512f"))), 16, Sleef_expf16_u10avx512f)
DEFINE_SOFTMAX(wide, __attribute__((target("avx2"))), 8, Sleef_expf8_u10avx2)
#define SOFTMAX_FOR(isa) ((isa) == TOKPICK_ISA_AVX512 ? widest : wide)
#else
DEFINE_SOFTMAX(narrow, , 4, Sleef_expf4_u10)
#define SOFTMAX_FOR(isa) narrow
#endif

static bool supports(const task *what) { return is_plain(what, THE_SOFTMAX); }

/* The maximum comes from tokpick, so that only the exp differs. */
static void run(job *work) {
    const float *logits = work->row.logits;
    bench_require(tokpick_argmax(work->ws, &work->row, &work->token));
    SOFTMAX_FOR(work->isa)(logits, work->row.length, logits[work->token], work->values);
}

AT_START static void add(void) {
    peer *sleef = peer_add("sleef", supports, (procedure){.run = run});
    sleef->needs_vectors = true;
    sleef->version = BENCH_SLEEF_VERSION;
}
#endif
