/* From an instruction set's number to its kernels. */
#ifndef TOKPICK_DISPATCH_ISA_H
#define TOKPICK_DISPATCH_ISA_H

#include "dispatch/status.h"
#include "kernels/kernels.h"

/* Checks *isa, and replaces TOKPICK_ISA_AUTO by the fastest that runs here. */
TP_INTERNAL tokpick_status tp_choose_kernels(tokpick_isa *isa, const tp_kernels **kernels);

#endif
