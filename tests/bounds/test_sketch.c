/* A sketch's errors have no heavier a tail than the proof of its bounds allows. */
#include "dispatch/cpu.h"
#include "made_head.h"
#include "sampler/head/head.h"

enum { VOCAB = 2000 };

/* The proof gives a chance of at most e^(-z^2 / 2) for each z / z_most of the margin. */
ISA_TEST(errors_are_sub_gaussian_for_any_weights_and_state) {
    const double z_most = sqrt(2 * log(VOCAB / 1e-8));
    const size_t widths[] = {3, 64, 100, 576, 1300};
    rng random = {99};
    for (head_kind kind = 0; kind < HEAD_KIND_COUNT; kind++) {
        size_t width = widths[kind == HEAD_PLAIN ? 3 : rng_below(&random, COUNT(widths))];
        made_head made = make_head(kind, VOCAB, width, &random);
        scoped_head *head = create_head(made.params, ws), *whole = share_head(head);
        double squares = 0, count = 0;
        for (int round = 0; round < 12; round++) {
            float *hidden = made_state(&made, &random, 6, made.hidden);
            for (size_t j = 0; round % 4 > 0 && j < width; j++) /* states unlike the examples */
                hidden[j] = round % 4 == 1   ? hidden[j] * (j == (size_t)round % width)
                            : round % 4 == 2 ? fabsf(hidden[0])
                                             : made.weights[round * width + j] * 1e3f;
            const float *exact = full_row(whole, hidden).logits;
            head_row(head, hidden);
            assert_true(tp_bound_logits(head));
            for (int32_t id = 0; id < VOCAB; id++) {
                assert_true(tp_is_within_bounds(head, id, exact[id]));
                double z =
                    (1 + ((double)exact[id] - head->logits[id]) / head->margins[id]) * z_most;
                assert_true(fabs(z) < 6);
                squares += z * z, count++;
            }
        }
        assert_true(sqrt(squares / count) < 1);
        assert_true(kind != HEAD_PLAIN || sqrt(squares / count) > 0.7); /* or they are loose */
    }
}

/* The sums are of integers, so only the last few roundings may differ. A state of one sign against
 * rows of one code would overflow a 16-bit sum that ran too long. */
ISA_TEST(every_kernel_gives_the_same_bounds) {
    enum { COLUMNS = 4096 };
    rng random = {100};
    size_t words = TP_BLOCK / TP_TILE * tp_tile_bytes(COLUMNS) / 4;
    uint32_t *tiles = scratch(words, 4), codes[COLUMNS / 4];
    for (int extreme = 0; extreme < 3; extreme++) {
        for (size_t i = 0; i < words; i++) {
            bool is_header = i % (tp_tile_bytes(COLUMNS) / 4) < sizeof(tp_tile_header) / 4;
            tiles[i] = is_header ? 0x3f803f00 : extreme ? ~0u : (uint32_t)rng_next(&random);
        }
        for (size_t i = 0; i < COUNT(codes); i++)
            codes[i] = (const uint32_t[]){(uint32_t)rng_next(&random) | 0x01010101, 0x7f7f7f7f,
                                          0x81818181}[extreme];
        tp_query query = {codes, COLUMNS, 1, 0.5f, {1, 2, 3}, 0};
        for (int byte_dot = 0; byte_dot <= tp_host_has_byte_dot(); byte_dot++) {
            float bounds[TP_BLOCK], margins[TP_BLOCK];
            tp_choose_head_kernels(tokpick_workspace_isa(ws), byte_dot)
                ->bound_block((const char *)tiles, &query, (tp_margin){4, 5}, NULL, bounds,
                              margins);
            for (size_t id = 0; id < TP_BLOCK; id++) {
                const uint32_t *own =
                    tiles + (id / TP_TILE * tp_tile_bytes(COLUMNS) + sizeof(tp_tile_header)) / 4 +
                    id % TP_TILE;
                double dot = 0;
                for (size_t j = 0; j < COLUMNS; j++)
                    dot += (int)(own[j / 16 * TP_TILE] >> (8 * (j % 4) + 2 * (j % 16 / 4)) & 3) *
                           (int8_t)(codes[j / 4] >> 8 * (j % 4));
                assert_near(bounds[id], dot - 0.5 + 6 * tp_float_of(0x3f803f00) + 4 * 0.5 + 5,
                            0.25);
            }
        }
    }
}
