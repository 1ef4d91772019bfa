#define _XOPEN_SOURCE 700
#include "guest.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static guest_library library;
static const task *admitted[16];
static size_t admitted_count;

static void *needed_from(void *handle, const char *name) {
    void *function = dlsym(handle, name);
    if (!function)
        bench_fail("it does not export %s; see tokpick_engine.h", name);
    return function;
}

const guest_library *guest_load(const char *path) {
    bench_subject(path);
    char *full_path = realpath(path, NULL); /* dlopen would not look for a bare name here */
    if (!full_path)
        bench_fail("%s", strerror(errno));
    void *handle = dlopen(full_path, RTLD_NOW);
    free(full_path);
    if (!handle)
        bench_fail("it does not load as a shared library (%s)", dlerror());
    library.open = needed_from(handle, "tokpick_engine_open");
    library.sample = needed_from(handle, "tokpick_engine_sample");
    library.keep = dlsym(handle, "tokpick_engine_keep");
    library.close = needed_from(handle, "tokpick_engine_close");
    bench_subject(NULL);
    return &library;
}

void guest_admit(const task *recipe) {
    if (admitted_count < COUNT(admitted))
        admitted[admitted_count++] = recipe;
}

tokpick_engine_recipe guest_recipe(const task *what, size_t vocab) {
    const tokpick_params *p = &what->params;
    return (tokpick_engine_recipe){vocab, (size_t)p->top_k, p->temperature, p->top_p, p->min_p};
}

static bool supports(const task *what) {
    for (size_t i = 0; i < admitted_count; i++)
        if (what->recipe == admitted[i])
            return true;
    return false;
}

static void open_guest(job *work) {
    tokpick_engine_recipe recipe = guest_recipe(work->what, work->rows->length);
    work->may_wait = true;
    work->state = library.open(&recipe);
    if (!work->state)
        bench_fail("tokpick_engine_open declines what it took before");
}

static void run_guest(job *work) { work->token = library.sample(work->state, work->row.logits); }

static void close_guest(job *work) { library.close(work->state); }

const engine guest_engine = {"yours", supports, open_guest, NULL, run_guest, close_guest};
