#include "reference.h"

#include <math.h>
#include <stdlib.h>

#include "peers/peers.h"

/* Relative. Float32 holds a logit of 1,000, divided by a temperature, to about a tenth of it. */
#define MIN_P_LEEWAY 1e-3
/* A token this much less likely than the best underflows in float32, and is never drawn. */
#define LEAST_WEIGHT 1e-30

static int by_rank(const void *left, const void *right) {
    const ranked_token *a = left, *b = right;
    return a->logit != b->logit ? (a->logit > b->logit ? -1 : 1) : a->id - b->id;
}

ranked_row reference_rank(const float *logits, size_t length) {
    ranked_row row = {logits, length, bench_allocate(length * sizeof(ranked_token)),
                      bench_allocate(length * sizeof(uint32_t))};
    for (size_t id = 0; id < length; id++)
        row.by_rank[id] = (ranked_token){logits[id], (int32_t)id};
    qsort(row.by_rank, length, sizeof(ranked_token), by_rank);
    for (size_t rank = 0; rank < length; rank++)
        row.rank_of[row.by_rank[rank].id] = (uint32_t)rank;
    return row;
}

void reference_free(ranked_row *row) {
    free(row->by_rank);
    free(row->rank_of);
}

static void cut(size_t *count, size_t to, const char *name, const char **filter) {
    if (to < *count) {
        *count = to;
        *filter = name;
    }
}

static size_t count_from(const double *weights, size_t count, double least) {
    size_t kept = 1;
    while (kept < count && weights[kept] >= least)
        kept++;
    return kept;
}

/* How many tokens are kept with each line moved outwards by `side` times its leeway. */
static size_t count_kept(const ranked_row *row, const tokpick_engine_recipe *recipe,
                         const double *weights, int side, const char **filter) {
    size_t count = row->length;
    *filter = "a logit of -inf";
    while (count > 1 && row->by_rank[count - 1].logit == -INFINITY)
        count--;
    if (recipe->temperature == 0)
        cut(&count, 1, "temperature 0", filter);
    if (recipe->top_k > 0)
        cut(&count, recipe->top_k, "top-k", filter);
    if (recipe->top_p < 1) {
        double total = 0, above = 0;
        for (size_t rank = count; rank-- > 0;)
            total += weights[rank];
        size_t kept = 0;
        while (kept < count && above < (recipe->top_p + side * TOP_P_LEEWAY) * total)
            above += weights[kept++];
        cut(&count, kept, "top-p", filter);
    }
    double least = fmax(recipe->min_p * (1 - side * MIN_P_LEEWAY), side < 0 ? LEAST_WEIGHT : 0);
    cut(&count, count_from(weights, count, least), "min-p", filter);
    return count;
}

static bool ties_with_last(const ranked_row *row, size_t count) {
    return count > 0 && count < row->length &&
           row->by_rank[count].logit == row->by_rank[count - 1].logit;
}

kept_ranks reference_keep(const ranked_row *row, const tokpick_engine_recipe *recipe,
                          double *weights) {
    double top = row->by_rank[0].logit;
    for (size_t rank = 0; rank < row->length; rank++) {
        double logit = row->by_rank[rank].logit;
        weights[rank] = logit == top ? 1 : exp((logit - top) / recipe->temperature);
    }
    kept_ranks kept;
    kept.surely = kept.needed = count_kept(row, recipe, weights, -1, &kept.filter);
    kept.exactly = count_kept(row, recipe, weights, 0, &kept.filter);
    kept.at_most = count_kept(row, recipe, weights, 1, &kept.filter);
    while (ties_with_last(row, kept.surely))
        kept.surely--;
    while (ties_with_last(row, kept.at_most))
        kept.at_most++;
    return kept;
}
