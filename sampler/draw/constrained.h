/* Filtering and drawing under a grammar that checks as few tokens as will do. */
#ifndef TOKPICK_SAMPLER_DRAW_CONSTRAINED_H
#define TOKPICK_SAMPLER_DRAW_CONSTRAINED_H

#include "sampler/grammar.h"
#include "sampler/stages/stages.h"

/* Takes a set that has its top, and whose mask is that of `checker`. Does what the stages and,
 * with a `token`, the draw would do behind the grammar's full mask. False if it takes that full
 * mask. */
TP_INTERNAL bool tp_run_constrained(tp_candidates *set, const tp_step *step,
                                    const tp_stage *const *stages, tp_checker *checker,
                                    int32_t *token);

#endif
