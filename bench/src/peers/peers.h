/* What tokpick is timed beside. A peer is one file of this folder, which adds itself. */
#ifndef TOKPICK_BENCH_PEERS_H
#define TOKPICK_BENCH_PEERS_H

#include "tasks/tasks.h"

/* How far sums in float32 may move top-p's line, as a probability. */
#define TOP_P_LEEWAY 0.002

/* Marks the function that adds a file's peers. They come in the order of meson.build. */
#define AT_START __attribute__((constructor))

/* A suite's choice. WHOLE_PEERS are those that do all of a task's work. */
typedef enum peer_choice { NO_PEERS, SORT_ONLY, WHOLE_PEERS, ALL_PEERS } peer_choice;

typedef struct peer {
    const char *name;
    bool (*supports)(const task *what);
    procedure steps;
    peer_choice from;    /* the least choice that has it; WHOLE_PEERS at first */
    bool needs_vectors;  /* it cannot be held to scalar code */
    const char *version; /* for a saved run; or NULL */
    /* Optional. Holds it to an instruction set, once for the process, and may set its version. */
    void (*start)(struct peer *self, tokpick_isa isa);
    /* For one that is inexact by design: changes `kept` to describe the set that it keeps. */
    void (*widen)(const job *work, tokpick_params *kept);
    struct peer *next;
} peer;

peer *peer_add(const char *name, bool (*supports)(const task *what), procedure steps);
/* The first of them. */
peer *peers_list(void);

/* The path of a library that tools/install-peers.sh compiled, held to tokpick's instruction set. */
#define NATIVE_BUILD(name, isa)                                                                    \
    ((isa) == TOKPICK_ISA_AVX2 && tokpick_isa_supported(TOKPICK_ISA_AVX512)                        \
         ? BENCH_PEERS "/lib/lib" name "-native-avx2.so"                                           \
         : BENCH_PEERS "/lib/lib" name "-native.so")

bool peer_is_installed(const char *path);
/* Opens a shared library, or fails. */
void *peer_library(const char *path);

/* Whether the task is for this result, from a plain f32 row in cache: all that peers take. */
bool is_plain(const task *what, task_result result);

/* A peer's time counts only if its result for work->row agrees with tokpick's. Fails otherwise. */
void peer_check(const peer *who, const job *work);

#endif
