#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "reference.h"

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return #condition;                                                                     \
    } while (0)

typedef struct trial {
    const scenario *step;
    tokpick_workspace *ws;
    tokpick_sampler *sampler;
    float *edited, *probs, *listed_logits, *listed_probs;
    int32_t *ids;
    size_t kept;
    ranked_token *ranking;
    verdict result;
} trial;

static void digest(trial *t, uint64_t value) {
    t->result.digest = (t->result.digest ^ value) * 0x100000001b3u + 1;
}

static const char *check_kept_set(trial *t, size_t eligible) {
    reference_set set = reference_filter(t->step, t->ranking, eligible);
    size_t begin = 0;
    while (begin < eligible && t->ranking[begin].id != t->ids[0])
        begin++;
    REQUIRE(t->kept > 0 && begin + t->kept <= eligible);
    const ranked_token *kept = t->ranking + begin;
    for (size_t i = 0; i < t->kept; i++) {
        REQUIRE(t->ids[i] == kept[i].id);
        REQUIRE(t->listed_logits[i] == t->edited[kept[i].id]);
    }
    if (set.open)
        return NULL;

    t->result.judged_set = true;
    REQUIRE(begin >= set.at_most.begin && begin <= set.surely.begin);
    REQUIRE(begin + t->kept >= set.surely.end && begin + t->kept <= set.at_most.end);
    double total = 0;
    for (size_t i = 0; i < t->kept; i++)
        total += exp((kept[i].logit - kept[0].logit) / set.temperature);
    for (size_t i = 0; i < t->kept; i++) {
        double probability = exp((kept[i].logit - kept[0].logit) / set.temperature) / total;
        REQUIRE(fabs(t->listed_probs[i] - probability) <=
                (probability > 1e-30 ? set.tolerance * probability : 1e-30));
    }
    return NULL;
}

static const char *check_distribution(trial *t) {
    size_t unlisted = 0;
    double total = 0;
    for (size_t id = 0; id < t->step->row.length; id++) {
        uint32_t bits;
        memcpy(&bits, &t->probs[id], sizeof bits);
        digest(t, bits);
        total += t->probs[id];
        unlisted += bits != 0;
    }
    for (size_t i = 0; i < t->kept; i++) {
        REQUIRE(t->probs[t->ids[i]] == t->listed_probs[i]);
        unlisted -= t->listed_probs[i] != 0;
    }
    REQUIRE(unlisted == 0);
    REQUIRE(fabs(total - 1) <= 1e-6);
    return NULL;
}

static const char *check_logprobs(trial *t) {
    int32_t top_ids[3], token = (int32_t)(t->step->params.seed % t->step->row.length);
    float logprob, top_logprobs[3];
    size_t count;
    REQUIRE(!tokpick_sampler_logprobs(t->sampler, t->ws, &t->step->row, token, &logprob, 3, top_ids,
                                      top_logprobs, &count));
    REQUIRE(fabs(exp((double)logprob) - t->probs[token]) <= 3e-5 * t->probs[token] + 1e-30);
    REQUIRE(count == (t->kept < 3 ? t->kept : 3));
    for (size_t i = 0; i < count; i++) {
        REQUIRE(top_ids[i] == t->ids[i]);
        REQUIRE(t->listed_probs[i] < 1e-30 ||
                fabsf(top_logprobs[i] - logf(t->listed_probs[i])) < 3e-5);
    }
    return NULL;
}

/* XTC's coin follows the seed, so only without it can another seed draw from the same set. */
static const char *check_draws(trial *t, size_t draws) {
    tokpick_params params = t->step->params;
    uint64_t position = reference_position(t->step->history, t->step->history_length);
    for (size_t draw = 0; draw < draws; draw++, params.seed += params.xtc_probability == 0) {
        int32_t token;
        REQUIRE(!tokpick_sampler_set_params(t->sampler, &params));
        REQUIRE(!tokpick_sampler_sample(t->sampler, t->ws, &t->step->row, &token));
        REQUIRE(token >= 0 && (size_t)token < t->step->row.length);
        digest(t, (uint64_t)token);
        double pace = t->probs[token] / reference_time(params.seed, position, FOR_DRAW, token);
        for (size_t i = 0; i < t->kept; i++)
            REQUIRE(t->listed_probs[i] /
                        reference_time(params.seed, position, FOR_DRAW, t->ids[i]) <=
                    pace * (1 + 1e-5));
    }
    return NULL;
}

static const char *run_trial(trial *t, size_t draws) {
    const scenario *step = t->step;
    size_t length = step->row.length, eligible = 0;
    reference_edit(step, t->edited);
    tokpick_status expected = TOKPICK_OK;
    for (size_t id = 0; id < length; id++)
        expected = isnan(t->edited[id]) ? TOKPICK_NAN_LOGIT : expected;
    if (!expected && (eligible = reference_rank(t->edited, length, t->ranking)) == 0)
        expected = TOKPICK_NO_CANDIDATE;
    digest(t, expected);

    int32_t token;
    memset(t->probs, 0xff, length * sizeof(float));
    REQUIRE(tokpick_sampler_sample(t->sampler, t->ws, &step->row, &token) == expected);
    REQUIRE(tokpick_sampler_filter(t->sampler, t->ws, &step->row, t->probs) == expected);
    REQUIRE(tokpick_sampler_shortlist(t->sampler, t->ws, &step->row, length, t->ids,
                                      t->listed_logits, t->listed_probs, &t->kept) == expected);
    if (expected) {
        REQUIRE(token == -1 && t->kept == 0 && isnan(t->probs[0]) && isnan(t->probs[length - 1]));
        return NULL;
    }
    const char *fault = check_kept_set(t, eligible);
    fault = fault ? fault : check_distribution(t);
    fault = fault ? fault : check_logprobs(t);
    return fault ? fault : check_draws(t, draws);
}

static void describe(const trial *t) {
    const tokpick_params *p = &t->step->params;
    fprintf(stderr,
            "kept %zu of %zu from %g down; order %d, T %g, k %g, p %g, min-p %g, min_keep %g, "
            "sigma %g, typical %g, epsilon %g, eta %g, XTC %g %g, dynatemp %g %g, Mirostat %g\n",
            t->kept, t->step->row.length, t->kept ? t->listed_logits[0] : NAN, p->order,
            p->temperature, (double)p->top_k, p->top_p, p->min_p, (double)p->min_keep,
            p->top_n_sigma, p->typical_p, p->epsilon_cutoff, p->eta_cutoff, p->xtc_probability,
            p->xtc_threshold, p->dynatemp_range, p->dynatemp_exponent, p->mirostat_tau);
}

verdict scenario_check(const scenario *self, tokpick_workspace *ws, size_t draws) {
    size_t bytes = self->row.length * sizeof(float);
    trial t = {.step = self,
               .ws = ws,
               .sampler = scenario_sampler(self),
               .edited = malloc(bytes),
               .probs = malloc(bytes),
               .listed_logits = malloc(bytes),
               .listed_probs = malloc(bytes),
               .ids = malloc(bytes),
               .ranking = malloc(self->row.length * sizeof(ranked_token))};
    t.result.fault = run_trial(&t, draws);
    if (t.result.fault)
        describe(&t);
    tokpick_sampler_destroy(t.sampler);
    free(t.edited);
    free(t.probs);
    free(t.listed_logits);
    free(t.listed_probs);
    free(t.ids);
    free(t.ranking);
    return t.result;
}
