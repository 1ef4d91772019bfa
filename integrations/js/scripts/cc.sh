#!/usr/bin/env bash
# The C compiler for the package, its tests and its benchmark. WASI_CC names another clang.
# Every engine that has SIMD128 has the other features too.
exec "${WASI_CC:-clang}" --target=wasm32-wasi -msimd128 -mnontrapping-fptoint -msign-ext "$@"
