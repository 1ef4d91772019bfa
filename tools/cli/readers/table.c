/* A table's values, whatever their type. */
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include "logits.h"

void logits_free(logits_table *table) {
    free(table->values);
    table->values = NULL;
}

static double widen_half(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                       : exponent == 0 ? fraction * 0x1p-24
                                       : (1024 + fraction) * 0x1p-25 * (1 << exponent);
    return bits >> 15 ? -magnitude : magnitude;
}

double logits_value(const logits_table *table, size_t row, size_t id) {
    size_t i = row * table->length + id;
    if (table->type == LOGITS_F16)
        return widen_half(((const uint16_t *)table->values)[i]);
    if (table->type == LOGITS_F32)
        return ((const float *)table->values)[i];
    return ((const double *)table->values)[i];
}

void logits_narrow(const logits_table *table, size_t row, float *out) {
    for (size_t id = 0; id < table->length; id++) {
        double value = logits_value(table, row, id);
        out[id] = (float)(isfinite(value) ? fmax(-FLT_MAX, fmin(value, FLT_MAX)) : value);
    }
}
