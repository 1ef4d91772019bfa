/* The example sampler, linked in: plain C that sorts no more than it must. */
#include "user/user.h"

static bool supports(const task *what) { return what->recipe != NULL; }

static void open_plain(job *work) {
    tokpick_engine_recipe recipe = user_recipe(work->what, work->rows->length);
    work->state = tokpick_engine_open(&recipe);
    if (!work->state)
        bench_fail("out of memory");
}

static void run_plain(job *work) {
    work->token = tokpick_engine_sample(work->state, work->row.logits);
}

static void close_plain(job *work) { tokpick_engine_close(work->state); }

AT_START static void add(void) {
    peer_add("plain", supports, (procedure){open_plain, NULL, run_plain, close_plain});
}
