#include "logits_table.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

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

static float saturate(double value) {
    return (float)(fabs(value) > FLT_MAX ? copysign(FLT_MAX, value) : value);
}

bool logits_fit_float32(const logits_table *table, size_t row) {
    for (size_t id = 0; table->type == LOGITS_F64 && id < table->length; id++) {
        double value = logits_value(table, row, id);
        if (isfinite(value) && saturate(value) != value)
            return false;
    }
    return true;
}

double logits_shift(const logits_table *table, size_t row) {
    if (logits_fit_float32(table, row))
        return 0;
    double largest = -INFINITY;
    for (size_t id = 0; id < table->length; id++) {
        double value = logits_value(table, row, id);
        largest = isfinite(value) ? fmax(largest, value) : largest;
    }
    return largest;
}

void logits_narrow(const logits_table *table, size_t row, double shift, float *out) {
    for (size_t id = 0; id < table->length; id++) {
        double value = logits_value(table, row, id);
        out[id] = isfinite(value) ? saturate(value - shift) : (float)value;
    }
}
