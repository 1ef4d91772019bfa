/* One sequence's parameters and state. lifetime.c makes and copies it, sampler.c moves it along,
 * and saved.c turns it into bytes and back. */
#ifndef TOKPICK_SAMPLER_SEQUENCE_SAMPLER_H
#define TOKPICK_SAMPLER_SEQUENCE_SAMPLER_H

#include "sampler/candidates.h"
#include "sampler/sequence/settings.h"

/* Where a sequence stands, apart from its history. */
typedef struct tp_progress {
    uint64_t position; /* of the next token's noise */
    double drift;
    /* The token last sampled at this position, or -1, and the drift if it is accepted. */
    int32_t pending;
    double pending_drift;
} tp_progress;

/* The bytes allocated for each array. An array is allocated only once a parameter needs it, and is
 * written only as far as the history goes, so the rest of a large one is never resident. */
typedef struct tp_rooms {
    size_t settings, tokens, seen, first_seen, repeats, drifts;
} tp_rooms;

struct tokpick_sampler {
    const char *cause;
    tp_settings settings;
    size_t capacity; /* of the history */
    tp_history history;
    tp_progress progress;

    /* Once `steered`, the drift before each held token of the answer, for a rewind to restore. */
    bool steered;
    double *drifts;

    tp_rooms rooms;
};

/* ---- lifetime.c ---- */

TP_INTERNAL tokpick_status tp_sampler_create(const tokpick_params *params, size_t vocab,
                                             size_t capacity, tokpick_sampler **out);

/* Allocates what a sampler with the settings, capacity and state of `like` needs, keeping what is
 * held. `like` may be the sampler itself. */
TP_INTERNAL tokpick_status tp_sampler_reserve(tokpick_sampler *sampler,
                                              const tokpick_sampler *like);

/* The first held token that is of the answer. */
TP_INLINE size_t tp_first_held_answer(const tp_history *history) {
    return history->prompt_length > history->forgotten
               ? (size_t)(history->prompt_length - history->forgotten)
               : 0;
}

/* ---- sampler.c ---- */

TP_INTERNAL tp_step tp_sampler_step(tokpick_sampler *sampler);

/* Remembers that `token` came from `set`. */
TP_INTERNAL void tp_sampler_note(tokpick_sampler *sampler, tp_candidates *set, int32_t token);

/* Fails unless the answer can take `count` more tokens, and give back all but the last of them. */
TP_INTERNAL tokpick_status tp_sampler_check_room(const tokpick_sampler *sampler, size_t count);

/* Accepting and rewinding, unchecked. */
TP_INTERNAL void tp_sampler_push(tokpick_sampler *sampler, int32_t token);
TP_INTERNAL void tp_sampler_pop(tokpick_sampler *sampler, size_t count);

#endif
