/* Invented rows of logits, for the benchmark and the tests. */
#ifndef TOKPICK_TOOLS_SHAPES_H
#define TOKPICK_TOOLS_SHAPES_H

#include "random.h"
#include "tokpick.h"

typedef enum row_shape {
    SHAPE_PEAKED, /* flat, with 20 tokens from uniform(14, 24) */
    SHAPE_ZIPF,   /* normal(0, 2) - 1.1 ln(id + 10) */
    SHAPE_FLAT,   /* normal(0, 2.5) */
    /* The rest are the ones that could make a selection slow. */
    SHAPE_EQUAL,
    SHAPE_TWO_VALUES,
    SHAPE_ASCENDING,
    SHAPE_DESCENDING,
    SHAPE_SHIFTED,   /* flat, plus 1000 */
    SHAPE_BANNED,    /* flat, with 99.9% at -inf */
    SHAPE_BF16_TIES, /* flat, cut to bf16 */
    SHAPE_COUNT
} row_shape;

const char *shape_name(row_shape shape);
void shape_fill(row_shape shape, rng *random, float *logits, size_t length);

/* Stores a row in another type, cutting off the bits that do not fit, and leaves in `logits` what
 * was stored. */
void shape_store(tokpick_dtype dtype, float *logits, size_t length, void *out);

#endif
