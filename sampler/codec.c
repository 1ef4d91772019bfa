#include "sampler/codec.h"

#define TP_MAGIC "tokpick"
#define TP_MAGIC_BYTES 7
#define TP_HEADER_BYTES 12
#define TP_CHECKSUM_BYTES 4

/* As in zlib. */
static uint32_t crc_of(const unsigned char *bytes, size_t length) {
    uint32_t table[256], crc = ~0u;
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            table[byte] = table[byte] >> 1 ^ (table[byte] & 1) * 0xedb88320u;
    }
    for (size_t i = 0; i < length; i++)
        crc = crc >> 8 ^ table[(crc ^ bytes[i]) & 0xff];
    return ~crc;
}

void tp_put(tp_writer *writer, uint64_t value, size_t size) {
    for (size_t i = 0; writer->bytes && i < size; i++)
        writer->bytes[writer->length + i] = (unsigned char)(value >> 8 * i);
    writer->length += size;
}

void tp_put_double(tp_writer *writer, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    tp_put(writer, bits, 8);
}

void tp_put_ids(tp_writer *writer, const int32_t *ids, size_t count) {
    tp_put(writer, count, 4);
    for (size_t i = 0; i < count; i++)
        tp_put(writer, (uint32_t)ids[i], 4);
}

tokpick_status tp_save(const tp_saved_kind *kind, const void *object, void *bytes, size_t capacity,
                       size_t *length) {
    TP_CLEAR(length, 0);
    TP_REQUIRE(object, "the object to save is NULL");
    tp_writer counter = {NULL, TP_HEADER_BYTES + TP_CHECKSUM_BYTES};
    kind->write(&counter, object);
    if (bytes) {
        TP_LIMIT(counter.length <= capacity, "capacity is too small; NULL bytes give the length");
        tp_writer writer = {(unsigned char *)bytes, TP_MAGIC_BYTES};
        memcpy(bytes, TP_MAGIC, writer.length);
        tp_put(&writer, (unsigned char)kind->letter, 1);
        tp_put(&writer, kind->format, 4);
        kind->write(&writer, object);
        tp_put(&writer, crc_of(writer.bytes, writer.length), TP_CHECKSUM_BYTES);
    }
    *length = counter.length;
    return TOKPICK_OK;
}

uint64_t tp_get(tp_reader *reader, size_t size) {
    reader->overrun |= size > reader->left;
    if (reader->overrun)
        return 0;
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)reader->next[i] << 8 * i;
    reader->next += size;
    reader->left -= size;
    return value;
}

double tp_get_double(tp_reader *reader) {
    uint64_t bits = tp_get(reader, 8);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

size_t tp_get_count(tp_reader *reader, size_t item_size) {
    size_t count = (size_t)tp_get(reader, 4);
    reader->overrun |= count > reader->left / item_size;
    return reader->overrun ? 0 : count;
}

void tp_get_ids(tp_reader *reader, int32_t *ids, size_t count) {
    for (size_t i = 0; i < count; i++)
        ids[i] = (int32_t)(uint32_t)tp_get(reader, 4);
}

tokpick_status tp_open_saved(tp_reader *reader, const tp_saved_kind *kind, const void *bytes,
                             size_t length) {
    const unsigned char *start = (const unsigned char *)bytes;
    TP_REQUIRE(bytes, "bytes is NULL");
    TP_REQUIRE(memcmp(bytes, TP_MAGIC, tp_min_size(length, TP_MAGIC_BYTES)) == 0,
               "the bytes were not saved by tokpick");
    TP_REQUIRE(length >= TP_HEADER_BYTES + TP_CHECKSUM_BYTES,
               "the saved bytes are damaged: they are cut short");
    size_t checked = length - TP_CHECKSUM_BYTES;
    tp_reader checksum = {start + checked, TP_CHECKSUM_BYTES, 0, false};
    TP_REQUIRE(tp_get(&checksum, TP_CHECKSUM_BYTES) == crc_of(start, checked),
               "the saved bytes are damaged or cut short: their checksum is wrong");
    tp_reader fields = {start + TP_MAGIC_BYTES, checked - TP_MAGIC_BYTES, 0, false};
    TP_REQUIRE(tp_get(&fields, 1) == (unsigned char)kind->letter,
               "the saved bytes hold another kind of object");
    fields.format = (uint32_t)tp_get(&fields, 4);
    TP_REQUIRE(fields.format <= kind->format, "the bytes were saved by a newer release of tokpick");
    TP_INTACT(fields.format > 0);
    *reader = fields;
    return TOKPICK_OK;
}

tokpick_status tp_close_saved(const tp_reader *reader) {
    TP_INTACT(!reader->overrun && reader->left == 0);
    return TOKPICK_OK;
}
