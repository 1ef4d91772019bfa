/* What hosts do to a library: odd CPUs, flush-to-zero, their own memory. */
#include <float.h>

#include "dispatch/cpu.h"
#include "sampler/numerics.h"
#include "sampler/workspace.h"
#include "scenario.h"
#include "shorthand.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

TEST(invented_cpus_get_what_they_can_run) {
    const unsigned scalar = TP_ISA_BIT(TOKPICK_ISA_SCALAR),
                   avx2 = scalar | TP_ISA_BIT(TOKPICK_ISA_AVX2);
    const uint32_t ecx = 0x7ffefbff, ebx = 0xd39ffffb; /* a Skylake server */
    assert_int_equal(tp_x86_isas((tp_x86_registers){ecx, ebx, 0xe7}),
                     avx2 | TP_ISA_BIT(TOKPICK_ISA_AVX512));
    assert_int_equal(tp_x86_isas((tp_x86_registers){ecx, ebx, 7}), avx2);
    assert_int_equal(tp_x86_isas((tp_x86_registers){ecx, ebx, 0x67}), avx2);
    assert_int_equal(tp_x86_isas((tp_x86_registers){ecx, ebx, 3}), scalar);
    assert_int_equal(tp_x86_isas((tp_x86_registers){ecx, ebx & ~0x20u, 0xe7}), scalar);
    const int fma_popcnt_osxsave_avx_f16c[] = {12, 23, 27, 28, 29}, f_dq_bw_vl[] = {16, 17, 30, 31};
    for (size_t i = 0; i < 5; i++) {
        uint32_t less = ecx & ~(1u << fma_popcnt_osxsave_avx_f16c[i]);
        assert_int_equal(tp_x86_isas((tp_x86_registers){less, ebx, 0xe7}), scalar);
        assert_int_equal(
            tp_x86_isas((tp_x86_registers){ecx, ebx & ~(1u << f_dq_bw_vl[i % 4]), 0xe7}), avx2);
    }
}

TEST(auto_is_the_best_and_nothing_falls_back) {
    tokpick_isa best = TOKPICK_ISA_SCALAR, named;
    for (tokpick_isa isa = TOKPICK_ISA_SCALAR; tokpick_isa_name(isa); isa++) {
        assert_ok(tokpick_isa_from_name(tokpick_isa_name(isa), &named));
        assert_status(tokpick_workspace_create(1, named, &ws),
                      tokpick_isa_supported(isa) ? TOKPICK_OK : TOKPICK_UNSUPPORTED_ISA);
        assert_int_equal(tokpick_workspace_isa(ws), ws ? isa : TOKPICK_ISA_AUTO);
        best = ws ? isa : best;
        tokpick_workspace_destroy(ws);
    }
#if defined(__x86_64__)
    assert_int_equal(best, __builtin_cpu_supports("avx512vl") ? TOKPICK_ISA_AVX512
                           : __builtin_cpu_supports("avx2")   ? TOKPICK_ISA_AVX2
                                                              : TOKPICK_ISA_SCALAR);
#elif defined(__aarch64__)
    assert_int_equal(best, TOKPICK_ISA_NEON);
#elif defined(__wasm_simd128__)
    assert_int_equal(best, TOKPICK_ISA_SIMD128);
#endif
    assert_bad(tokpick_isa_from_name("sse", &named), "avx512");
    assert_ok(tokpick_workspace_create(1, TOKPICK_ISA_AUTO, &ws));
    assert_int_equal(tokpick_workspace_isa(ws), best);
    tokpick_workspace_destroy(ws);
}

static void set_flush_to_zero(bool on) {
#if defined(__x86_64__)
    _mm_setcsr((_mm_getcsr() & ~0x8040u) | (on ? 0x8040u : 0));
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)on << 24));
#else
    (void)on;
    skip();
#endif
}

/* No CPU flushes a subnormal f16 as it widens it, but qemu 7 does. */
static bool emulator_flushes_halves(const tokpick_workspace *ws) {
    float widened = 1;
#if defined(__x86_64__)
    set_flush_to_zero(true);
    if (tokpick_workspace_isa(ws) != TOKPICK_ISA_SCALAR)
        __asm__ volatile("vcvtph2ps %1, %0" : "=x"(widened) : "x"(FLT_TRUE_MIN));
    set_flush_to_zero(false);
#else
    (void)ws;
#endif
    return widened == 0;
}

enum { LONGEST = 900 };

typedef struct outcome {
    tokpick_status status;
    int32_t token;
    size_t kept;
    float probs[LONGEST];
} outcome;

static void take_step(const scenario *step, tokpick_workspace *ws, outcome *out) {
    memset(out, 0, sizeof *out);
    scoped_sampler *sampler = scenario_sampler(step);
    out->status = tokpick_sampler_sample(sampler, ws, &step->row, &out->token);
    tokpick_sampler_shortlist(sampler, ws, &step->row, SIZE_MAX, NULL, NULL, NULL, &out->kept);
    tokpick_sampler_filter(sampler, ws, &step->row, out->probs);
}

/* Half the rows and temperatures are scaled down among the subnormals. */
static void invent_step(scenario *step, rng *random, float *logits, void *stored, size_t length) {
    bool tiny = rng_one_in(random, 2);
    tokpick_dtype dtype = (tokpick_dtype)rng_below(random, 3);
    scenario_fill_row(random, logits, length);
    for (size_t id = 0; tiny && id < length; id++)
        logits[id] *= dtype == TOKPICK_F16 ? 1e-5f : 6e-39f;
    shape_store(dtype, logits, length, stored);
    *step = scenario_of(tokpick_row_of(dtype, stored, length), logits);
    scenario_add_filters(step, random);
    step->params.temperature *= !tiny || step->params.stages ? 1
                                : rng_one_in(random, 4)      ? 1e-320
                                                             : 1e-38;
    if (rng_one_in(random, 3))
        scenario_add_edits(step, random);
}

ISA_TEST(flush_to_zero_changes_nothing) {
    float logits[LONGEST], stored[LONGEST];
    rng random = {51};
    for (size_t round = 0; round < scaled(10000); round++) {
        scenario step;
        outcome plain, flushed;
        invent_step(&step, &random, logits, stored, 1 + rng_below(&random, LONGEST));
        if (step.row.dtype == TOKPICK_F16 && emulator_flushes_halves(ws))
            continue;
        take_step(&step, ws, &plain);
        set_flush_to_zero(true);
        take_step(&step, ws, &flushed);
        set_flush_to_zero(false);
        assert_memory_equal(&plain, &flushed, sizeof plain);
    }
}

#if defined(__x86_64__)
/* The scan borrows the flag that a NaN raises. Were it misread, the row would be read twice. */
ISA_TEST(a_hosts_invalid_flag_is_kept_and_is_no_nan) {
    const float logits[2 * TP_BLOCK] = {0};
    float maxima[2 + TP_PADDING];
    tp_source row = {logits, COUNT(logits), TOKPICK_F32, false, NULL, NULL, NULL, NULL};
    unsigned before = _mm_getcsr();
    _mm_setcsr(before | _MM_EXCEPT_INVALID);
    bool may_hold_nan = ws->kernels->scan_row(&row, maxima);
    unsigned after = _mm_getcsr();
    _mm_setcsr(before);
    assert_false(may_hold_nan);
    assert_true(after & _MM_EXCEPT_INVALID);
}
#endif

#if defined(__ELF__)
static bool holds(tp_span span, uintptr_t function) {
    return (uintptr_t)span.start <= function && function < (uintptr_t)span.end;
}

ISA_TEST(the_prefetched_spans_hold_their_code) {
    assert_true(holds(ws->kernels->code.top, (uintptr_t)ws->kernels->scan_row));
    assert_true(holds(ws->kernels->code.draw, (uintptr_t)ws->kernels->bound_token_scores));
    assert_true(holds(tp_sampler_code().top, (uintptr_t)tokpick_sample));
    assert_true(holds(tp_sampler_code().draw, (uintptr_t)tp_log));
}
#endif

/* A workspace of just the row's length, in dirty memory that ends at a guard page. */
ISA_TEST(a_placed_workspace_needs_no_more_than_it_says) {
    float logits[LONGEST], stored[LONGEST];
    guarded memory = guarded_scratch(tokpick_workspace_size(LONGEST) + 64);
    rng random = {52};
    for (size_t round = 0; round < scaled(4000); round++) {
        size_t length = round % 2 ? 128 * (1 + round % 7) : 1 + rng_below(&random, LONGEST);
        size_t bytes = tokpick_workspace_size(length);
        tokpick_workspace *placed;
        void *dirty = memset(memory.end - bytes - round % 64, round % 3 ? 0xff : 0x7f, bytes);
        assert_ok(
            tokpick_workspace_place(dirty, bytes, length, tokpick_workspace_isa(ws), &placed));
        scenario step;
        outcome roomy, tight;
        invent_step(&step, &random, logits, stored, length);
        take_step(&step, ws, &roomy);
        take_step(&step, placed, &tight);
        assert_memory_equal(&roomy, &tight, sizeof roomy);
        tokpick_workspace_destroy(placed);
    }
}

ISA_TEST(the_longest_row_works) {
    size_t length = scaled(TOKPICK_MAX_VOCAB) < TOKPICK_MAX_VOCAB ? 1 << 20 : TOKPICK_MAX_VOCAB,
           count;
    tokpick_row row = tokpick_row_bf16(scratch(length, 2), length);
    tokpick_params params = PARAMS(.temperature = 1, .top_p = 0.125);
    assert_ok(tokpick_workspace_create(length, tokpick_workspace_isa(ws), &ws));
    int32_t *ids = scratch(length, sizeof *ids);
    assert_ok(tokpick_top_p(ws, &row, 1, params.top_p, ids, &count));
    assert_int_equal(count, length / 8);
    assert_in_range(draw(ws, &row, &params, 0), 0, count - 1);
    tokpick_workspace_destroy(ws);
}
