#include "reference.h"

uint64_t reference_threefry(uint64_t key, uint64_t counter) {
    static const int turns[8] = {13, 15, 26, 6, 17, 29, 16, 24};
    uint32_t keys[3] = {(uint32_t)key, (uint32_t)(key >> 32)};
    keys[2] = 0x1bd11bda ^ keys[0] ^ keys[1];
    uint32_t a = (uint32_t)counter + keys[0], b = (uint32_t)(counter >> 32) + keys[1];
    for (uint32_t round = 1; round <= 13; round++) {
        int turn = turns[(round - 1) % 8];
        a += b;
        b = (b << turn | b >> (32 - turn)) ^ a;
        if (round % 4 == 0) {
            a += keys[round / 4 % 3];
            b += keys[(round / 4 + 1) % 3] + round / 4;
        }
    }
    return (uint64_t)b << 32 | a;
}

uint64_t reference_next_position(uint64_t position, int32_t id) {
    const uint64_t word = 0x100000000, product = position * 0x9e3779b97f4a7c15;
    return (product % word * word + product / word) ^ (word + (uint32_t)id);
}

uint64_t reference_position(const int32_t *text, size_t length) {
    uint64_t position = 0;
    for (size_t i = 0; i < length; i++)
        position = reference_next_position(position, text[i]);
    return position;
}

static uint64_t bits(uint64_t seed, uint64_t position, int purpose, int level, int32_t index) {
    uint64_t counter = (uint64_t)(2 * purpose + level) << 32 | (uint32_t)index;
    return reference_threefry(reference_threefry(seed, position), counter);
}

static double uniform(uint64_t random) { return ldexp((double)(random >> 12) + 0.5, -52); }

double reference_coin(uint64_t seed, uint64_t position, int purpose) {
    return uniform(bits(seed, position, purpose, 0, 0));
}

double reference_time(uint64_t seed, uint64_t position, int purpose, int32_t id) {
    uint64_t block = bits(seed, position, purpose, 0, id / 128);
    double start = -log1p(-uniform(block)) / 128;
    if ((int32_t)(block % 128) == id % 128)
        return start;
    return start - log1p(-uniform(bits(seed, position, purpose, 1, id)));
}
