/* Each stage is run with its threshold nudged both ways, which shows what rounding may decide. */
#include <stdlib.h>
#include <string.h>

#include "reference.h"

#define TOLERATED (1 - 0x1p-22)

static int by_rank(const void *left, const void *right) {
    const ranked_token *a = left, *b = right;
    return a->logit != b->logit ? (a->logit > b->logit ? -1 : 1) : a->id - b->id;
}

size_t reference_rank(const float *logits, size_t length, ranked_token *ranking) {
    size_t count = 0;
    for (size_t id = 0; id < length; id++)
        if (logits[id] != -INFINITY)
            ranking[count++] = (ranked_token){logits[id], (int32_t)id};
    qsort(ranking, count, sizeof *ranking, by_rank);
    return count;
}

/* What a stage sees. Its result is a range of these tokens. */
typedef struct survivors {
    const scenario *step;
    const tokpick_params *params;
    const ranked_token *tokens;
    size_t count;
    double *logprobs, entropy;
} survivors;

static void weigh(survivors *s, double temperature) {
    double total = 0;
    for (size_t i = s->count; i-- > 0;) {
        s->logprobs[i] = (s->tokens[i].logit - s->tokens[0].logit) / temperature;
        total += exp(s->logprobs[i]);
    }
    s->entropy = 0;
    for (size_t i = 0; i < s->count; i++) {
        s->logprobs[i] -= log(total);
        s->entropy -= exp(s->logprobs[i]) * s->logprobs[i];
    }
}

static rank_range best(const survivors *s, size_t count, int64_t min_keep) {
    double kept = fmin((double)s->count, fmax(fmax((double)count, (double)min_keep), 1));
    return (rank_range){0, (size_t)kept};
}

static size_t reaching(const survivors *s, double logprob, double nudge) {
    size_t count = 0;
    while (count < s->count && s->logprobs[count] >= logprob + log(TOLERATED) + nudge)
        count++;
    return count;
}

/* The tokens that are not taken for an engine's finite mask. */
static size_t unmasked_count(const survivors *s) {
    size_t count = s->count;
    while (fabs(s->tokens[0].logit) < 1000 && s->tokens[count - 1].logit <= -9984)
        count--;
    return count;
}

static rank_range top_n_sigma(const survivors *s, double nudge, double shift) {
    size_t n = unmasked_count(s);
    double mean = 0, variance = 0, top = s->tokens[0].logit;
    for (size_t i = 0; i < n; i++)
        mean += (s->tokens[i].logit - top) / (double)n;
    for (size_t i = 0; i < n; i++)
        variance += pow(s->tokens[i].logit - top - mean, 2) / (double)n;
    double reach = s->params->top_n_sigma * sqrt(variance) * (1 + nudge + shift);
    size_t count = 0;
    while (count < s->count && top - s->tokens[count].logit <= reach)
        count++;
    return best(s, count, 0);
}

static rank_range top_p(const survivors *s, double nudge) {
    size_t count = 0;
    for (double above = 0; count < s->count && above < s->params->top_p * TOLERATED + nudge;)
        above += exp(s->logprobs[count++]);
    return best(s, count, s->params->min_keep);
}

/* Grows outwards from the entropy. Tokens that are all but as near as the last one may tie. */
static rank_range typical(const survivors *s, double nudge, double shift) {
    double centre = -s->entropy + 30 * shift, mass = 0, distance = 0;
    size_t begin = reaching(s, centre - log(TOLERATED), 0), end = begin;
    for (bool enough = false; end - begin < s->count;) {
        double up = begin > 0 ? s->logprobs[begin - 1] - centre : INFINITY;
        double down = end < s->count ? centre - s->logprobs[end] : INFINITY;
        size_t next = up < down ? begin - 1 : end;
        double leeway = nudge > 0 ? 30 * nudge * (1 + distance) : 0;
        bool tied =
            end > begin && (s->tokens[next].logit == s->tokens[up < down ? begin : end - 1].logit ||
                            fmin(up, down) < distance + leeway);
        if (enough && !tied)
            break;
        distance = enough ? distance : fmin(up, down);
        mass += exp(s->logprobs[next]);
        up < down ? begin-- : end++;
        enough = mass >= s->params->typical_p * TOLERATED + nudge &&
                 (int64_t)(end - begin) >= s->params->min_keep;
    }
    return (rank_range){begin, end};
}

static rank_range xtc(const survivors *s, double nudge) {
    const scenario *step = s->step;
    size_t choices = reaching(s, log(s->params->xtc_threshold), nudge);
    double coin = reference_coin(s->params->seed,
                                 reference_position(step->history, step->history_length), FOR_XTC);
    bool acts = coin < s->params->xtc_probability && choices >= 2 &&
                (int64_t)(s->count - choices + 1) >= s->params->min_keep;
    for (size_t i = 0; s->params->order != TOKPICK_ORDER_LLAMA_CPP && i + 1 < choices; i++)
        for (size_t end = 0; end < s->params->end_token_count; end++)
            acts &= s->tokens[i].id != s->params->end_tokens[end];
    return (rank_range){acts ? choices - 1 : 0, s->count};
}

/* Stages go by a letter each. False if this one is off. */
static bool run_stage(char stage, const survivors *s, double nudge, double shift,
                      rank_range *kept) {
    const tokpick_params *p = s->params;
    if (stage == 's' && p->top_n_sigma > 0)
        *kept = top_n_sigma(s, nudge, shift);
    else if (stage == 'k' && p->top_k > 0)
        *kept = best(s, 0, p->top_k);
    else if (stage == 'p' && p->top_p < 1)
        *kept = top_p(s, nudge);
    else if (stage == 'm' && p->min_p > 0)
        *kept = best(s, reaching(s, s->logprobs[0] + log(p->min_p), nudge / 10), p->min_keep);
    else if (stage == 'y' && p->typical_p < 1)
        *kept = typical(s, nudge, shift);
    else if (stage == 'e' && p->epsilon_cutoff > 0)
        *kept = best(s, reaching(s, log(p->epsilon_cutoff), 3 * nudge), p->min_keep);
    else if (stage == 'h' && p->eta_cutoff > 0)
        *kept = best(
            s,
            reaching(s, fmin(log(p->eta_cutoff), log(p->eta_cutoff) / 2 - s->entropy), 9 * nudge),
            p->min_keep);
    else if (stage == 'x' && p->xtc_probability > 0 && p->xtc_threshold <= 0.5)
        *kept = xtc(s, 3 * nudge);
    else if (stage == 'u' && p->mirostat_tau > 0)
        *kept = best(s, reaching(s, -2 * p->mirostat_tau * log(2), 3 * nudge), 0);
    else
        return false;
    return true;
}

static double temperature_at(const survivors *s, double entropy) {
    const tokpick_params *p = s->params;
    if (p->dynatemp_range == 0 || (p->temperature == 0 && p->order != TOKPICK_ORDER_LLAMA_CPP))
        return p->temperature;
    if (unmasked_count(s) == 1)
        return 1;
    double low = fmax(0, p->temperature - p->dynatemp_range);
    double high = fmin(1e308, p->temperature + p->dynatemp_range);
    double spread = fmin(1, fmax(0, entropy) / log((double)unmasked_count(s)));
    return low + (high - low) * pow(spread, p->dynatemp_exponent);
}

static bool is_in_doubt(const reference_set *set) {
    return memcmp(&set->surely, &set->at_most, sizeof set->surely) != 0;
}

static void set_temperature(reference_set *set, const survivors *s) {
    double temperature = temperature_at(s, s->entropy);
    if (s->params->dynatemp_range > 0) {
        double error = temperature_at(s, s->entropy * (1 + 1e-6) + 2e-7) - temperature;
        set->open |= is_in_doubt(set) || error > 1e-5 * temperature;
        set->tolerance = 2e-3;
    }
    if (temperature == 0) {
        set->open |= set->surely.begin != set->at_most.begin;
        set->surely.end = set->at_most.end = set->surely.begin + 1;
    } else {
        set->temperature = fmin(1e100, fmax(1e-100, temperature));
    }
}

static void apply_stage(char stage, reference_set *set, const survivors *s) {
    double nudge = set->tolerance / 20; /* 1e-6, unless the temperature is itself rounded */
    size_t offset = set->surely.begin;
    rank_range kept, surely = {0, s->count}, at_most = {s->count, 0};
    for (int way = 0; way < (stage == 'y' ? 9 : 3); way++) {
        int line_way = way % 3 - 1, centre_way = (way / 3 + 1) % 3 - 1;
        if (!run_stage(stage, s, line_way * nudge, centre_way * nudge, &kept))
            return;
        surely.begin = kept.begin > surely.begin ? kept.begin : surely.begin;
        surely.end = kept.end < surely.end ? kept.end : surely.end;
        at_most.begin = kept.begin < at_most.begin ? kept.begin : at_most.begin;
        at_most.end = kept.end > at_most.end ? kept.end : at_most.end;
    }
    set->open |= is_in_doubt(set) || surely.begin >= surely.end;
    set->surely = (rank_range){offset + surely.begin, offset + surely.end};
    set->at_most = (rank_range){offset + at_most.begin, offset + at_most.end};
}

reference_set reference_filter(const scenario *step, ranked_token *ranking, size_t count) {
    static const char letters[] = "skTpmyehxu-"; /* by tokpick_stage */
    static const char *const orders[] = {"skTpmyehxu", "skypmehxTu", "sTmkpyehxu"};
    const tokpick_params *params = &step->params;
    size_t forced = 0;
    for (; forced < count && ranking[forced].logit == INFINITY; forced++)
        ranking[forced].logit = 0;
    count = forced ? forced : count;
    char order[16] = {0};
    for (size_t i = 0; i < params->stage_count; i++)
        order[i] = letters[params->stages[i]];
    if (!params->stages && params->temperature == 0 && params->order != TOKPICK_ORDER_LLAMA_CPP)
        return (reference_set){{0, 1}, {0, 1}, 1, 2e-5, false};

    reference_set set = {{0, count}, {0, count}, 1, 2e-5, false};
    survivors s = {step, params, ranking, count, calloc(count + 1, sizeof(double)), 0};
    double weighed_at = 0;
    for (const char *stage = params->stages ? order : orders[params->order]; *stage && !set.open;
         stage++) {
        if (weighed_at != set.temperature || s.count != set.surely.end - set.surely.begin) {
            weighed_at = set.temperature;
            s.tokens = ranking + set.surely.begin;
            s.count = set.surely.end - set.surely.begin;
            weigh(&s, set.temperature);
        }
        if (*stage == 'T')
            set_temperature(&set, &s);
        else
            apply_stage(*stage, &set, &s);
    }
    free(s.logprobs);
    return set;
}
