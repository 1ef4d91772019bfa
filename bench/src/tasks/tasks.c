#include "tasks.h"

#include <stdio.h>

static task *first, **end = &first;

static task *append(task contents) {
    task *added = *end = bench_allocate(sizeof *added);
    *added = contents;
    added->next = NULL;
    end = &added->next;
    return added;
}

task *task_add(const char *name, unsigned uses, procedure with_tokpick) {
    task *added = append((task){.with_tokpick = with_tokpick, .params = TOKPICK_PARAMS_INIT});
    snprintf(added->name, sizeof added->name, "%s", name);
    added->params.temperature = 1;
    added->uses = uses;
    added->is_quick = uses & ~(unsigned)(ON_HARD | ON_HUGE);
    return added;
}

task *task_add_variant(const task *base, const char *suffix, unsigned uses) {
    task *added = append(*base);
    snprintf(added->name, sizeof added->name, "%.23s+%.23s", base->name, suffix);
    added->uses = uses;
    added->is_quick = false;
    added->recipe = NULL;
    return added;
}

task *with_chain(task *what) {
    what->params.temperature = 0.8;
    what->params.top_k = 40;
    what->params.top_p = 0.95;
    what->params.min_p = 0.05;
    return what;
}

task *with_penalties(task *what) {
    what->params.repetition_penalty = 1.1;
    what->params.presence_penalty = 0.2;
    what->params.frequency_penalty = 0.1;
    return what;
}

const task *tasks_list(void) {
    if (!first) {
        add_row_tasks();
        add_batch_tasks();
        add_decoding_tasks();
        add_sequence_tasks();
    }
    return first;
}
