/* One sequence's parameters and state. lifetime.c makes and copies it, sampler.c moves it along,
 * and saved.c turns it into bytes and back. */
#ifndef TOKPICK_SAMPLER_SEQUENCE_SAMPLER_H
#define TOKPICK_SAMPLER_SEQUENCE_SAMPLER_H

#include "sampler/candidates.h"
#include "sampler/sequence/settings.h"

/* A token that was sampled, and what the drift becomes if it is accepted. */
typedef struct tp_sampled {
    int32_t token;
    double drift;
} tp_sampled;

/* Where a sequence stands, apart from its history. */
typedef struct tp_progress {
    uint64_t position; /* of the next token's noise, from tp_position_after */
    double drift;
    tp_sampled sampled; /* since the history last changed; its token is -1 if none was */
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

    /* Once `steered`, the drift before each held token of the output, for a rewind to restore. */
    bool steered;
    double *drifts;

    tp_rooms rooms;
};

/* ---- lifetime.c ---- */

/* Takes settings that cannot act, since a saved sampler may have them. */
TP_INTERNAL tokpick_status tp_sampler_create(const tokpick_params *params, size_t vocab,
                                             size_t capacity, tokpick_sampler **out);

/* Allocates what a sampler with the settings, capacity and state of `like` needs, keeping what is
 * held. `like` may be the sampler itself. */
TP_INTERNAL tokpick_status tp_sampler_reserve(tokpick_sampler *sampler,
                                              const tokpick_sampler *like);

/* The first held token that is of the output. */
TP_INLINE size_t tp_first_held_output(const tp_history *history) {
    return history->prompt_length > history->forgotten
               ? (size_t)(history->prompt_length - history->forgotten)
               : 0;
}

/* ---- sampler.c ---- */

TP_INTERNAL tp_step tp_sampler_step(tokpick_sampler *sampler);

/* What a step learns from drawing `token` from `set`. */
TP_INTERNAL tp_sampled tp_sampled_from(tp_candidates *set, const tp_step *step, int32_t token);

/* Fails unless the output can take `count` more tokens, and give back all but the last of them. */
TP_INTERNAL tokpick_status tp_sampler_check_room(const tokpick_sampler *sampler, size_t count);

/* Accepting and rewinding, unchecked. An endless sampler holds pushed tokens past its capacity, so
 * that popping them leaves no trace. Once they are to stay, tp_sampler_forget must follow. */
TP_INTERNAL void tp_sampler_push(tokpick_sampler *sampler, int32_t token);
TP_INTERNAL void tp_sampler_pop(tokpick_sampler *sampler, size_t count);
TP_INTERNAL void tp_sampler_forget(tokpick_sampler *sampler);

#endif
