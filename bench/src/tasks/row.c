/* Calls on one row. */
#include "tasks.h"

static size_t count; /* of a call's results, which nothing reads */

static void sample(job *work) {
    bench_require(tokpick_sample(work->ws, &work->row, &work->params, 0, &work->token));
}

static void filter(job *work) {
    bench_require(tokpick_filter(work->ws, &work->row, &work->params, work->values));
}

static void argmax(job *work) { bench_require(tokpick_argmax(work->ws, &work->row, &work->token)); }

static void softmax(job *work) {
    bench_require(tokpick_softmax(work->ws, &work->row, 1, work->values));
}

#ifdef TOKPICK_SLEEF
static void softmax_precise(job *work) {
    bench_require(tokpick_softmax_precise(work->ws, &work->row, 1, work->values));
}
#endif

static void log_softmax(job *work) {
    bench_require(tokpick_log_softmax(work->ws, &work->row, 1, work->values));
}

static void logsumexp(job *work) {
    bench_require(tokpick_logsumexp(work->ws, &work->row, &(double){0}));
}

static void top_k(job *work) {
    size_t k = (size_t)work->params.top_k;
    bench_require(tokpick_top_k(work->ws, &work->row, k, work->ids, work->values, &count));
}

static void min_p(job *work) {
    bench_require(tokpick_min_p(work->ws, &work->row, 1, work->params.min_p, work->ids, &count));
}

static void shortlist(job *work) {
    bench_require(tokpick_shortlist(work->ws, &work->row, &work->params, 40, work->ids, NULL,
                                    work->values, &count));
}

static void logprobs(job *work) {
    bench_require(tokpick_logprobs(work->ws, &work->row, NULL, 0, NULL, TOP_LOGPROBS, work->ids,
                                   work->values, &count));
}

static void sample_then_logprobs(job *work) {
    sample(work);
    bench_require(tokpick_logprobs(work->ws, &work->row, NULL, work->token, &(float){0},
                                   TOP_LOGPROBS, work->ids, work->values, &count));
}

/* The token, its logprob, and whatever else `outputs` asks for. */
static void step(job *work, tokpick_outputs outputs) {
    outputs.size = sizeof outputs;
    outputs.tokens = &work->token;
    outputs.logprobs = &(float){0};
    bench_require(tokpick_step(work->ws, &work->row, &work->params, 0, &outputs));
}

static void sample_with_logprobs(job *work) {
    step(work, (tokpick_outputs){
                   .top_n = TOP_LOGPROBS, .top_ids = work->ids, .top_logprobs = work->values});
}

static void sample_with_logprob(job *work) { step(work, (tokpick_outputs){0}); }

static void sample_with_entropy(job *work) {
    step(work, (tokpick_outputs){.entropies = work->values});
}

static void sample_with_unfiltered(job *work) {
    step(work, (tokpick_outputs){.scores = TOKPICK_UNFILTERED_LOGPROBS});
}

static void change_seed(job *work) {
    work->params.seed = work->position;
    if (work->sampler)
        bench_require(tokpick_sampler_set_params(work->sampler, &work->params));
}

static void open_sampler(job *work) { work->sampler = job_sampler(work, &work->params); }

static void sample_after_history(job *work) {
    bench_require(tokpick_sampler_sample(work->sampler, work->ws, &work->row, &work->token));
}

static task *add_call(const char *name, unsigned uses, job_step *run, task_result result) {
    task *added = task_add(name, uses, (procedure){.prepare = change_seed, .run = run});
    added->result = result;
    return added;
}

static task *add_draw(const char *name, unsigned uses) {
    return add_call(name, uses, sample, A_TOKEN);
}

static task *add_draw_after(const char *name, task_history history) {
    task *added = add_call(name, ON_FEATURES, sample_after_history, A_TOKEN);
    added->with_tokpick.open = open_sampler;
    added->history = history;
    return added;
}

static task *add_recipe(const char *name, double temperature, int64_t k, double top_p,
                        double least_p) {
    task *recipe = add_draw(name, ON_GRID | ON_FEATURES | ON_HARD | ON_HUGE | ON_REAL | ON_SWEEP);
    recipe->recipe = recipe;
    recipe->params.temperature = temperature;
    recipe->params.top_k = k;
    recipe->params.top_p = top_p;
    recipe->params.min_p = least_p;

    task_add_variant(recipe, "cold", ON_LARGE | ON_FEATURES)->caches = ROW_COLD;
    task_add_variant(recipe, "f16", ON_FEATURES)->form = AS_F16;
    task_add_variant(recipe, "bf16", ON_FEATURES)->form = AS_BF16;
    task_add_variant(recipe, "unaligned", ON_FEATURES)->form = AS_UNALIGNED;
    task_add_variant(recipe, "mask", ON_FEATURES)->allowed_share = 0.5;
    task_add_variant(recipe, "sparse-mask", ON_FEATURES)->allowed_share = 0.001;
    return recipe;
}

static void add_recipes(void) {
    const task *first = add_recipe("greedy", 0, 0, 1, 0);
    add_recipe("min-p", 1, 0, 1, 0.05);
    add_recipe("top-k-chain", 0.8, 40, 0.95, 0.05);
    add_recipe("temperature", 0.8, 0, 1, 0);
    add_recipe("top-p", 0.9, 0, 0.95, 0);
    for (const task *each = first; each; each = each->next) {
        if (each->recipe == each) {
            task *after = task_add_variant(each, "after-model", ON_REAL | ON_HEADLINE);
            after->recipe = each;
            after->caches = AFTER_MODEL;
            after->fixed_calls = 16;
        }
    }
}

static void add_kernels(void) {
    unsigned usual = ON_GRID | ON_FEATURES, reported = usual | ON_REAL | ON_HEADLINE;
    add_call("argmax", usual, argmax, THE_ARGMAX)->params.temperature = 0;
    add_call("softmax", reported, softmax, THE_SOFTMAX);
#ifdef TOKPICK_SLEEF
    add_call("softmax-precise", ON_FEATURES, softmax_precise, FOR_NO_PEER);
#endif
    add_call("log-softmax", usual, log_softmax, FOR_NO_PEER);
    add_call("logsumexp", usual, logsumexp, FOR_NO_PEER);
    add_call("top-1000", reported | ON_HARD, top_k, THE_TOP_K)->params.top_k = 1000;
    task *nucleus = add_call("top-p-set", usual | ON_HUGE, filter, FOR_NO_PEER);
    nucleus->params.temperature = 0.9;
    nucleus->params.top_p = 0.95;
    add_call("min-p-set", usual, min_p, FOR_NO_PEER)->params.min_p = 0.05;
}

/* Each alone, and after top-k 40. */
static void add_filters(void) {
    task *k40 = add_draw("k40", ON_FEATURES);
    k40->params.top_k = 40;
    add_draw("typical", ON_FEATURES)->params.typical_p = 0.9;
    add_draw("top-n-sigma", ON_FEATURES)->params.top_n_sigma = 1;
    add_draw("epsilon", ON_FEATURES)->params.epsilon_cutoff = 3e-4;
    add_draw("eta", ON_FEATURES)->params.eta_cutoff = 3e-4;
    add_draw("xtc", ON_FEATURES)->params.xtc_probability = 1;
    add_draw("dynatemp", ON_FEATURES)->params.dynatemp_range = 0.5;
    add_draw_after("mirostat", NO_HISTORY)->params.mirostat_tau = 5;
    add_draw_after("dry", REPEATING_TEXT)->params.dry_multiplier = 0.8;
    for (const task *alone = k40->next; alone->params.top_k == 0; alone = alone->next)
        task_add_variant(alone, "k40", ON_FEATURES)->params.top_k = 40;
}

void add_row_tasks(void) {
    add_recipes();
    add_kernels();
    add_draw("top-k-half", ON_HARD | ON_HUGE)->half_k = true;
    add_draw("top-p-0.9999", ON_HARD)->params.top_p = 0.9999;
    add_draw("top-p-1e-6", ON_HARD)->params.top_p = 1e-6;
    add_filters();
    task *same = add_draw_after("dry-32768-same", ONE_TOKEN);
    same->params.dry_multiplier = 0.8;
    same->is_quick = false;
    with_penalties(with_chain(add_draw_after("penalties", DISTINCT_TOKENS)));
    with_chain(add_draw_after("no-repeat-ngram", REPEATING_TEXT))->params.no_repeat_ngram = 3;

    with_chain(add_call("shortlist", ON_FEATURES, shortlist, FOR_NO_PEER));
    add_call("logprobs", ON_FEATURES, logprobs, FOR_NO_PEER);
    unsigned real = ON_FEATURES | ON_REAL, reported = real | ON_HEADLINE;
    with_chain(add_call("chain-then-logprobs", real, sample_then_logprobs, FOR_NO_PEER));
    with_chain(add_call("chain-with-logprobs", reported, sample_with_logprobs, FOR_NO_PEER));
    with_chain(add_call("chain-with-unfiltered", real, sample_with_unfiltered, FOR_NO_PEER));
    add_call("greedy-with-logprob", real, sample_with_logprob, FOR_NO_PEER)->params.temperature = 0;
    add_call("greedy-with-entropy", real, sample_with_entropy, FOR_NO_PEER)->params.temperature = 0;
}
