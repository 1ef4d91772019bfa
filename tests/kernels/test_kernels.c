/* Each kernel alone, against float64. */
#include <float.h>
#include <stdlib.h>

#include "reference.h"
#include "shorthand.h"

#ifdef TOKPICK_SLEEF
double Sleef_exp_u10(double);
#define true_exp Sleef_exp_u10
#define PRECISE_STATUS TOKPICK_OK
#else
#define true_exp exp
#define PRECISE_STATUS TOKPICK_NOT_BUILT
#endif

/* Fills `logprobs` from the ranking, and returns ln of the total weight. */
static double true_logprobs(const ranked_token *ranking, size_t count, double temperature,
                            double *logprobs, size_t length) {
    double top = ranking[0].logit, rest = 0;
    for (size_t id = 0; id < length; id++)
        logprobs[id] = -INFINITY;
    for (size_t i = count; i-- > 0;) {
        double gap = ranking[i].logit == top ? 0 : ranking[i].logit - top;
        logprobs[ranking[i].id] = temperature > 0 ? gap / fmax(temperature, 1e-100)
                                  : i             ? -INFINITY
                                                  : 0;
        rest += i ? exp(logprobs[ranking[i].id]) : 0;
    }
    for (size_t id = 0; id < length; id++)
        logprobs[id] -= log1p(rest);
    return log1p(rest);
}

static void check_probs(const float *probs, const double *logprobs, size_t length,
                        double tolerance) {
    double total = 0;
    for (size_t id = 0; id < length; id++) {
        double expected = exp(logprobs[id]);
        assert_near(probs[id], expected,
                    expected > 1e-30 ? tolerance * expected
                    : expected > 0   ? 1e-30
                                     : 0);
        total += probs[id];
    }
    assert_near(total, 1, 1e-6);
}

static void check_logs(const float *logs, const double *logprobs, size_t length, double absolute) {
    for (size_t id = 0; id < length; id++) {
        if (logprobs[id] < -1e37)
            assert_true(logs[id] < -1e36f);
        else
            assert_near(logs[id], logprobs[id], absolute + 2.4e-7 * -logprobs[id]);
    }
}

static void check_softmaxes(tokpick_workspace *ws, const tokpick_row *row, double temperature,
                            const double *logprobs, float *out) {
    assert_ok(tokpick_softmax(ws, row, temperature, out));
    check_probs(out, logprobs, row->length, 2e-5);
    assert_ok(tokpick_log_softmax(ws, row, temperature, out));
    check_logs(out, logprobs, row->length, 2e-6);
    assert_status(tokpick_softmax_precise(ws, row, temperature, out), PRECISE_STATUS);
#ifdef TOKPICK_SLEEF
    check_probs(out, logprobs, row->length, 1.2e-7);
    assert_ok(tokpick_log_softmax_precise(ws, row, temperature, out));
    check_logs(out, logprobs, row->length, 1e-37);
#endif
}

static void check_top_k(tokpick_workspace *ws, const tokpick_row *row, size_t k,
                        const ranked_token *ranking, size_t eligible, guarded memory) {
    size_t count, expected = k < eligible ? k : eligible;
    int32_t *ids = (int32_t *)memory.end - expected;
    float *logits = (float *)memory.begin;
    assert_ok(tokpick_top_k(ws, row, k, ids, logits, &count));
    assert_int_equal(count, expected);
    for (size_t i = 0; i < count; i++)
        assert_true(ids[i] == ranking[i].id && logits[i] == ranking[i].logit);
}

static void check_kernels(tokpick_workspace *ws, guarded input, guarded output, size_t length,
                          rng *random) {
    static const double temperatures[] = {1, 1, 1, 0.7, 0.05, 3, 0, 1e-300, 1e-38, 1e38, 1e300};
    static float logits[TEST_MAX_VOCAB], edited[TEST_MAX_VOCAB];
    static double logprobs[TEST_MAX_VOCAB];
    static ranked_token ranking[TEST_MAX_VOCAB];
    static uint32_t mask[TEST_MAX_VOCAB / 32];
    tokpick_dtype dtype = (tokpick_dtype)rng_below(random, 3);
    void *stored = input.end - length * (dtype == TOKPICK_F32 ? 4 : 2);
    scenario_fill_row(random, logits, length);
    for (size_t id = 0; id < length; id++)
        logits[id] = isnan(logits[id]) ? 0 : logits[id];
    logits[0] = logits[0] == -INFINITY ? -1 : logits[0];
    shape_store(dtype, logits, length, stored);

    scenario step = scenario_of(tokpick_row_of(dtype, stored, length), logits);
    if (rng_one_in(random, 4)) {
        step.row = with_mask(step.row, mask, 1 + rng_below(random, (length + 31) / 32));
        scenario_fill_mask(random, mask, step.row.mask_words);
        mask[0] |= 1;
    }
    reference_edit(&step, edited);
    size_t eligible = reference_rank(edited, length, ranking);

    int32_t best;
    assert_ok(tokpick_argmax(ws, &step.row, &best));
    assert_int_equal(best, ranking[0].id);
    const size_t ks[] = {0, 1, 2, 40, 49, 1000, length / 2, length, SIZE_MAX};
    for (size_t i = 0; i < COUNT(ks); i++)
        check_top_k(ws, &step.row, ks[i], ranking, eligible, output);

    double total,
        expected = ranking[0].logit + true_logprobs(ranking, eligible, 1, logprobs, length);
    assert_ok(tokpick_logsumexp(ws, &step.row, &total));
    assert_near(total, expected, 1e-6 + 1e-15 * fabs(expected));

    double temperature = temperatures[rng_below(random, COUNT(temperatures))];
    true_logprobs(ranking, eligible, temperature, logprobs, length);
    check_softmaxes(ws, &step.row, temperature, logprobs, (float *)output.end - length);
    if (dtype == TOKPICK_F32) {
        assert_ok(tokpick_softmax(ws, &step.row, temperature, stored));
        check_probs(stored, logprobs, length, 2e-5);
    }
}

ISA_TEST(every_length_to_300) {
    guarded input = guarded_scratch(4 * 300), output = guarded_scratch(8 * 300);
    rng random = {11};
    for (size_t round = 0; round < scaled(8); round++)
        for (size_t length = 1; length <= 300; length++)
            check_kernels(ws, input, output, length, &random);
}

ISA_TEST(long_rows) {
    static const size_t sizes[] = {32000, 50257, 128256, 151936, 262144};
    guarded input = guarded_scratch(4 * TEST_MAX_VOCAB),
            output = guarded_scratch(8 * TEST_MAX_VOCAB);
    rng random = {12};
    for (size_t round = 0; round < scaled(2) * COUNT(sizes); round++)
        check_kernels(ws, input, output, sizes[round % COUNT(sizes)], &random);
    for (size_t round = 0; round < scaled(150); round++)
        check_kernels(ws, input, output, 500 + rng_below(&random, 9000), &random);
}

ISA_TEST(many_light_tokens_keep_their_mass) {
    float *logits = scratch(TEST_MAX_VOCAB, sizeof(float)),
          *probs = scratch(TEST_MAX_VOCAB, sizeof(float));
    tokpick_row row = tokpick_row_f32(logits, TEST_MAX_VOCAB);
    for (int light = -24; light <= 0; light += 2) {
        for (size_t id = 1; id < TEST_MAX_VOCAB; id++)
            logits[id] = (float)light;
        double expected = 1 + (TEST_MAX_VOCAB - 1) * exp(light), total;
        assert_ok(tokpick_softmax(ws, &row, 1, probs));
        assert_near(probs[0] + (TEST_MAX_VOCAB - 1.0) * probs[1], 1, 1e-6);
        assert_ok(tokpick_logsumexp(ws, &row, &total));
        assert_near(total, log(expected), 2e-6);
    }
}

/* Floats from -69, where probabilities pass 1e-30, to 0. At full scale every 509th is tried. */
ISA_TEST(exp_is_accurate_over_its_range) {
    enum { LENGTH = 4096 };
    float logits[LENGTH] = {0}, quick[LENGTH], exact[LENGTH];
    tokpick_row row = tokpick_row_f32(logits, LENGTH);
    tokpick_params params = PARAMS(.temperature = 1);
    double worst[2][2] = {{0}}; /* by exp, then for inputs above -1 and for all */
    uint32_t stride = (uint32_t)(509000 / scaled(1000)) | 1;
    for (uint32_t bits = 0x80000000u; bits < 0xc28a0000u;) {
        for (size_t i = 1; i < LENGTH && bits < 0xc28a0000u; i++, bits += stride)
            memcpy(&logits[i], &bits, sizeof bits);
        assert_ok(tokpick_softmax(ws, &row, 1, quick));
        assert_ok(tokpick_filter(ws, &row, &params, exact));
        for (size_t i = 0; i < 2 * LENGTH; i++) {
            const float *probs = i % 2 ? exact : quick;
            double error = fabs(probs[i / 2] / (probs[0] * true_exp(logits[i / 2])) - 1);
            worst[i % 2][0] = fmax(worst[i % 2][0], logits[i / 2] > -1 ? error : 0);
            worst[i % 2][1] = fmax(worst[i % 2][1], error);
        }
    }
    print_message("softmax: %.2g above -1, %.2g in all; filter: %.2g, %.2g\n", worst[0][0],
                  worst[0][1], worst[1][0], worst[1][1]);
    assert_true(worst[0][0] < 4e-7 && worst[1][0] < 3e-7);
    assert_true(worst[0][1] < 5e-6 && worst[1][1] < 5e-6);
}

/* Each 16-bit pattern in turn, among negative logits and among positive ones. */
ISA_TEST(every_half_is_read_right) {
    enum { LENGTH = 512 };
    uint16_t halves[LENGTH];
    for (int round = 0; round < 4; round++) {
        tokpick_dtype dtype = round % 2 ? TOKPICK_F16 : TOKPICK_BF16;
        int fraction_bits = dtype == TOKPICK_F16 ? 10 : 7, top_exponent = 0x7fff >> fraction_bits;
        float filler = round / 2 ? 2 : -2, best;
        uint16_t filler_bits = round / 2 ? 0x4000 : 0xc000;
        for (size_t id = 0; id < LENGTH; id++)
            halves[id] = filler_bits;
        tokpick_row row = tokpick_row_of(dtype, halves, LENGTH);
        for (int bits = 0; bits < 0x10000; bits++) {
            int exponent = (bits & 0x7fff) >> fraction_bits, fraction = bits % (1 << fraction_bits);
            double value = ldexp(fraction + (exponent ? 1 << fraction_bits : 0),
                                 (exponent ? exponent : 1) - top_exponent / 2 - fraction_bits);
            value = exponent == top_exponent ? (fraction ? NAN : INFINITY)
                    : value < FLT_MIN        ? 0
                                             : value;
            size_t at = (size_t)bits * 7 % LENGTH, count;
            halves[at] = (uint16_t)bits;
            assert_status(tokpick_top_k(ws, &row, 1, NULL, &best, &count),
                          isnan(value) ? TOKPICK_NAN_LOGIT : TOKPICK_OK);
            assert_true(isnan(value) || best == fmax(filler, bits >> 15 ? -value : value));
            halves[at] = filler_bits;
        }
    }
}

ISA_TEST(opposite_infinities_are_no_nan) {
    static float logits[1100];
    for (size_t id = 0; id < 1100; id++)
        logits[id] = id % 2 ? FLT_MAX : -INFINITY;
    logits[701] = INFINITY;
    tokpick_row row = tokpick_row_f32(logits, 1100);
    int32_t token;
    assert_status(tokpick_argmax(ws, &row, &token), TOKPICK_OK);
    assert_int_equal(token, 701);
}

/* In each of the scan's loops: for every type, with a mask and without. */
ISA_TEST(nan_is_found_anywhere) {
    enum { LENGTH = 2700, WORDS = LENGTH / 32 + 1 };
    uint32_t mask[WORDS];
    memset(mask, 0xff, sizeof mask);
    for (int kind = 0; kind < 6; kind++) {
        tokpick_dtype dtype = (tokpick_dtype)(kind % 3);
        size_t size = dtype == TOKPICK_F32 ? 4 : 2;
        char logits[4 * LENGTH] = {0};
        tokpick_row row = tokpick_row_of(dtype, logits, LENGTH);
        row = kind < 3 ? row : with_mask(row, mask, WORDS);
        for (size_t id = 0; id < LENGTH; id++) {
            int32_t token;
            shape_store(dtype, &(float){id % 2 ? NAN : -NAN}, 1, logits + id * size);
            assert_status(tokpick_argmax(ws, &row, &token), TOKPICK_NAN_LOGIT);
            shape_store(dtype, &(float){id % 3 ? -INFINITY : INFINITY}, 1, logits + id * size);
        }
    }
}

/* Puts the lowest logits wherever the selection samples its next pivot, round after round. The rest
 * are spread out, or are a few neighbouring floats with so many ties that halving must end it. */
ISA_TEST(selection_survives_its_worst_case) {
    enum { LENGTH = 20000 };
    float *logits = scratch(LENGTH, sizeof(float));
    size_t *left = scratch(LENGTH, sizeof(size_t));
    ranked_token *ranking = scratch(LENGTH, sizeof *ranking);
    guarded output = guarded_scratch(8 * LENGTH);
    rng random = {13};
    for (int kind = 0; kind < 4; kind++) {
        size_t samples = kind % 2 ? 16 : 32, count = LENGTH;
        for (size_t id = 0; id < LENGTH; id++) {
            logits[id] = kind < 2 ? (float)rng_normal(&random, 0, 1)
                                  : 1 + (float)rng_below(&random, 8) * 0x1p-23f;
            left[id] = id;
        }
        for (int round = 0; round < 100; round++, count -= samples) {
            for (size_t i = samples; i-- > 0;) {
                size_t at = i * count / samples + count / samples / 2;
                logits[left[at]] = (float)(round - 1000);
                memmove(left + at, left + at + 1, (LENGTH - at - 1) * sizeof *left);
            }
        }
        tokpick_row row = tokpick_row_f32(logits, LENGTH);
        size_t allowed = reference_rank(logits, LENGTH, ranking);
        for (size_t k = LENGTH / 4; k < LENGTH; k += LENGTH / 10)
            check_top_k(ws, &row, k, ranking, allowed, output);
    }
}
