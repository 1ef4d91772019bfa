#include "tasks.h"

#include <stdio.h>

static task all_tasks[192];
static size_t task_count;

static task *add_task(const char *name, task_call call, unsigned uses, double temperature) {
    task *added = &all_tasks[task_count++];
    *added = (task){.call = call, .uses = uses, .is_quick = true, .params = TOKPICK_PARAMS_INIT};
    snprintf(added->name, sizeof added->name, "%s", name);
    added->params.temperature = temperature;
    return added;
}

static task *add_variant(const task *base, const char *suffix, unsigned uses) {
    task *added = &all_tasks[task_count++];
    *added = *base;
    snprintf(added->name, sizeof added->name, "%.23s+%.23s", base->name, suffix);
    added->uses = uses;
    added->is_quick = false;
    added->recipe = NULL;
    return added;
}

static const task *add_recipe(const char *name, double temperature, int64_t top_k, double top_p,
                              double min_p) {
    unsigned uses = ON_GRID | ON_FEATURES | ON_HARD | ON_HUGE | ON_REAL | ON_SWEEP;
    task *recipe = add_task(name, CALL_SAMPLE, uses, temperature);
    recipe->recipe = recipe;
    recipe->params.top_k = top_k;
    recipe->params.top_p = top_p;
    recipe->params.min_p = min_p;

    add_variant(recipe, "cold", ON_LARGE | ON_FEATURES)->caches = ROW_COLD;
    add_variant(recipe, "f16", ON_FEATURES)->form = AS_F16;
    add_variant(recipe, "bf16", ON_FEATURES)->form = AS_BF16;
    add_variant(recipe, "unaligned", ON_FEATURES)->form = AS_UNALIGNED;
    add_variant(recipe, "mask", ON_FEATURES)->allowed_share = 0.5;
    add_variant(recipe, "sparse-mask", ON_FEATURES)->allowed_share = 0.001;
    return recipe;
}

/* Returns the top-k chain. */
static const task *add_recipes(void) {
    const task *recipes[5];
    recipes[0] = add_recipe("greedy", 0, 0, 1, 0);
    recipes[1] = add_recipe("min-p", 1, 0, 1, 0.05);
    recipes[2] = add_recipe("top-k-chain", 0.8, 40, 0.95, 0.05);
    recipes[3] = add_recipe("temperature", 0.8, 0, 1, 0);
    recipes[4] = add_recipe("top-p", 0.9, 0, 0.95, 0);
    for (size_t i = 0; i < COUNT(recipes); i++) {
        task *after = add_variant(recipes[i], "after-model", ON_REAL | ON_HEADLINE);
        after->recipe = recipes[i];
        after->caches = AFTER_MODEL;
        after->fixed_calls = 16;
    }
    return recipes[2];
}

static void add_kernels(void) {
    unsigned usual = ON_GRID | ON_FEATURES, reported = usual | ON_REAL | ON_HEADLINE;
    add_task("argmax", CALL_ARGMAX, usual, 0);
    add_task("softmax", CALL_SOFTMAX, reported, 1);
    add_task("softmax-precise", CALL_SOFTMAX_PRECISE, ON_FEATURES, 1);
    add_task("log-softmax", CALL_LOG_SOFTMAX, usual, 1);
    add_task("logsumexp", CALL_LOGSUMEXP, usual, 1);
    add_task("top-1000", CALL_TOP_K, reported | ON_HARD, 1)->params.top_k = 1000;
    add_task("top-p-set", CALL_FILTER, usual | ON_HUGE, 0.9)->params.top_p = 0.95;
    add_task("min-p-set", CALL_MIN_P, usual, 1)->params.min_p = 0.05;
}

static void add_extreme_parameters(void) {
    task *first = add_task("top-k-half", CALL_SAMPLE, ON_HARD | ON_HUGE, 1);
    first->half_k = true;
    add_task("top-p-0.9999", CALL_SAMPLE, ON_HARD, 1)->params.top_p = 0.9999;
    add_task("top-p-1e-6", CALL_SAMPLE, ON_HARD, 1)->params.top_p = 1e-6;
    for (task *added = first; added < all_tasks + task_count; added++)
        added->is_quick = false;
}

static task *add_dry(const char *name, task_history history) {
    task *dry = add_task(name, CALL_SAMPLE, ON_FEATURES, 1);
    dry->params.dry_multiplier = 0.8;
    dry->history = history;
    return dry;
}

/* Each alone, and after top-k 40. */
static void add_samplers(void) {
    add_task("k40", CALL_SAMPLE, ON_FEATURES, 1)->params.top_k = 40;
    const task *first = &all_tasks[task_count];
    add_task("typical", CALL_SAMPLE, ON_FEATURES, 1)->params.typical_p = 0.9;
    add_task("top-n-sigma", CALL_SAMPLE, ON_FEATURES, 1)->params.top_n_sigma = 1;
    add_task("epsilon", CALL_SAMPLE, ON_FEATURES, 1)->params.epsilon_cutoff = 3e-4;
    add_task("eta", CALL_SAMPLE, ON_FEATURES, 1)->params.eta_cutoff = 3e-4;
    add_task("xtc", CALL_SAMPLE, ON_FEATURES, 1)->params.xtc_probability = 1;
    add_task("dynatemp", CALL_SAMPLE, ON_FEATURES, 1)->params.dynatemp_range = 0.5;
    add_task("mirostat", CALL_SAMPLE, ON_FEATURES, 1)->params.mirostat_tau = 5;
    const task *last = add_dry("dry", REPEATING_TEXT);
    for (const task *sampler = first; sampler <= last; sampler++)
        add_variant(sampler, "k40", ON_FEATURES)->params.top_k = 40;
    add_dry("dry-32768-same", ONE_TOKEN)->is_quick = false;
}

static task *add_with_chain(const task *chain, const char *name, task_call call) {
    task *added = add_task(name, call, ON_FEATURES, 0);
    added->params = chain->params;
    return added;
}

static task *with_penalties(task *what) {
    what->params.repetition_penalty = 1.1;
    what->params.presence_penalty = 0.2;
    what->params.frequency_penalty = 0.1;
    return what;
}

static void add_decoding(const task *chain) {
    with_penalties(add_with_chain(chain, "penalties", CALL_SAMPLE))->history = DISTINCT_TOKENS;
    task *ngrams = add_with_chain(chain, "no-repeat-ngram", CALL_SAMPLE);
    ngrams->params.no_repeat_ngram = 3;
    ngrams->history = REPEATING_TEXT;

    add_with_chain(chain, "shortlist", CALL_SHORTLIST);
    add_task("logprobs", CALL_LOGPROBS, ON_FEATURES, 1);
    add_with_chain(chain, "chain-then-logprobs", CALL_SAMPLE_THEN_LOGPROBS)->uses |= ON_REAL;
    add_with_chain(chain, "chain-with-logprobs", CALL_SAMPLE_WITH_LOGPROBS)->uses |=
        ON_REAL | ON_HEADLINE;
    add_with_chain(chain, "batch-1-thread", CALL_BATCH)->threads = 1;
    add_with_chain(chain, "batch-2-threads", CALL_BATCH)->threads = 2;
    add_with_chain(chain, "batch-logprobs", CALL_BATCH_LOGPROBS)->threads = 1;
    add_with_chain(chain, "batch-score", CALL_BATCH_SCORE)->threads = 1;
    add_task("stop-strings", CALL_STOP, ON_FEATURES, 0)->fixed_calls = 900;
    add_with_chain(chain, "choice", CALL_CHOICE);
    const task *beams = add_task("beam-step", CALL_BEAMS, ON_FEATURES, 1);
    add_variant(beams, "edits", ON_FEATURES)->history = REPEATING_TEXT;
    add_with_chain(chain, "speculate-match", CALL_MATCH);
    add_with_chain(chain, "speculate-ratio", CALL_RATIO);
}

static void add_orders_and_grammars(const task *chain) {
    static const int32_t stages[] = {TOKPICK_STAGE_MIN_P, TOKPICK_STAGE_TOP_K,
                                     TOKPICK_STAGE_TEMPERATURE, TOKPICK_STAGE_TOP_P};
    task *ordered = add_with_chain(chain, "custom-order", CALL_STEP);
    ordered->params.stages = stages;
    ordered->params.stage_count = COUNT(stages);
    task *adaptive = add_task("adaptive-p", CALL_STEP, ON_FEATURES, 1);
    adaptive->params.adaptive_target = 0.3;
    add_variant(adaptive, "min-p", ON_FEATURES)->params.min_p = 0.05;
    add_with_chain(chain, "grammar", CALL_STEP)->allowed_share = 0.5;
    add_with_chain(chain, "grammar+sparse", CALL_STEP)->allowed_share = 0.001;
}

static task *add_on_prompt(const task *chain, const char *name, task_call call) {
    task *added = add_with_chain(chain, name, call);
    added->uses = ON_STATE;
    added->history = SHORT_PROMPT;
    added->fixed_calls = call == CALL_STEP ? 256 : 16;
    return added;
}

static void add_long_variant(const task *base) {
    add_variant(base, "long", ON_STATE)->history = LONG_PROMPT;
}

/* The report finds these by the first word of their names. */
static void add_sequences(const task *chain) {
    add_long_variant(add_on_prompt(chain, "step-chain", CALL_STEP));
    task *frequency = add_on_prompt(chain, "step-frequency", CALL_STEP);
    frequency->params.frequency_penalty = 0.1;
    add_long_variant(frequency);
    static const int32_t breakers[] = {0, -1, 1, 2};
    task *dry = add_on_prompt(chain, "step-dry", CALL_STEP);
    dry->params.dry_multiplier = 0.8;
    dry->params.dry_breakers = breakers;
    dry->params.dry_breakers_length = COUNT(breakers);
    add_long_variant(dry);
    add_on_prompt(chain, "step-biases", CALL_BIASED_STEP);
    task *endless = with_penalties(add_on_prompt(chain, "step-endless", CALL_STEP));
    endless->params.endless = 1;
    endless->params.penalty_window = 64;

    const task *create = add_on_prompt(chain, "sampler-create", CALL_CREATE);
    with_penalties(add_variant(create, "penalties", ON_STATE));
    add_on_prompt(chain, "sampler-reseed", CALL_RESEED);
    add_long_variant(with_penalties(add_on_prompt(chain, "sampler-clone", CALL_CLONE)));
    add_long_variant(with_penalties(add_on_prompt(chain, "sampler-copy", CALL_COPY)));
    add_long_variant(with_penalties(add_on_prompt(chain, "sampler-reset", CALL_RESET)));
    add_long_variant(with_penalties(add_on_prompt(chain, "sampler-new-turn", CALL_NEW_TURN)));
    add_long_variant(with_penalties(add_on_prompt(chain, "sampler-save", CALL_SAVE)));
    add_long_variant(with_penalties(add_on_prompt(chain, "sampler-restore", CALL_RESTORE)));
}

size_t tasks_list(const task **tasks) {
    if (task_count == 0) {
        const task *chain = add_recipes();
        add_kernels();
        add_extreme_parameters();
        add_samplers();
        add_decoding(chain);
        add_orders_and_grammars(chain);
        add_sequences(chain);
    }
    *tasks = all_tasks;
    return task_count;
}

bool is_plain(const task *what, task_call call) {
    return what->call == call && what->form == AS_F32 && what->allowed_share == 0 &&
           what->caches != ROW_COLD;
}
