/* What a host's reports have told a head of its costs. policy.c makes the plans from it. */
#ifndef TOKPICK_SAMPLER_HEAD_POLICY_H
#define TOKPICK_SAMPLER_HEAD_POLICY_H

#include "kernels/base.h"

/* Each count of rows up to 16 is timed apart. Larger ones share a class for each power of 2. */
#define TP_SINGLE_COUNTS 16
#define TP_ROW_CLASSES (TP_SINGLE_COUNTS + 8)

typedef struct tp_cost {
    double seconds; /* for each row; 0 until it is known */
    uint64_t runs;
} tp_cost;

typedef struct tp_row_class {
    tp_cost head, product;
    uint64_t since_head, since_product; /* batches since each last ran */
    uint64_t losing;                    /* batches since the head was last the quicker */
} tp_row_class;

typedef struct tp_policy {
    tp_row_class classes[TP_ROW_CLASSES];
    uint64_t unbuilt_batches;
    double build_seconds; /* that the build may yet take; below 0 after a long piece */
} tp_policy;

#endif
