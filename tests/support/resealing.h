/* Forging saved bytes, to reach the checks behind the checksum. */
#ifndef TOKPICK_TESTS_RESEALING_H
#define TOKPICK_TESTS_RESEALING_H

#include <stddef.h>
#include <stdint.h>

/* Makes the last four bytes the CRC-32 of the others. */
static inline void reseal(unsigned char *bytes, size_t length) {
    uint32_t crc = ~0u;
    for (size_t bit = 0; bit < 8 * (length - 4); bit++)
        crc = crc >> 1 ^ ((crc ^ bytes[bit / 8] >> bit % 8) & 1) * 0xedb88320u;
    for (size_t i = 0; i < 4; i++)
        bytes[length - 4 + i] = (unsigned char)(~crc >> 8 * i);
}

#endif
