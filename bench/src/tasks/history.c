/* The invented tokens that a task's sampler has seen. */
#include "random.h"
#include "tasks.h"

enum { OUTPUT_AFTER_PROMPT = 200, LEAST_ROOM = 4096 };

/* Words come from 200 in the repeating text, and by Zipf's law from all in a prompt. */
static size_t next_word(task_history history, rng *random, size_t index, size_t length) {
    if (history == DISTINCT_TOKENS)
        return index;
    if (history == REPEATING_TEXT)
        return rng_below(random, 200);
    return (size_t)pow((double)length, rng_uniform(random, 0, 1)) - 1;
}

/* Text copies its own past a third of the time. Its commonest word is token 0. */
int32_t *job_tokens(const job *work, size_t *count) {
    static const size_t counts[] = {[DISTINCT_TOKENS] = 1000,
                                    [REPEATING_TEXT] = 1024,
                                    [ONE_TOKEN] = 32768,
                                    [SHORT_PROMPT] = 2000 + OUTPUT_AFTER_PROMPT,
                                    [LONG_PROMPT] = 200000 + OUTPUT_AFTER_PROMPT};
    task_history history = work->what->history;
    size_t length = work->rows->length;
    *count = counts[history];
    int32_t *tokens = job_allocate(*count * sizeof *tokens);
    rng random = {length};
    for (size_t i = 0; i < *count && history != ONE_TOKEN; i++) {
        size_t word = next_word(history, &random, i, length);
        bool copies = history != DISTINCT_TOKENS && i >= 100 && (*count - 1 - i) % 18 < 6;
        tokens[i] = copies ? tokens[i - 100] : (int32_t)(word * 104729 % length);
    }
    return tokens;
}

/* An endless sampler is full from the start, so that its steps include the forgetting. */
size_t task_room(const task *what, size_t count) {
    if (what->params.endless)
        return 2 * (size_t)what->params.penalty_window;
    return (count / LEAST_ROOM + 1) * LEAST_ROOM;
}

tokpick_sampler *job_sampler(const job *work, const tokpick_params *params) {
    size_t count;
    int32_t *tokens = job_tokens(work, &count);
    size_t room = task_room(work->what, count);
    size_t prompt_length = work->what->history >= SHORT_PROMPT ? count - OUTPUT_AFTER_PROMPT : 0;
    tokpick_sampler *sampler;
    bench_require(tokpick_sampler_create(params, work->rows->length, room, &sampler));
    bench_require(tokpick_sampler_prompt(sampler, tokens, prompt_length));
    for (size_t i = prompt_length; i < count; i++)
        bench_require(tokpick_sampler_accept(sampler, tokens[i]));
    return sampler;
}
