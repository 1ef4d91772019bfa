#include <float.h>
#include <string.h>

#include "reference.h"

static size_t window_start(const scenario *step, int64_t window) {
    return window > 0 && (uint64_t)window < step->history_length
               ? step->history_length - (size_t)window
               : 0;
}

/* Steps through sequences: *length is that of the one that begins at *at. */
static bool next_sequence(const int32_t *ids, size_t count, size_t *at, size_t *length) {
    *at += *length ? *length + 1 : 0;
    for (*length = 0; *at + *length < count && ids[*at + *length] >= 0;)
        ++*length;
    return *length > 0;
}

static bool history_has(const scenario *step, size_t start, const int32_t *ids, size_t length) {
    return start + length <= step->history_length &&
           memcmp(step->history + start, ids, length * sizeof *ids) == 0;
}

/* How many tokens before `index`, from `first` on, equal the history's last ones. */
static size_t repeat_before(const scenario *step, size_t first, size_t index) {
    size_t length = 0;
    while (index - length > first &&
           step->history[index - 1 - length] == step->history[step->history_length - 1 - length])
        length++;
    return length;
}

static double dry_penalty(const scenario *step, int32_t id) {
    const tokpick_params *p = &step->params;
    size_t first = window_start(step, p->dry_window), limit = SIZE_MAX, repeat = 0;
    for (size_t start = first; start < step->history_length; start++) {
        size_t longest = 0;
        for (size_t at = 0, n = 0;
             next_sequence(p->dry_breakers, p->dry_breakers_length, &at, &n);) {
            if (n == 1 && p->dry_breakers[at] == id)
                return 0;
            if (n > longest && history_has(step, start, p->dry_breakers + at, n))
                longest = n;
        }
        if (longest > 0)
            limit = step->history_length - start - longest;
    }
    for (size_t i = first; i < step->history_length; i++)
        if (step->history[i] == id && repeat_before(step, first, i) > repeat)
            repeat = repeat_before(step, first, i);
    double exponent = (double)(repeat < limit ? repeat : limit) - (double)p->dry_allowed_length;
    if (exponent < 0 || p->dry_multiplier == 0)
        return 0;
    double most = floor(88.7228391 / log(p->dry_base));
    return fmin(DBL_MAX,
                p->dry_multiplier * pow(p->dry_base, most >= 1 ? fmin(exponent, most) : exponent));
}

static bool is_banned(const scenario *step, int32_t id, bool keeps_minimum) {
    const tokpick_params *p = &step->params;
    const tokpick_row *row = &step->row;
    bool banned = p->allowed_ids != NULL;
    for (size_t i = 0; banned && i < p->allowed_count; i++)
        banned = p->allowed_ids[i] != id;
    banned |=
        row->mask && ((size_t)id / 32 >= row->mask_words || !(row->mask[id / 32] >> id % 32 & 1));
    for (size_t i = 0; i < p->bias_count; i++)
        banned |= p->bias_ids[i] == id && p->bias_values[i] == -INFINITY;
    for (size_t i = 0; keeps_minimum && i < p->end_token_count; i++)
        banned |= p->end_tokens[i] == id &&
                  (int64_t)(step->history_length - step->prompt_length) < p->min_tokens;
    for (size_t i = 0; p->no_repeat_ngram > 0 && i < step->history_length; i++)
        banned |=
            step->history[i] == id && (int64_t)repeat_before(step, 0, i) >= p->no_repeat_ngram - 1;
    size_t searched =
        step->history_length - (p->order == TOKPICK_ORDER_VLLM ? step->prompt_length : 0);
    for (size_t at = 0, n = 0; next_sequence(p->bad_words, p->bad_words_length, &at, &n);)
        banned |= p->bad_words[at + n - 1] == id && n - 1 <= searched &&
                  history_has(step, step->history_length - (n - 1), p->bad_words + at, n - 1);
    return banned;
}

static double flushed(float logit) { return fabsf(logit) < FLT_MIN ? 0 : logit; }

static float edited_logit(const scenario *step, int32_t id, bool keeps_minimum) {
    const tokpick_params *p = &step->params;
    if (is_banned(step, id, keeps_minimum))
        return -INFINITY;
    if (!isfinite(step->logits[id]))
        return step->logits[id];

    double bias = 0, count = 0;
    for (size_t i = 0; i < p->bias_count; i++) {
        if (p->bias_ids[i] == id && p->bias_values[i] == INFINITY)
            return INFINITY;
        bias += p->bias_ids[i] == id ? p->bias_values[i] : 0;
    }
    bool ever_seen = false, seen = false;
    for (size_t i = 0; i < step->history_length; i++) {
        bool counts = step->history[i] == id && i >= window_start(step, p->penalty_window);
        ever_seen |= step->history[i] == id;
        seen |= counts;
        count += counts && (i >= step->prompt_length || p->order == TOKPICK_ORDER_LLAMA_CPP);
    }
    /* Volatile keeps each rounding where the rules have it. */
    volatile double logit = flushed(step->logits[id]) + bias;
    volatile double frequency = count * fmax(-1e300, fmin(1e300, p->frequency_penalty));
    if (seen)
        logit = logit > 0 ? logit / p->repetition_penalty : logit * p->repetition_penalty;
    if (count > 0)
        logit = logit - p->presence_penalty - frequency;
    if (ever_seen)
        logit -= dry_penalty(step, id);
    return (float)flushed((float)fmax(-FLT_MAX, fmin(FLT_MAX, logit)));
}

void reference_edit(const scenario *step, float *logits) {
    bool any_left = false;
    for (size_t id = 0; id < step->row.length; id++) {
        logits[id] = edited_logit(step, (int32_t)id, true);
        any_left |= logits[id] != -INFINITY;
    }
    for (size_t id = 0; !any_left && step->row.mask && id < step->row.length; id++)
        logits[id] = edited_logit(step, (int32_t)id, false);
}
