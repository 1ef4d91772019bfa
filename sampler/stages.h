/* The filters, each in its own file under stages/. step.c puts them in order. */
#ifndef TOKPICK_SAMPLER_STAGES_H
#define TOKPICK_SAMPLER_STAGES_H

#include "sampler/step.h"

TP_INTERNAL void tp_top_n_sigma(tp_candidates *set, const tp_step *step);
TP_INTERNAL void tp_top_k(tp_candidates *set, const tp_step *step);
TP_INTERNAL void tp_temperature(tp_candidates *set, const tp_step *step);
TP_INTERNAL void tp_top_p(tp_candidates *set, const tp_step *step);
TP_INTERNAL void tp_min_p(tp_candidates *set, const tp_step *step);
TP_INTERNAL void tp_typical(tp_candidates *set, const tp_step *step);
TP_INTERNAL void tp_epsilon(tp_candidates *set, const tp_step *step);
TP_INTERNAL void tp_eta(tp_candidates *set, const tp_step *step);
TP_INTERNAL void tp_xtc(tp_candidates *set, const tp_step *step);
TP_INTERNAL void tp_mirostat(tp_candidates *set, const tp_step *step);

/* Mirostat's drift after a token of the given log-probability was drawn. */
TP_INTERNAL double tp_mirostat_learn(const tp_step *step, double logprob);

#endif
