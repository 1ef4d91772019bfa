/* Saved objects as bytes. Numbers are little-endian, and a double is its IEEE bits.
 *
 *   "tokpick"   the object's kind   its format   its fields   CRC-32 of all before
 *   7 bytes     1 byte              4 bytes      ...          4 bytes
 */
#ifndef TOKPICK_SAMPLER_CODEC_H
#define TOKPICK_SAMPLER_CODEC_H

#include "dispatch/status.h"

/* With no `bytes`, it only counts them. */
typedef struct tp_writer {
    unsigned char *bytes;
    size_t length;
} tp_writer;

/* Reading past the end gives zeros, and makes tp_close_saved fail. */
typedef struct tp_reader {
    const unsigned char *next;
    size_t left;
    uint32_t format;
    bool overrun;
} tp_reader;

/* A kind of object: its letter, its newest format (from 1), and how to write its fields. */
typedef struct tp_saved_kind {
    char letter;
    uint32_t format;
    void (*write)(tp_writer *writer, const void *object);
} tp_saved_kind;

/* The body of a *_save. */
TP_INTERNAL tokpick_status tp_save(const tp_saved_kind *kind, const void *object, void *bytes,
                                   size_t capacity, size_t *length);

/* `size` is from 1 to 8 bytes. Ids come after their count, and take 4 bytes each, as it does. */
TP_INTERNAL void tp_put(tp_writer *writer, uint64_t value, size_t size);
TP_INTERNAL void tp_put_double(tp_writer *writer, double value);
TP_INTERNAL void tp_put_ids(tp_writer *writer, const int32_t *ids, size_t count);

/* Checks the kind, the format and the checksum. A checksum is easily forged, so the fields must
 * still be checked, with TP_INTACT. */
TP_INTERNAL tokpick_status tp_open_saved(tp_reader *reader, const tp_saved_kind *kind,
                                         const void *bytes, size_t length);
/* Fails unless exactly all the fields were read. */
TP_INTERNAL tokpick_status tp_close_saved(const tp_reader *reader);

#define TP_INTACT(condition)                                                                       \
    TP_REQUIRE(condition, "the saved bytes are damaged: their fields disagree")

TP_INTERNAL uint64_t tp_get(tp_reader *reader, size_t size);
TP_INTERNAL double tp_get_double(tp_reader *reader);
/* A count of 4 bytes, of items that follow. It is 0 unless they are all there. */
TP_INTERNAL size_t tp_get_count(tp_reader *reader, size_t item_size);
/* The ids that follow such a count. */
TP_INTERNAL void tp_get_ids(tp_reader *reader, int32_t *ids, size_t count);

#endif
