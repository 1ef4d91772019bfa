#!/usr/bin/env bash
# configure.sh DIR [OPTION...]: sets up a Meson build whose tests run as WebAssembly under node.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1/wasi"
build=$(cd "$1" && pwd)
shift

"$here/cc.sh" -O2 -Wall -Wextra -Werror -c "$here/cmocka.c" -o "$build/wasi/cmocka.o"
llvm-ar rcs "$build/wasi/libcmocka.a" "$build/wasi/cmocka.o"
cat >"$build/wasi/cmocka.pc" <<END
Name: cmocka
Description: A stand-in for WASI
Version: 1.1.5
Cflags: -I"$here"
Libs: "$build/wasi/libcmocka.a"
END

cat >"$build/wasi/cross.ini" <<END
[binaries]
c = '$here/cc.sh'
ar = 'llvm-ar'
pkgconfig = 'pkg-config'
exe_wrapper = '$here/run.js'

[properties]
pkg_config_libdir = '$build/wasi'

[built-in options]
# As much stack as Linux gives, placed so that an overflow traps.
c_link_args = ['-Wl,-z,stack-size=8388608', '-Wl,--stack-first']
b_asneeded = false
b_lundef = false
b_staticpic = false

[host_machine]
system = 'wasi'
cpu_family = 'wasm32'
cpu = 'wasm32'
endian = 'little'
END
meson setup "$build" "$here/../../../.." --cross-file "$build/wasi/cross.ini" \
    -Dtests=enabled -Dsleef=disabled -Dbench=disabled "$@"
