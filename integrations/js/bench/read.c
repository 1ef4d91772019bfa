/* The yardstick: loads a row in SIMD128 vectors, and does nothing else with it. */
#include <stddef.h>
#include <wasm_simd128.h>

/* Four results keep the loads alive, and none waits for another. */
__attribute__((export_name("read"))) int read_row(const v128_t *row, size_t bytes) {
    v128_t a = wasm_i32x4_splat(0), b = a, c = a, d = a;
    for (const v128_t *end = row + bytes / (4 * sizeof *row) * 4; row < end; row += 4) {
        a = wasm_v128_or(a, wasm_v128_load(row));
        b = wasm_v128_or(b, wasm_v128_load(row + 1));
        c = wasm_v128_or(c, wasm_v128_load(row + 2));
        d = wasm_v128_or(d, wasm_v128_load(row + 3));
    }
    return wasm_v128_any_true(wasm_v128_or(wasm_v128_or(a, b), wasm_v128_or(c, d)));
}
