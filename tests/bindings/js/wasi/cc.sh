#!/usr/bin/env bash
# The package's compiler, without the flags that Meson gives every LLD and wasm-ld does not know.
# Debian's clang would also search /usr/include, where Meson would find a pthread.h.
kept=(-Qunused-arguments -nostdlibinc -idirafter /usr/include/wasm32-wasi)
for flag; do
    [[ $flag == -Wl,--@(start|end)-group ]] || kept+=("$flag")
done
exec "$(dirname "$0")/../../../../integrations/js/scripts/cc.sh" "${kept[@]}"
