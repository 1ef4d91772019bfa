/* What happens to single logits before the filters. Edits leave block maxima as upper bounds. */
#ifndef TOKPICK_SAMPLER_EDITS_EDITS_H
#define TOKPICK_SAMPLER_EDITS_EDITS_H

#include "sampler/edits/overlay.h"
#include "sampler/inputs.h"

/* Whether a step needs tp_apply_edits at all. After a model has run, even an idle call costs its
 * code's cache misses. */
TP_INLINE bool tp_has_edits(const tp_step *step) {
    const tokpick_params *params = step->params;
    return params->bias_count > 0 || params->bad_words_length > 0 || tp_is_too_short(step) ||
           (step->history && (step->history->seen_count > 0 || params->dry_multiplier > 0 ||
                              params->no_repeat_ngram > 0));
}

/* edits.c: biases, penalties and DRY, then the bans. The set is scanned, and has no top yet. */
TP_INTERNAL tokpick_status tp_apply_edits(tp_candidates *set, const tp_step *step);

/* biases.c: prepares a sampler's, in memory that tp_free_biases releases, even after a failure. */
TP_INTERNAL tokpick_status tp_prepare_biases(tp_biases *biases, const tokpick_params *params,
                                             size_t vocab);
TP_INTERNAL void tp_free_biases(tp_biases *biases);
/* A token's prepared bias, or NULL. */
TP_INTERNAL const tp_bias *tp_find_bias(const tp_biases *biases, int32_t id);
/* Without a sampler there is nowhere to prepare them, so they are laid over the row. */
TP_INTERNAL void tp_overlay_biases(tp_candidates *set, const tokpick_params *params);

/* bans.c: the minimum length, repeated n-grams and bad words. */
TP_INTERNAL void tp_apply_bans(tp_candidates *set, const tp_step *step);

/* Beam search bans by the same two rules. Each names the tokens that may not follow `text`, perhaps
 * twice or outside the row. `repeats` is scratch, as long as the text. */
typedef struct tp_banner {
    void (*ban)(void *context, int32_t id);
    void *context;
} tp_banner;

TP_INTERNAL void tp_ban_repeated_ngrams(tp_banner banner, const int32_t *text, size_t length,
                                        int64_t n, tp_repeat *repeats);
TP_INTERNAL void tp_ban_bad_words(tp_banner banner, const int32_t *text, size_t length,
                                  const int32_t *words, size_t words_length);

#endif
