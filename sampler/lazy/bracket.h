/* Filtering and drawing from a lazy row. */
#ifndef TOKPICK_SAMPLER_LAZY_BRACKET_H
#define TOKPICK_SAMPLER_LAZY_BRACKET_H

#include "sampler/stages/stages.h"

/* Whether the stages could do without settling the whole row: with `draws`, to give a token, and
 * otherwise to give the kept set. */
TP_INTERNAL bool tp_may_be_lazy(const tp_step *step, const tp_stage *const *stages, bool draws,
                                bool gives_bounds);

/* How many tokens decide that result, so that lowering any others would leave it as it is; or
 * SIZE_MAX if it depends on the row. */
TP_INTERNAL size_t tp_count_deciding(const tp_step *step, const tp_stage *const *stages,
                                     bool draws);

/* Takes a set that has its top, and reads the logits and the mask that `sources` lower. Does what
 * the stages and, with a `token`, the draw would do on the settled row. False if it takes that
 * whole row. */
TP_INTERNAL bool tp_run_lazily(tp_candidates *set, const tp_step *step,
                               const tp_stage *const *stages, tp_lazy_source *sources,
                               int32_t *token);

#endif
