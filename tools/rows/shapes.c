#include "shapes.h"

#include <string.h>

const char *shape_name(row_shape shape) {
    static const char *const names[SHAPE_COUNT] = {
        "peaked",    "zipf",       "flat",    "equal",  "two-values",
        "ascending", "descending", "shifted", "banned", "bf16-ties"};
    return names[shape];
}

static uint16_t cut_to_bf16(float *logit) {
    uint32_t bits;
    memcpy(&bits, logit, sizeof bits);
    bits = (bits & 0xffff0000u) | (isnan(*logit) ? 0x10000u : 0);
    memcpy(logit, &bits, sizeof bits);
    return (uint16_t)(bits >> 16);
}

static uint16_t cut_to_f16(float *logit) {
    uint16_t sign = signbit(*logit) ? 0x8000 : 0;
    if (!isfinite(*logit))
        return sign | (isnan(*logit) ? 0x7c01 : 0x7c00);
    float magnitude = fminf(fabsf(*logit), 65504);
    int exponent = magnitude < 0x1p-14f ? -14 : ilogbf(magnitude);
    int units = (int)ldexpf(magnitude, 10 - exponent);
    *logit = copysignf(ldexpf((float)units, exponent - 10), *logit);
    return (uint16_t)(sign | (((exponent + 14) << 10) + units));
}

static float shaped_logit(row_shape shape, rng *random, size_t id, size_t length) {
    float flat = (float)rng_normal(random, 0, 2.5), slope = 20.0f / (float)length;
    switch (shape) {
    case SHAPE_ZIPF:
        return flat * 0.8f - 1.1f * logf((float)id + 10);
    case SHAPE_EQUAL:
        return 1.5f;
    case SHAPE_TWO_VALUES:
        return flat > 0 ? 1 : 0;
    case SHAPE_ASCENDING:
        return slope * (float)id;
    case SHAPE_DESCENDING:
        return -slope * (float)id;
    case SHAPE_SHIFTED:
        return flat + 1000;
    case SHAPE_BANNED:
        return id == length / 2 || rng_one_in(random, 1000) ? flat : -INFINITY;
    case SHAPE_BF16_TIES:
        cut_to_bf16(&flat);
        return flat;
    default:
        return flat;
    }
}

void shape_fill(row_shape shape, rng *random, float *logits, size_t length) {
    for (size_t id = 0; id < length; id++)
        logits[id] = shaped_logit(shape, random, id, length);
    for (int peak = 0; shape == SHAPE_PEAKED && length > 0 && peak < 20; peak++) {
        size_t id = rng_below(random, length);
        logits[id] = (float)rng_uniform(random, 14, 24);
    }
}

void shape_store(tokpick_dtype dtype, float *logits, size_t length, void *out) {
    if (dtype == TOKPICK_F32) {
        memcpy(out, logits, length * sizeof *logits);
        return;
    }
    for (size_t id = 0; id < length; id++) {
        uint16_t half = dtype == TOKPICK_F16 ? cut_to_f16(&logits[id]) : cut_to_bf16(&logits[id]);
        memcpy((char *)out + id * sizeof half, &half, sizeof half);
    }
}
