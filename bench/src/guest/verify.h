/* Checks a guest's kept sets and draws against the reference. */
#ifndef TOKPICK_BENCH_VERIFY_H
#define TOKPICK_BENCH_VERIFY_H

#include "cases.h"
#include "guest.h"

/* Uses some short and awkward rows, then those that will be timed. It admits the recipes that
 * have no fault, and gives lines of text with each other recipe's first. False if there is one. */
bool verify_guest(const guest_library *guest, const case_choice *choice, const char **verdict);

#endif
