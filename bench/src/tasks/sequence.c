/* A sampler: a step of a sequence, and what it costs to make, copy and store one. */
#ifdef BENCH_MALLINFO
#include <malloc.h>
#endif

#include "tasks.h"

enum { STEPS_BEFORE_REWIND = 256, BIASES = 100000, CROWD = 1000 };

/* One job is timed at a time. Its sampler holds the task's history. */
static tokpick_sampler *other; /* what a call makes or changes */
static int32_t *tokens;
static size_t token_count, steps, saved_length;
static void *saved;

static void open_sampler(job *work) {
    work->sampler = job_sampler(work, &work->params);
    steps = 0;
}

/* Past the row's length, ids come again. */
static void open_with_biases(job *work) {
    int32_t *ids = job_allocate(BIASES * sizeof *ids);
    double *values = job_allocate(BIASES * sizeof *values);
    for (size_t i = 0; i < BIASES; i++) {
        ids[i] = (int32_t)(i * 104729 % work->rows->length);
        values[i] = (double)(i % 21) / 10 - 1;
    }
    work->params.bias_ids = ids;
    work->params.bias_values = values;
    work->params.bias_count = BIASES;
    open_sampler(work);
}

/* The cheapest grammar that there could be, so that the time is tokpick's: it looks in a mask. */
static void look_in_mask(void *mask, const int32_t *ids, size_t count, uint8_t *legal) {
    for (size_t i = 0; i < count; i++)
        legal[i] = ((const uint32_t *)mask)[ids[i] / 32] >> ids[i] % 32 & 1;
}

/* A task's mask becomes a grammar callback. */
static void prepare_step(job *work) {
    if (!work->params.endless && steps == STEPS_BEFORE_REWIND) {
        bench_require(tokpick_sampler_rewind(work->sampler, steps));
        steps = 0;
    }
    steps++;
    tokpick_sampler_reseed(work->sampler, work->position, 0);
    if (work->row.mask) {
        work->row.grammar = look_in_mask;
        work->row.grammar_context = (void *)work->row.mask;
        work->row.mask = NULL;
        work->row.mask_words = 0;
    }
}

static void step(job *work) {
    bench_require(tokpick_sampler_sample(work->sampler, work->ws, &work->row, &work->token));
    bench_require(tokpick_sampler_accept(work->sampler, work->token));
}

static void create(job *work) {
    size_t room = task_room(work->what, token_count);
    bench_require(tokpick_sampler_create(&work->params, work->rows->length, room, &other));
    bench_require(tokpick_sampler_prompt(other, tokens, token_count));
}

/* What the allocator has handed out, touched or not. Only glibc says. */
static double megabytes_in_use(void) {
#ifdef BENCH_MALLINFO
    struct mallinfo2 heap = mallinfo2();
    return 1e-6 * (double)(heap.uordblks + heap.hblkhd);
#else
    return 0;
#endif
}

static void weigh_crowd(job *work) {
    tokens = job_tokens(work, &token_count);
    tokpick_sampler *crowd[CROWD];
    double before = megabytes_in_use();
    for (size_t i = 0; i < CROWD; i++) {
        create(work);
        crowd[i] = other;
    }
    work->megabytes = megabytes_in_use() - before;
    for (size_t i = 0; i < CROWD; i++)
        tokpick_sampler_destroy(crowd[i]);
    other = NULL;
}

static void destroy_other(job *work) {
    (void)work;
    tokpick_sampler_destroy(other);
    other = NULL;
}

static void make_clone(job *work) { bench_require(tokpick_sampler_clone(work->sampler, &other)); }

static void clone_afresh(job *work) {
    destroy_other(work);
    make_clone(work);
}

static void copy(job *work) { bench_require(tokpick_sampler_copy(other, work->sampler)); }

static void reset(job *work) {
    (void)work;
    tokpick_sampler_reset(other);
}

static void new_turn(job *work) {
    (void)work;
    tokpick_sampler_new_turn(other);
}

static void reseed(job *work) {
    tokpick_sampler_reseed(work->sampler, tokpick_stream_seed(1, work->position), 0);
}

static void save(job *work) {
    bench_require(tokpick_sampler_save(work->sampler, saved, saved_length, &saved_length));
}

static void open_saved(job *work) {
    open_sampler(work);
    bench_require(tokpick_sampler_save(work->sampler, NULL, 0, &saved_length));
    saved = job_allocate(saved_length);
    save(work);
}

static void restore(job *work) {
    (void)work;
    bench_require(tokpick_sampler_restore(saved, saved_length, &other));
}

static task *add_step(const char *name) {
    return task_add(name, ON_FEATURES, (procedure){open_sampler, prepare_step, step, NULL});
}

/* The report finds these by the first word of their names. */
static task *add_on_prompt(const char *name, job_step *open, job_step *prepare, job_step *run) {
    task *added = task_add(name, ON_STATE, (procedure){open, prepare, run, destroy_other});
    added->history = SHORT_PROMPT;
    added->fixed_calls = run == step && open == open_sampler ? STEPS_BEFORE_REWIND : 16;
    return with_chain(added);
}

static void add_long_variant(const task *base) {
    task_add_variant(base, "long", ON_STATE)->history = LONG_PROMPT;
}

static void add_orders_and_grammars(void) {
    static const int32_t stages[] = {TOKPICK_STAGE_MIN_P, TOKPICK_STAGE_TOP_K,
                                     TOKPICK_STAGE_TEMPERATURE, TOKPICK_STAGE_TOP_P};
    task *ordered = with_chain(add_step("custom-order"));
    ordered->params.stages = stages;
    ordered->params.stage_count = COUNT(stages);
    task *adaptive = add_step("adaptive-p");
    adaptive->params.adaptive_target = 0.3;
    task_add_variant(adaptive, "min-p", ON_FEATURES)->params.min_p = 0.05;
    with_chain(add_step("grammar"))->allowed_share = 0.5;
    with_chain(add_step("grammar+sparse"))->allowed_share = 0.001;
}

static void add_steps_on_prompts(void) {
    add_long_variant(add_on_prompt("step-chain", open_sampler, prepare_step, step));
    task *frequency = add_on_prompt("step-frequency", open_sampler, prepare_step, step);
    frequency->params.frequency_penalty = 0.1;
    add_long_variant(frequency);
    static const int32_t breakers[] = {0, -1, 1, 2};
    task *dry = add_on_prompt("step-dry", open_sampler, prepare_step, step);
    dry->params.dry_multiplier = 0.8;
    dry->params.dry_breakers = breakers;
    dry->params.dry_breakers_length = COUNT(breakers);
    add_long_variant(dry);
    add_on_prompt("step-biases", open_with_biases, prepare_step, step);
    task *endless = with_penalties(add_on_prompt("step-endless", open_sampler, prepare_step, step));
    endless->params.endless = 1;
    endless->params.penalty_window = 64;
}

static void add_upkeep(const char *name, job_step *open, job_step *prepare, job_step *run) {
    add_long_variant(with_penalties(add_on_prompt(name, open, prepare, run)));
}

void add_sequence_tasks(void) {
    add_orders_and_grammars();
    add_steps_on_prompts();
    const task *creation = add_on_prompt("sampler-create", weigh_crowd, destroy_other, create);
    with_penalties(task_add_variant(creation, "penalties", ON_STATE));
    add_on_prompt("sampler-reseed", open_sampler, NULL, reseed);
    add_upkeep("sampler-clone", open_sampler, destroy_other, make_clone);
    add_upkeep("sampler-copy", open_sampler, clone_afresh, copy);
    add_upkeep("sampler-reset", open_sampler, clone_afresh, reset);
    add_upkeep("sampler-new-turn", open_sampler, clone_afresh, new_turn);
    add_upkeep("sampler-save", open_saved, NULL, save);
    add_upkeep("sampler-restore", open_saved, destroy_other, restore);
}
