#!/usr/bin/env bash
# clang for WASI, without the flags that Meson gives every LLD and wasm-ld does not know.
kept=()
for flag; do
    [[ $flag == -Wl,--@(start|end)-group ]] || kept+=("$flag")
done
exec clang --target=wasm32-wasi -msimd128 "${kept[@]}"
