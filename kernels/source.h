/* A row as the kernels read it: logits of any type, behind a mask, edits and an overlay. */
#ifndef TOKPICK_KERNELS_SOURCE_H
#define TOKPICK_KERNELS_SOURCE_H

#include "kernels/edits.h"

/* Tokens in a block. The draw's noise is defined on such blocks, so this can never change. */
#define TP_BLOCK_BITS 7
#define TP_BLOCK (1 << TP_BLOCK_BITS)
#define TP_BLOCK_WORDS (TP_BLOCK / 32)

/* A padded array has this many -inf after its end, so that a kernel needs no tail loop. */
#define TP_PADDING 64

typedef struct tp_source {
    const void *logits;
    size_t length;
    tokpick_dtype dtype;
    bool padded;
    const uint32_t *mask;     /* covers `length`; or NULL */
    const tp_edits *edits;    /* or NULL */
    const uint32_t *overlaid; /* laid out as a mask of whole blocks; or NULL */
    const float *overlay;     /* by id: where `overlaid` is set, the logit after all edits */
} tp_source;

#if defined(TOKPICK_NO_16_BIT)
#define TP_BUILDS_16_BIT false
#else
#define TP_BUILDS_16_BIT true
#endif

/* A constant in a build that refuses 16-bit rows, so that their code is dropped. */
TP_INLINE tokpick_dtype tp_dtype_of(const tp_source *source) {
    return TP_BUILDS_16_BIT ? source->dtype : TOKPICK_F32;
}

TP_INLINE size_t tp_block_count(size_t length) { return (length + TP_BLOCK - 1) / TP_BLOCK; }

TP_INLINE size_t tp_dtype_size(tokpick_dtype dtype) { return dtype == TOKPICK_F32 ? 4 : 2; }

TP_INLINE bool tp_bit(const uint32_t *words, size_t index) {
    return words[index / 32] >> index % 32 & 1;
}

TP_INLINE void tp_set_bit(uint32_t *words, size_t index) { words[index / 32] |= 1u << index % 32; }

/* How many tokens a row's mask covers. */
TP_INLINE size_t tp_unmasked_length(const tokpick_row *row) {
    return row->mask && row->mask_words <= row->length / 32 ? 32 * row->mask_words : row->length;
}

/* One logit, before the mask and the edits. */
TP_INLINE float tp_raw_logit(const void *logits, tokpick_dtype dtype, size_t id) {
    const char *bytes = (const char *)logits + id * tp_dtype_size(dtype);
    if (dtype == TOKPICK_F32) {
        float logit;
        memcpy(&logit, bytes, sizeof logit);
        return logit;
    }
    uint16_t half;
    memcpy(&half, bytes, sizeof half);
    return dtype == TOKPICK_F16 ? tp_widen_f16(half) : tp_float_of((uint32_t)half << 16);
}

TP_INLINE float tp_source_logit(const tp_source *source, size_t id) {
    return tp_raw_logit(source->logits, tp_dtype_of(source), id);
}

/* edits.c: applies the edits and then the overlay to a block's logits, which have been masked. */
TP_INTERNAL void tp_edit_block(const tp_source *source, size_t block, float *logits);

TP_INLINE tp_source tp_padded_source(const float *values, size_t count) {
    tp_source source = {values, count, TOKPICK_F32, true, NULL, NULL, NULL, NULL};
    return source;
}

#endif
