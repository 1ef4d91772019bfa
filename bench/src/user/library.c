#define _XOPEN_SOURCE 700
#include "user.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

user_library users;

static void *needed_from(void *handle, const char *name) {
    void *function = dlsym(handle, name);
    if (!function)
        bench_fail("it does not export %s; see tokpick_engine.h", name);
    return function;
}

tokpick_engine_recipe user_recipe(const task *what, size_t vocab) {
    const tokpick_params *p = &what->params;
    return (tokpick_engine_recipe){vocab, (size_t)p->top_k, p->temperature, p->top_p, p->min_p};
}

static void open_users(job *work) {
    tokpick_engine_recipe recipe = user_recipe(work->what, work->rows->length);
    work->may_wait = true;
    work->state = users.open(&recipe);
    if (!work->state)
        bench_fail("tokpick_engine_open declines what it took before");
}

static void run(job *work) { work->token = users.sample(work->state, work->row.logits); }

static void close_users(job *work) { users.close(work->state); }

const peer *user_load(const char *path) {
    bench_subject(path);
    char *full_path = realpath(path, NULL); /* dlopen would not look for a bare name here */
    if (!full_path)
        bench_fail("%s", strerror(errno));
    void *handle = dlopen(full_path, RTLD_NOW);
    free(full_path);
    if (!handle)
        bench_fail("it does not load as a shared library (%s)", dlerror());
    users.open = needed_from(handle, "tokpick_engine_open");
    users.sample = needed_from(handle, "tokpick_engine_sample");
    users.keep = dlsym(handle, "tokpick_engine_keep");
    users.close = needed_from(handle, "tokpick_engine_close");
    bench_subject(NULL);
    peer *added =
        peer_add("yours", user_has_passed, (procedure){open_users, NULL, run, close_users});
    added->from = NO_PEERS;
    return added;
}
