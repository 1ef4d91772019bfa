/* Filtering and drawing from a row whose logits are only upper bounds, until they are settled. A
 * grammar callback settles a token by ruling it in or out, and a head by computing its logit. Both
 * are slow, so as few tokens are settled as will do. */
#ifndef TOKPICK_SAMPLER_DRAW_LAZY_H
#define TOKPICK_SAMPLER_DRAW_LAZY_H

#include "sampler/grammar.h"
#include "sampler/stages/stages.h"

/* Whether the stages could do without settling the whole row: with `draws`, to give a token, and
 * otherwise to give the kept set. */
TP_INTERNAL bool tp_may_be_lazy(const tp_step *step, const tp_stage *const *stages, bool draws,
                                bool of_head);

/* Takes a set that has its top, with a head or a `checker` or both; the checker's mask is the
 * set's. Does what the stages and, with a `token`, the draw would do on the settled row. False if
 * it takes that whole row. */
TP_INTERNAL bool tp_run_lazily(tp_candidates *set, const tp_step *step,
                               const tp_stage *const *stages, tp_checker *checker, int32_t *token);

#endif
