/* A program that knows only the release's header. It plays seeded scenarios and prints what the
 * library answers, in the transcript format that transcripts.py describes. */
#ifndef TOKPICK_TESTS_RELEASE_SCENARIOS_H
#define TOKPICK_TESTS_RELEASE_SCENARIOS_H

#include <stdio.h>
#include <string.h>

#include "random.h"
#include "tokpick.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum {
    MAX_VOCAB = 131072,
    MAX_ROWS = 8,  /* in a batch, a draft or a beam step */
    MAX_LIST = 64, /* ids in an array of the parameters */
    MASK_WORDS = MAX_VOCAB / 32 + 2
};

/* ---- Inputs ------------------------------------------------------------------------------- */

/* One of the listed numbers. */
#define ONE_OF(random, ...)                                                                        \
    ((const double[]){__VA_ARGS__})[rng_below(random, COUNT(((const double[]){__VA_ARGS__})))]

/* Reads the models' rows from the .npy files named, and invents others. */
bool load_logits(char **paths, int count);

/* Mostly short, often next to a multiple of a vector or a block, and at most `longest`. */
size_t invent_vocab(rng *random, size_t longest);

/* Rows of one type and length at equal strides, valid until the next call. `likely` gets MAX_LIST
 * ids whose logits are high, so that edits and histories which use them change the token. */
typedef struct invented_rows {
    tokpick_row rows[MAX_ROWS];
    size_t logits_stride, mask_stride;
    bool has_finite_masks; /* such as -1e9 */
} invented_rows;

const invented_rows *invent_rows(rng *random, size_t vocab, size_t count, const int32_t *likely);
void invent_likely_ids(rng *random, size_t vocab, int32_t *likely);

typedef struct request {
    tokpick_params params;
    int32_t bias_ids[MAX_LIST], dry_breakers[MAX_LIST], end_tokens[MAX_LIST], bad_words[MAX_LIST];
    double bias_values[MAX_LIST];
} request;

void invent_request(rng *random, const int32_t *likely, request *out);
/* Puts one parameter out of its range. */
void spoil_request(rng *random, request *spoiled);
/* Up to `count` sequences of one to three likely ids. Returns the array's length. */
size_t invent_sequences(rng *random, const int32_t *likely, size_t count, int32_t *out);

/* ---- The transcript ----------------------------------------------------------------------- */

/* Starts a line. The rest append to it. */
static inline void say_call(const char *name, tokpick_status status) {
    printf("\n%s status=%d", name, (int)status);
}
static inline void say_integer(long long value) { printf(" %lld", value); }
static inline void say_ids(const int32_t *ids, size_t count) {
    for (size_t i = 0; i < count; i++)
        say_integer(ids[i]);
}
static inline void say_logprob(double value) { printf(" ~%.9g", value); }
static inline void say_correction_applies(const char *name) { printf("\nmay %s", name); }

/* A digest of every bit. */
void say_bytes(const void *bytes, size_t size);
void say_request(const tokpick_params *params);
/* Names the corrections that can change a step of this request on these rows. */
void say_step_corrections(const tokpick_params *params, const invented_rows *rows);

/* ---- Scenarios ---------------------------------------------------------------------------- */

typedef void scenario(rng *random, tokpick_workspace *ws);
scenario play_kernels, play_step, play_batch, play_refusals, play_sequence;
scenario play_stopper, play_choice, play_beams;

/* The filter, shortlist and logprobs of `sampler` or, if that is NULL, of `params`. */
void say_distribution(rng *random, tokpick_workspace *ws, const tokpick_row *row,
                      tokpick_sampler *sampler, const tokpick_params *params);

#endif
